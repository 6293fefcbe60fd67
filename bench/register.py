"""Times register and warp on a real pair of brains: an iteration, whole jobs, and one core."""

import gzip
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from rows import ONE_CORE, Peer, Row
from timing import MIB, Bench, Run, keep_to_one_core, require

# Milliseconds on an H200, for mutual information and local correlation: the floor, and the peers' times.
RECORDED = {
    (192, 224, 192): {"mi": (0.20, {"the original": 7.8, "FireANTs": 40.7}), "lncc": (0.22, {"FireANTs": 19.7})},
    (256, 256, 256): {"mi": (0.41, {"the original": 10.1, "FireANTs": 77.1}), "lncc": (0.44, {"FireANTs": 36.9})},
}
DATA = "data/registration"
BRIEFLY = "--shrink 4,2 --iterations 10,5"  # in a small run


def brain(subject: int, millimetres: int) -> str:
    return f"{DATA}/oasis{subject}_t1_{millimetres}mm.nii.gz"


def summary(name: str, column: str) -> NDArray[np.float64]:
    with h5py.File(name) as file:
        return np.array(file["summary"][column])


def check_pairs(name: str) -> None:
    improved = summary(name, "metric_after") > summary(name, "metric_affine")
    require(improved.all() and not summary(name, "folded_voxels").any())


def register(bench: Bench, line: str) -> float:
    seconds = bench.sheaf(f"register {line} -o pairs.h5").seconds
    check_pairs("pairs.h5")
    return seconds


def write_table(moving: str, count: int) -> None:
    Path("pairs.csv").write_text("moving,name\n" + "".join(f"{moving},p{index}\n" for index in range(count)))


def write_lattice(shape: tuple[int, ...], stretched: bool) -> None:
    """Round the fixed brain, whose 167 x 214 x 162 voxels of 1 mm it pads or is stretched over."""
    own = np.array([162, 214, 167])
    steps = own / shape[::-1] if stretched else np.ones(3)
    first = [0, -286, -255] + ((own - 1) / 2 - steps * (np.array(shape[::-1]) - 1) / 2) * [-1, 1, 1]
    header = bytearray(352)
    struct.pack_into("<i36x8h14x2h2x9f", header, 0, 348, 3, *shape[::-1], 1, 1, 1, 1, 2, 8, 1, *steps, 1, 1, 1, 1, 352)
    struct.pack_into("<h24x12f16x4s", header, 254, 1, *np.c_[np.diag(steps * [-1, 1, 1]), first].ravel(), b"n+1")
    Path("like.nii").write_bytes(header + bytes(int(np.prod(shape))))


def iteration(bench: Bench) -> Iterator[Row]:
    few, many = bench.pick((50, 350), (5, 25))
    for full, recorded in RECORDED.items():
        shape = tuple(bench.pick(side, side // 4) for side in full)
        write_lattice(shape, full[0] == 256 or bench.small)
        for subject, flags in (1000, ""), (1001, f"-t {DATA}/ants/oasis1000_oasis1001_affine.mat"):
            bench.sheaf(f"warp {brain(subject, 1)} --like like.nii -o {subject}.h5 {flags}")
            with h5py.File(f"{subject}.h5") as file:
                file["data"][()].tofile(f"{subject}.raw")
        write_table("1001.raw", bench.pick(7, 2))
        for metric, (floor, times) in recorded.items():
            seconds = []
            for count in few, many:
                options = f"--stages deformable --metric {metric} --iterations {count} --tolerance 0"
                register(bench, f"1000.raw --pairs pairs.csv --raw-shape {','.join(map(str, shape))} {options}")
                seconds.append(float(summary("pairs.h5", "seconds").min()))  # the others' copies can only delay it
            each, peers = 1e3 * (seconds[1] - seconds[0]) / (many - few), [Peer(*peer) for peer in times.items()]
            yield Row(" x ".join(map(str, shape)), f"a deformable iteration, {metric}", each, "ms", peers, floor)


def cohort(bench: Bench) -> Iterator[Row]:
    def check(run: Run) -> str:
        check_pairs("out/pairs.h5")
        remark = f"{run.seconds / pairs:.3f} s a pair, {summary('out/pairs.h5', 'seconds').mean():.3f} of it computing"
        if (on_card := re.search(r"([0-9.]+) MiB on the card", run.log)) and not bench.small:
            remark += f"; {float(on_card[1]) * MIB / (162 * 214 * 167):.0f} bytes of the card a voxel"
        return remark

    pairs, size, options = bench.pick((32, 1, ""), (2, 2, BRIEFLY))
    fixed, moving = brain(1000, size), brain(1001, size)
    write_table(moving, pairs)
    for name, flags in ("", ""), (", exported", "--export out"):
        line = f"register {fixed} --pairs pairs.csv -o out/pairs.h5 {options} {flags}"
        yield bench.job(f"{pairs} pairs of {size} mm brains{name}", line, [fixed, *[moving] * pairs], check)


def split_nifti(name: str) -> tuple[bytearray, bytes]:
    """The header and the values of a .nii.gz file."""
    whole = gzip.decompress(Path(name).read_bytes())
    offset = int(struct.unpack_from("<f", whole, 108)[0])
    return bytearray(whole[:offset]), whole[offset:]


def warp(bench: Bench) -> Iterator[Row]:
    """Through register's output and the files that it exports, which must give its own warped image again."""

    def compare(values: NDArray[np.float32]) -> None:
        expected = np.frombuffer(split_nifti("p0_warped.nii.gz")[1], np.float32)
        require(np.linalg.norm(values.ravel() - expected) <= 1e-3 * np.linalg.norm(expected))

    def check_image(_: Run) -> None:
        compare(np.frombuffer(split_nifti("out/warped.nii.gz")[1], np.float32))

    def check_series(_: Run) -> None:
        with h5py.File("out/warped.h5") as file:
            compare(file["data"][volumes - 1])

    volumes, size, options = bench.pick((100, 1, ""), (20, 2, BRIEFLY))
    moving, stored, exported = brain(1001, size), ["pairs.h5:/pairs/p0"], ["p0_warp.nii.gz", "p0_affine.mat"]
    write_table(moving, 1)
    register(bench, f"{brain(1000, size)} --pairs pairs.csv --export . {options}")
    header, values = split_nifti(moving)
    struct.pack_into("<h", header, 40, 4)  # the count of axes
    struct.pack_into("<h", header, 48, volumes)
    with open("series.nii", "wb") as file:
        file.writelines([header, *[values] * volumes])
    for name, image, transforms, output, check in (
        (f"a {size} mm brain, by a stored pair", moving, stored, "warped.nii.gz", check_image),
        (f"a {size} mm brain, by a .nii.gz field", moving, exported, "warped.nii.gz", check_image),
        (f"a series of {volumes}, by a .nii.gz field", "series.nii", exported, "warped.h5", check_series),
    ):
        inputs = [image, *(transform.partition(":")[0] for transform in transforms)]
        yield bench.job(name, f"warp {image} -o out/{output} -t {' '.join(transforms)}", inputs, check, 3)


def core(bench: Bench) -> Iterator[Row]:
    keep_to_one_core()
    pairs, options = bench.pick((3, ""), (1, BRIEFLY))
    brains = " ".join(brain(1000 + index, 2) for index in range(pairs + 1))
    seconds = register(bench, f"{brains} --device cpu {options}")
    yield Row("brain-2mm", "a pair on one CPU thread", seconds / pairs, "s", [Peer("ANTs", 192, ONE_CORE)])
