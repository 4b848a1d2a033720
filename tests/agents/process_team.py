"""A supervisor that runs three agents as processes, side by side. KILL=2 has the second one die inside `refund`."""

import os
import subprocess
import sys
from pathlib import Path

workers = []
for number in "123":
    fault = {"TOOL_FAULT": "kill"} if os.environ.get("KILL") == number else {}
    environment = os.environ | {"TASK": f"Refund order 977 for customer {number}."} | fault
    workers.append(subprocess.Popen([sys.executable, Path(__file__).with_name("sdk_loop.py")], env=environment))
statuses = [worker.wait() for worker in workers]
sys.exit(any(statuses))
