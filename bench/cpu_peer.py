"""Times the CPU projectors beside ASTRA's `linear`, which is the same matrix, on one thread each.

pip install astra-toolbox; python3 bench/cpu_peer.py [--program build/bench/bench_projectors]
"""

import argparse
import os
import statistics
import subprocess
import time
from collections.abc import Callable

import astra
import numpy as np

SIDE, VIEWS, SLICES = 512, 512, 256  # P512


def median_seconds(call: Callable[[], object]) -> float:
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def astra_seconds() -> dict[str, float]:
    """ASTRA takes a slice at a time, so one is timed."""
    scan = astra.create_proj_geom("parallel", 1, SIDE, np.arange(VIEWS) * np.pi / VIEWS)
    matrix = astra.OpTomo(astra.create_projector("linear", scan, astra.create_vol_geom(SIDE, SIDE)))
    image = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    sinogram = matrix.FP(image)
    return {
        "forward": SLICES * median_seconds(lambda: matrix.FP(image)),
        "adjoint": SLICES * median_seconds(lambda: matrix.BP(sinogram)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/bench/bench_projectors")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    table = subprocess.check_output([parser.parse_args().program, "P512"], env=environment, text=True)
    ours = {row[1]: float(row[3]) / 1e3 for row in map(str.split, table.splitlines()) if row[0] == "P512"}
    for operator, peer in astra_seconds().items():
        own = ours[operator]
        print(f"P512 {operator}: {own:.2f} s; ASTRA {astra.__version__} {peer:.1f} s, {peer / own:.1f} times")


if __name__ == "__main__":
    main()
