"""What going through Dask costs against the local pool, and the client's own peak memory.

usage: cluster.py DIR...

Each DIR comes from `workloads.py audit`. The cluster is a scheduler and one worker process per core, on 127.0.0.1.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil
from distributed import LocalCluster

JOBS = {"stats": "stats --by tool", "filter": "filter --kind tool_denied", "merge": "merge", "merge to parts": "merge"}


def run(command: list[str]) -> tuple[float, float, float]:
    """Seconds on the clock, and the CPU seconds and peak megabytes of the command's own process."""
    start, process, peak, cpu = time.perf_counter(), psutil.Popen(command), 0, 0.0
    while process.status() != psutil.STATUS_ZOMBIE:
        peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.01)
    if process.wait():
        sys.exit(f"{' '.join(command[:3])} failed")
    return time.perf_counter() - start, cpu, peak / 1e6


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    cluster = LocalCluster(n_workers=os.cpu_count(), threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster:
        print(f"{'input':10} {'job':15} {'local s':>8} {'MB':>5} {'Dask s':>8} {'client CPU s':>13} {'MB':>5}")
        for folder in map(Path, sys.argv[1:]):
            for job, flags in JOBS.items():
                figures = []
                for where in ([], ["--cluster", cluster.scheduler_address]):
                    scratch = tempfile.mkdtemp()
                    out = os.path.join(scratch, "parts/" if "parts" in job else "out")
                    files = sorted(map(str, folder.glob("*.jsonl")))
                    figures.append(run(["runlane", *flags.split(), *files, "--no-cache", "-o", out, *where]))
                    shutil.rmtree(scratch)
                (local, _, local_mb), (dask, cpu, dask_mb) = figures
                print(f"{folder.name:10} {job:15} {local:8.2f} {local_mb:5.0f} {dask:8.2f} {cpu:13.2f} {dask_mb:5.0f}")


if __name__ == "__main__":
    main()
