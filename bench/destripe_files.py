"""Times destripe from TIFF to TIFF beside a plain write of its output, or on one thread beside pyvsnr.

python3 bench/destripe_files.py [--program build/sheaf] [--data $SHEAF_DATA] [--folder /dev/shm] [--images N] stack|peer
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from timing import plain_write, timed

SIDE = 2000
PYSTACK3D = ["--stripe", "gabor:30,0.5,80,0", "--stripe", "gabor:80,0.5,200,0", "--overwrite"]


def time_stack(program: str, image: NDArray[np.uint16], count: int) -> None:
    for images, presets in (count // 10, ["pyvsnr"]), (count, ["pyvsnr", "default"]):
        pages = (image for _ in range(images))
        tifffile.imwrite("in.tif", pages, shape=(images, *image.shape), dtype=image.dtype, bigtiff=True)
        print(f"{images} images: a plain write takes {plain_write(Path('plain'), images * image.nbytes):.1f} s")
        for preset in presets:
            seconds, peak, log = timed(program, "destripe", "in.tif", "-o", "out.tif", "--preset", preset, *PYSTACK3D)
            last = tifffile.imread("out.tif", key=images - 1)
            if np.diff(last.mean(0)).std() > np.diff(image.mean(0)).std() / 2:
                sys.exit("the result is wrong")
            os.unlink("out.tif")
            print(f"  --preset {preset}: {seconds:.1f} s and {peak:.0f} MiB", *log.splitlines()[-3::2], sep="\n    ")


def time_peer(program: str, image: NDArray[np.uint16], count: int) -> None:
    from pyvsnr import vsnr2d

    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    stack = np.stack([image.astype(np.float32)] * min(count, 4))
    tifffile.imwrite("in.tif", stack, photometric="minisblack")
    gabor = {"name": "Gabor", "noise_level": 30, "sigma": (0.5, 80), "theta": 0}
    for stripe, peer_filter in ("gabor:30,0.5,80,0", gabor), ("dirac:0.35", {"name": "Dirac", "noise_level": 0.35}):
        start = time.perf_counter()
        expected = vsnr2d(stack, [peer_filter], algo="numpy", norm=False)
        peer = time.perf_counter() - start
        line = f"destripe in.tif -o out.tif --overwrite --device cpu --preset pyvsnr --stripe {stripe}"
        seconds = timed(program, *line.split())[0]
        if abs(tifffile.imread("out.tif") - expected).max() > 1e-4 * stack.max():
            sys.exit("the results differ")
        print(f"{stripe}: {seconds:.2f} s in all; pyvsnr's call takes {peer:.1f} s, {peer / seconds:.1f} times that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/sheaf")
    parser.add_argument("--data", default=os.environ.get("SHEAF_DATA"), required="SHEAF_DATA" not in os.environ)
    parser.add_argument("--folder", default="/dev/shm")
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("part", choices=["stack", "peer"])
    arguments = parser.parse_args()
    program, tile = (
        os.path.abspath(arguments.program),
        tifffile.imread(f"{arguments.data}/destripe/fibsem_curtains.tif"),
    )
    image = np.pad(tile.astype(np.uint16) * 257, [(0, SIDE - side) for side in tile.shape], "symmetric")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        os.chdir(folder)
        {"stack": time_stack, "peer": time_peer}[arguments.part](program, image, arguments.images)


if __name__ == "__main__":
    main()
