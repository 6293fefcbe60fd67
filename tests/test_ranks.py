"""Neither ranks, threads nor memory change a bit of the result, and a split changes it by rounding only."""

import re

import pytest
from launcher import error, read, result, run, same_bits, write
from scans import counts, line_integrals, write_scan

CONE = "--geometry cone --source-distance 400 --detector-distance 100"
COMMANDS = [
    "recon scan.h5",
    "project volume.h5 --views 37",
    "backproject lines.h5",
    f"recon scan.h5 {CONE} --arc 360 --center 10 --shape 130,90,90",
    f"project volume.h5 --views 70 {CONE} --pitch 200 --detector-rows 400",
    f"backproject lines.h5 {CONE} --pitch 900 --shape 140,110,110",
]


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    scan = counts(views=51, rows=330, columns=45)
    scan["data"][3, 100, 7] = 0
    write_scan("scan.h5", scan)
    lines = line_integrals(scan | {"data": scan["data"].clip(200)})
    write("lines.h5", data=lines, theta=scan["theta"])
    write("volume.h5", data=lines.transpose(1, 0, 2))


@pytest.mark.parametrize("command", COMMANDS)
def test_any_rank_count_gives_the_same_bits(command):
    alone = result(command)
    for ranks in 1, 2, 3:
        assert same_bits(result(command, ranks), alone)


def test_more_ranks_than_units():
    assert same_bits(result("recon scan.h5 --rows 0:2", ranks=3), result("recon scan.h5 --rows 0:2"))


def test_any_thread_count_gives_the_same_bits():
    for threads in "1", "3":
        log = run(f"recon scan.h5 -o {threads}.h5", environment={"OMP_NUM_THREADS": threads}).stderr
        assert f"with {threads} thread" in log
    assert same_bits(read("1.h5"), read("3.h5"))


@pytest.mark.parametrize("command", COMMANDS)
def test_small_pieces_give_the_same_bits(command, on_gpu):
    side = "device" if on_gpu else "host"
    taken = r"slabs: .* ([\d.]+) (\w+) " + ("on the card" if on_gpu else "of host memory")
    size, unit = re.search(taken, run(f"{command} -o whole.h5").stderr).groups()
    for step in range(1, 60):
        plan = run(f"{command} -o out.h5 --overwrite --{side}-memory {float(size) * 0.9**step}{unit}").stderr
        if re.search(r"slabs: .* 1?\d at a time", plan):
            break
    assert same_bits(read("out.h5"), read("whole.h5"))


@pytest.mark.parametrize("collectives", ["mpi", "nccl"])
@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_split_changes_only_the_rounding(command, ranks, collectives, on_gpu):
    if collectives == "nccl" and not on_gpu:
        pytest.skip("NCCL needs a GPU")
    log = run(f"{command} --precision full -o split.h5 --split angles --collectives {collectives}", ranks).stderr
    assert f"reducing through {collectives.upper()}" in log
    assert error(read("split.h5"), result(f"{command} --precision full")) < 5e-6
    assert same_bits(read("split.h5", "repairs"), read("result.h5", "repairs"))


def test_units_are_dealt_to_teams():
    split = "recon scan.h5 --split angles --team-size 2"
    assert same_bits(result(split, ranks=4), result(split, ranks=2))


def test_a_team_can_outnumber_the_views():
    write("few.h5", data=read("lines.h5")[:2], theta=[0, 60.0])
    command = "backproject few.h5 --precision full"
    assert error(result(f"{command} --split angles", ranks=3), result(command)) < 5e-6
