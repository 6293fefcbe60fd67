"""A solver's result does not depend on the ranks, but for the rounding of a split."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from launcher import error, read, result, run, same_bits, stop_at_checkpoint
from scans import counts, write_scan

CONE = "--geometry cone --source-distance 150 --detector-distance 50 --arc 360"
SCAN = "recon scan.h5 --center 19.5 --iterations 5 --precision full"
SPLITS = [
    ("--method sirt --rings all --zingers 0.3", "angles"),
    ("--method cgls", "angles"),
    ("--method tv --gradient 3d --rings sorting", "angles"),
    ("--method tv --gradient 3d --zingers 0.3 --iterations 40", "slabs"),
    (f"--method landweber {CONE}", "angles"),
    (f"--method landweber {CONE}", "slabs"),
    (f"--method sirt {CONE} --bin 2", "slabs"),
    (f"--method cgls {CONE}", "angles"),
    (f"--method cgls {CONE} --shape 120,30,30", "slabs"),
    (f"--method tv {CONE}", "slabs"),
    (f"--method tv {CONE} --pitch 100", "slabs"),
]


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    scan = counts(views=71, rows=70, columns=40)
    scan["data"][3, ::3, 7] = 0
    scan["data"][69, ::4, 20] = 60000
    write_scan("scan.h5", scan)


def command_with(options):
    return f"{SCAN.replace('--iterations 5', '') if '--iterations' in options else SCAN} {options}"


@pytest.mark.parametrize("method", ["sirt", "cgls", "tv"])
def test_dealing_slabs_changes_no_bit(method):
    command = command_with(f"--method {method} --rings all")
    run(f"{command} -o alone.h5")
    for ranks in 2, 3:
        assert same_bits(result(command, ranks), read("alone.h5"))
        assert same_bits(read("result.h5", "residuals"), read("alone.h5", "residuals"))


@pytest.mark.parametrize("collectives", ["mpi", "nccl"])
@pytest.mark.parametrize(("options", "split"), SPLITS)
def test_a_split_changes_only_the_rounding(options, split, collectives, on_gpu):
    if collectives == "nccl" and not on_gpu:
        pytest.skip("NCCL needs a GPU")
    command = command_with(options)
    alone = result(command)
    for ranks in 2, 3:
        log = run(f"{command} -o split.h5 --overwrite --split {split} --collectives {collectives}", ranks).stderr
        assert f"{split} split among {ranks} ranks" in log
        assert f"reducing through {collectives.upper()}" in log
        assert error(read("split.h5"), alone) < 2e-5
        assert error(read("split.h5", "residuals"), read("result.h5", "residuals")) < 2e-5
        assert same_bits(read("split.h5", "repairs"), read("result.h5", "repairs"))


def test_a_volume_too_large_for_one_rank_is_cut_into_slabs(on_gpu):
    command = command_with(f"--method tv {CONE} --shape 400,160,160 --voxel-size 0.15 --iterations 2")
    side, words = ("device", "on the card") if on_gpu else ("host", "of host memory")
    size = re.search(rf"slabs: .* ([\d.]+) MiB {words}", run(f"{command} -o whole.h5").stderr).group(1)
    log = run(f"{command} -o slabs/ --{side}-memory {float(size) / 2}M", ranks=3).stderr
    assert "slabs split among 3 ranks to fit their memory" in log
    assert error(tifffile.imread(sorted(map(str, Path("slabs").glob("slice_*.tif")))), read("whole.h5")) < 2e-5


def test_idle_ranks_are_pointed_out():
    assert "2 of the 3 ranks will have no work" in run(f"{SCAN} --method sirt {CONE} -o out.h5", ranks=3).stderr


@pytest.mark.parametrize("beam", ["", CONE])
def test_a_team_can_outnumber_the_views(beam):
    write_scan("scan.h5", counts(views=3))
    command = command_with(f"--method sirt --rings sorting {beam}")
    assert error(result(f"{command} --split angles", ranks=3), result(command)) < 2e-5


def test_damage_in_one_slab_fails_the_volume_that_it_is_part_of():
    write_scan("scan.h5", counts(views=20, rows=12), chunks=(20, 2, 40), compression="gzip")
    with h5py.File("scan.h5") as scan:
        place = scan["exchange/data"].id.get_chunk_info(5).byte_offset
    with open("scan.h5", "r+b") as scan:
        scan.seek(place + 10)
        scan.write(bytes(50))
    run(f"{SCAN} --method tv --gradient 3d --split slabs -o out.h5", ranks=3, status=3)
    assert np.isnan(read("out.h5")).all()
    assert read("out.h5", "status/slabs/state").tolist() == [2]


@pytest.mark.parametrize(("method", "split"), [("sirt", "none"), ("cgls", "angles"), ("tv", "slabs")])
def test_a_volume_that_is_stopped_goes_on_to_the_same_bits(method, split, on_gpu):
    iterations = (5000 if split == "none" else 1000) if on_gpu else 60  # enough for the signal to arrive
    run(f"phantom --shape 50,50,50 --views 100 {CONE.replace('150', '2000')} -o cone.h5")
    command = f"recon cone.h5 --method {method} --iterations {iterations} --split {split} --collectives mpi"
    ranks = 0 if split == "none" else 2
    whole = result(command, ranks)
    stop_at_checkpoint(f"{command} -o out.h5", ranks, "out.h5.slabs.0.checkpoint")
    run(f"{command} -o out.h5 --resume", ranks)
    assert same_bits(read("out.h5"), whole)
    assert same_bits(read("out.h5", "residuals"), read("result.h5", "residuals"))
    assert not list(Path().glob("*checkpoint*"))
