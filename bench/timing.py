"""What the benchmarks of whole commands share."""

import os
import subprocess
import sys
import time
from pathlib import Path

MIB = 1 << 20


def timed(*command: str | Path) -> tuple[float, float, str]:
    """Wall seconds, peak resident MiB, and the log."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        assert run.stderr
        log = run.stderr.read()
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit(log)
    return time.perf_counter() - start, usage.ru_maxrss / 1024, log


def plain_write(name: Path, size: int) -> float:
    block = os.urandom(8 * MIB)
    start = time.perf_counter()
    with open(name, "wb", buffering=0) as file:
        for first in range(0, size, len(block)):
            file.write(block[: size - first])
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    name.unlink()
    return seconds
