"""A real S3 server and a real Dask cluster, on 127.0.0.1."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(*module_and_args, port=None):
    process = subprocess.Popen(
        [sys.executable, "-m", *module_and_args], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    try:
        deadline = time.monotonic() + 60
        while port:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def unused_port():
    return free_port()


@pytest.fixture(scope="package")
def s3():
    """The file system of a server with the bucket `fleet`. Commands find it through the environment."""
    s3fs = pytest.importorskip("s3fs")
    pytest.importorskip("moto.server")
    port = free_port()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "ACCESS_KEY_ID": "planted-key-id",
            "SECRET_ACCESS_KEY": "planted-secret",
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": os.devnull,
            "SHARED_CREDENTIALS_FILE": os.devnull,
            "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        }.items():
            patch.setenv(f"AWS_{name}", value)
        with running("moto.server", "-H", "127.0.0.1", "-p", str(port), port=port):
            system = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
            system.mkdir("fleet")
            yield system


@pytest.fixture
def strict_s3(s3, monkeypatch):
    """The address of a server that checks keys, and knows none."""
    monkeypatch.setenv("INITIAL_NO_AUTH_ACTION_COUNT", "0")
    port = free_port()
    with running("moto.server", "-H", "127.0.0.1", "-p", str(port), port=port):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="package")
def cluster(s3):
    """A client of a scheduler with three worker processes, one of which a test may kill."""
    distributed = pytest.importorskip("distributed")
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running("distributed.cli.dask_scheduler", "--port", str(port), *local, port=port))
        for _ in range(3):
            stack.enter_context(
                running("distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1", *local)
            )
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(3, timeout=90)
        yield client
