"""A chain is the same on any ranks, after any stop, and when it is extended."""

import signal
from pathlib import Path

import pytest
from foci import PLANE, QUICK, contents, point_rows, study_rows, write_brain, write_table
from launcher import finish, read, refusal, run, start, stop_at_checkpoint

MODEL = f"lgcp points.csv --studies studies.csv {PLANE} --spatial task,age --regions regions.csv --field-draws 3"


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    write_table("points.csv", point_rows())
    write_table("studies.csv", study_rows())
    write_table("regions.csv", [["x", "y", "label"], [0, 0, 1], [9, 9, 2]])


@pytest.mark.parametrize("collectives", ["mpi", "nccl"])
def test_any_rank_count_gives_the_same_bits(collectives, on_gpu):
    if collectives == "nccl" and not on_gpu:
        pytest.skip("NCCL needs a GPU")
    command = f"{MODEL} {QUICK} --chains 5"
    run(f"{command} -o alone.h5")
    for ranks in 2, 3:
        log = run(f"{command} -o {ranks}.h5 --collectives {collectives}", ranks).stderr
        assert f"reducing through {collectives.upper()}" in log
        assert contents(f"{ranks}.h5") == contents("alone.h5")


def test_seeds_and_chains_differ():
    for seed in 0, 1:
        run(f"{MODEL} {QUICK} --seed {seed} -o {seed}.h5")
    assert len({draw for seed in "01" for draw in read(f"{seed}.h5", "posterior/beta")[:, -1, 0]}) == 4


@pytest.mark.parametrize("collectives", ["mpi", "nccl"])
@pytest.mark.parametrize(("ranks", "options"), [(2, ""), (3, "--rasters regions.csv --publication-effects no")])
def test_a_split_changes_only_the_rounding(ranks, options, collectives, on_gpu):
    if collectives == "nccl" and not on_gpu:
        pytest.skip("NCCL needs a GPU")
    write_table("regions.csv", [["x", "y", "label"], [0, 0, 1], [0, 9, 2], [9, 0, 2], [9, 9, 1]])
    command = f"{MODEL} --warmup 20 --draws 6 --chains 1 --trajectory 0.05 {options}"
    run(f"{command} -o alone.h5")
    assert (
        "studies split among" in run(f"{command} --split studies --collectives {collectives} -o split.h5", ranks).stderr
    )
    for path in "posterior/beta", "posterior/rho", "sample_stats/lp", "maps/mean", "posterior/expected_points":
        assert read("split.h5", path) == pytest.approx(read("alone.h5", path), rel=1e-3, abs=1e-4)
    if not options:
        assert read("split.h5", "posterior/alpha") == pytest.approx(read("alone.h5", "posterior/alpha"), rel=1e-3)


def test_a_volume_is_the_same_when_extended_and_nearly_so_when_split():
    """A card has kernels of its own for volumes."""
    write_brain()
    write_table("foci.csv", [["study", *"xyz"]] + [[f"s{i % 12}", i % 19 - 9, i % 23 - 11, i % 7] for i in range(90)])
    command = "lgcp foci.csv --mask mask.nii.gz --studies studies.csv --spatial task,age --warmup 20 --trajectory 0.05"
    run(f"{command} --chains 2 --draws 6 -o alone.h5")
    run(f"{command} --chains 2 --draws 3 -o first.h5", ranks=2)
    run("lgcp --extend first.h5 -o second.h5")
    assert contents("second.h5") == contents("alone.h5")
    assert "studies split among" in run(f"{command} --chains 2 --draws 6 --split studies -o split.h5", ranks=3).stderr
    for path in "posterior/beta", "posterior/rho", "posterior/alpha", "sample_stats/lp", "maps/mean":
        assert read("split.h5", path) == pytest.approx(read("alone.h5", path), rel=1e-3, abs=1e-4, nan_ok=True)


@pytest.mark.parametrize("how", [signal.SIGUSR1, signal.SIGKILL])
def test_a_stopped_or_killed_run_resumes_to_the_same_draws(how):
    command = f"{MODEL} --warmup 200 --draws 200 --chains 2"
    run(f"{command} -o whole.h5")
    for chain in 0, 1:
        stop_at_checkpoint(f"{command} -o out.h5 --resume", 0, f"out.h5.chains.{chain}.checkpoint", how)
    run(f"{command} -o out.h5 --resume", ranks=2)
    assert contents("out.h5") == contents("whole.h5")
    assert not list(Path().glob("*checkpoint*"))
    assert "beta.age" in run(f"{command} -o out.h5 --resume").stdout


def test_checkpoints_advance_and_a_damaged_one_is_passed_over():
    command = f"{MODEL} --warmup 20 --draws 3000 --chains 1"
    run(f"{command} -o whole.h5")
    stop_at_checkpoint(f"{command} -o out.h5", 0, "out.h5.chains.0.checkpoint")
    saved = Path("out.h5.chains.0.checkpoint")

    def rounds():
        return int.from_bytes(saved.read_bytes()[40:48], "little")

    before, stamp = rounds(), saved.stat().st_mtime_ns
    process = start(f"{command} -o out.h5 --resume --checkpoint-every 0.001s")
    while saved.stat().st_mtime_ns == stamp:
        pass
    process.send_signal(signal.SIGUSR1)
    finish(process, 75)
    assert rounds() > before

    saved.write_bytes(saved.read_bytes()[:500] + bytes(8) + saved.read_bytes()[508:])
    run(f"{command} -o out.h5 --resume")
    assert contents("out.h5") == contents("whole.h5")


def test_an_extended_run_is_the_longer_run():
    command = f"{MODEL} --warmup 20 --chains 3 --seed 5"
    run(f"{command} --draws 28 -o whole.h5")
    run(f"{command} --draws 7 -o first.h5")
    run("lgcp --extend first.h5 -o second.h5", ranks=2)
    run(f"{command} --extend second.h5 --draws 28 -o third.h5")
    assert contents("third.h5") == contents("whole.h5")


def test_what_cannot_be_extended():
    run(f"{MODEL} {QUICK} -o old.h5")
    run("phantom --shape 4,4 -o head.h5")
    assert "10 draws already" in refusal("lgcp --extend old.h5 --draws 10 -o new.h5")
    assert "other data or options" in refusal("lgcp --extend old.h5 --kappa 3 -o new.h5")
    assert "other data or options" in refusal("lgcp --extend old.h5 --chains 4 -o new.h5")
    assert "not an output of sheaf lgcp" in refusal("lgcp --extend head.h5 -o new.h5")
    assert "is an input" in refusal("lgcp --extend old.h5 -o old.h5 --overwrite")
    write_table("points.csv", point_rows()[:-1])
    assert "other data or options" in refusal("lgcp --extend old.h5 -o new.h5")
    assert "from another job" in refusal(f"{MODEL} {QUICK} -o old.h5 --resume")
