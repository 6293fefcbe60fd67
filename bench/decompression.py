"""Times the reading of a scan whose frames are compressed whole, on one core and on all. It needs hdf5plugin.

python3 bench/decompression.py [--program build/sheaf] [--folder /dev/shm]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

VIEWS, SIDE, COUNTS = 256, 2048, 3000


def write_scan(name: Path, storage: dict[str, object]) -> None:
    with h5py.File(name, "w") as file:
        frames = file.create_dataset("data", (VIEWS, SIDE, SIDE), np.uint16, chunks=(1, SIDE, SIDE), **storage)
        frames[0] = np.random.default_rng(0).poisson(COUNTS, (SIDE, SIDE))
        chunk = frames.id.read_direct_chunk((0, 0, 0))[1]
        for view in range(1, VIEWS):
            frames.id.write_direct_chunk((view, 0, 0), chunk)


def reading_seconds(program: str, scan: Path, threads: int) -> float:
    """Of two rows, so that every frame is decompressed and little else is done."""
    output = scan.with_name("sum.h5")
    options = ["--rows", "0:2", "--shape", "1,1", "--arc", "180", "--device", "cpu", "--overwrite"]
    log = subprocess.run(
        [program, "backproject", scan, "-o", output, "--kernel", "interpolating", *options],
        env=os.environ | {"OMP_NUM_THREADS": str(threads)},
        capture_output=True,
        text=True,
    ).stderr
    found = re.search(r"reading took ([\d.]+) (m?s)", log)
    if not found:
        sys.exit(log)
    with h5py.File(output) as file:
        if abs(file["data"][()].mean() / VIEWS / COUNTS - 1) > 0.05:
            sys.exit(f"{output} is wrong")
    return float(found[1]) / (1000 if found[2] == "ms" else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/sheaf")
    parser.add_argument("--folder", default="/dev/shm")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        scan = Path(folder) / "scan.h5"
        for name, storage in {"gzip": {"compression": "gzip"}, "bitshuffle": dict(hdf5plugin.Bitshuffle())}.items():
            write_scan(scan, storage)
            for threads in 1, len(os.sched_getaffinity(0)):
                rate = 2 * VIEWS * SIDE**2 / reading_seconds(arguments.program, scan, threads) / 1e9
                print(f"{name} on {threads} cores: {rate:.2f} GB/s of frames")


if __name__ == "__main__":
    main()
