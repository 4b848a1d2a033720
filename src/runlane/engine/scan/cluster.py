"""A Dask cluster as the executor. Dask does the scheduling, the transport and the retries."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from runlane.engine.scan.pool import cores
from runlane.model.errors import RunlaneError, import_extra

_CONNECT_SECONDS = 4


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """An executor on the Dask scheduler at `address`, whose failures are reported as runlane's own."""
    distributed = import_extra("distributed", "cluster")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        hint = "check that `dask scheduler` runs there, and give its address like tcp://host:8786"
        raise RunlaneError("cannot reach a Dask scheduler", address, hint=hint) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
            client.run(cores)
        except TimeoutError as error:
            raise RunlaneError("the cluster has no workers", address, hint="start some with `dask worker`") from error
        except ImportError as error:
            raise RunlaneError("a worker lacks runlane", address, hint="install this version on each worker") from error
        try:
            # A log may have grown, so equal calls must not share one result.
            yield client.get_executor(pure=False)
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise RunlaneError(f"the cluster failed: {error}", address, hint="see the scheduler's log") from error
