"""Times recon from file to file beside a plain write of its output, and measures its peak memory.

python3 bench/files.py [--program build/sheaf] [--folder /dev/shm] [--rows 512]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from timing import plain_write, timed

ROUNDS = 3
BEAM, DARK = 30000, 100
HOST_MEMORY_MIB = 256


def write_scan(name: Path, views: int, rows: int, columns: int) -> None:
    """A cylinder of density 1 / columns, off the axis, as uint16 counts."""
    angles = np.arange(views) * 180 / views
    u = (np.arange(columns) - (columns - 1) / 2) / columns
    with h5py.File(name, "w") as file:
        file["exchange/theta"] = angles
        file["exchange/data_white"] = np.full((10, rows, columns), BEAM + DARK, np.uint16)
        file["exchange/data_dark"] = np.full((10, rows, columns), DARK, np.uint16)
        frames = file.create_dataset("exchange/data", (views, rows, columns), np.uint16)
        for view, angle in enumerate(np.radians(angles)):
            chord = 2 * np.sqrt(np.maximum(0.3**2 - (u - 0.1 * np.cos(angle)) ** 2, 0))
            frames[view] = np.tile((BEAM * np.exp(-chord) + DARK).round().astype(np.uint16), (rows, 1))


def check(name: Path) -> None:
    with h5py.File(name) as file:
        columns = file["data"].shape[2]
        middle = slice(columns * 2 // 5, columns * 3 // 5)
        densities = file["data"][::7, middle, middle].mean((1, 2)) * columns
        if abs(densities - 1).max() > 0.01 or abs(file["center"][0] - (columns - 1) / 2) > 0.5:
            sys.exit(f"{name} is wrong")


def recon(program: str, scan: Path, *options: str) -> tuple[float, float, str]:
    """Seconds, peak resident MiB, and the log's last line."""
    output = scan.with_name("volume.h5")
    seconds, peak, log = timed(program, "recon", scan, "-o", output, *options)
    check(output)
    output.unlink()
    return seconds, peak, log.splitlines()[-1]


def measure_memory(program: str, scan: Path) -> None:
    write_scan(scan, 32, 1, 32)
    print(f"peak memory of the smallest job: {recon(program, scan)[1]:.0f} MiB")
    for rows in 256, 2560:
        write_scan(scan, 450, rows, 512)
        peak = recon(program, scan, "--host-memory", f"{HOST_MEMORY_MIB}M")[1]
        print(f"peak memory for {rows} rows of 450 x 512, --host-memory {HOST_MEMORY_MIB}M: {peak:.0f} MiB")


def measure_time(program: str, scan: Path, rows: int) -> None:
    write_scan(scan, 1800, rows, 2048)
    writes, runs = [], []
    for _ in range(ROUNDS):
        writes.append(plain_write(scan.with_name("plain"), rows * 2048 * 2048 * 4))
        seconds, peak, division = recon(program, scan)
        runs.append(seconds)
        print(f"write {writes[-1]:.2f} s, recon {seconds:.2f} s, {peak:.0f} MiB ({division})")
    write = statistics.median(writes)
    print(f"{rows} rows of P2048: {statistics.median(runs):.2f} s; 1.5 s + 1.25 writes is {1.5 + 1.25 * write:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/sheaf")
    parser.add_argument("--folder", default="/dev/shm")
    parser.add_argument("--rows", type=int, default=512)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        measure_memory(arguments.program, Path(folder) / "scan.h5")
        measure_time(arguments.program, Path(folder) / "scan.h5", arguments.rows)


if __name__ == "__main__":
    main()
