"""However a run ends, what it finished is kept, and nothing unfinished looks like a result."""

import os
import resource
import signal
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from launcher import finish, ranks_of, read, refusal, result, run, same_bits, send, start
from scans import counts, write_scan

STATE = "status/slabs/state"
PENDING, DONE, FAILED = range(3)


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    """A command of 400 units, and its result."""
    folder = tmp_path_factory.mktemp("long")
    write_scan(folder / "scan.h5", counts(views=24, rows=400 * 64 - 5, columns=20))
    run(f"recon {folder}/scan.h5 -o {folder}/whole.h5")
    return f"recon {folder}/scan.h5", read(folder / "whole.h5")


def start_and_freeze(line, ranks, record="out.h5.partial"):
    """Starts a run, and suspends its ranks as soon as a unit is done."""
    launcher = start(line, ranks)
    while not Path(record).exists():
        assert launcher.poll() is None, launcher.communicate()
        time.sleep(0.001)
    pids = ranks_of(launcher)
    with h5py.File(record, locking=False) as file:
        states = np.memmap(record, mode="r", offset=file[STATE].id.get_offset(), shape=file[STATE].shape)
    while not states.any():
        assert launcher.poll() is None, launcher.communicate()
    send(pids, signal.SIGSTOP)
    assert PENDING in states
    return launcher, pids


def check_partial(whole):
    assert not Path("out.h5").exists()
    done = np.repeat(read("out.h5.partial", STATE) == DONE, 64)[: len(whole)]
    assert 0 < done.sum() < len(whole)
    assert same_bits(read("out.h5.partial")[done], whole[done])


@pytest.mark.parametrize(("before", "after"), [(1, 3), (2, 1), (3, 2)])
def test_a_killed_run_resumes_on_any_rank_count(long_job, before, after):
    command, whole = long_job
    launcher, pids = start_and_freeze(f"{command} -o out.h5", before)
    send(pids[-1:], signal.SIGKILL)
    finish(launcher, status=137)
    check_partial(whole)
    assert "unfinished" in run(f"{command} -o out.h5", status=2).stderr
    assert "done before" in run(f"{command} -o out.h5 --resume", after).stderr
    assert same_bits(read("out.h5"), whole)
    assert os.listdir() == ["out.h5"]


def test_a_killed_tiff_stack_resumes(long_job):
    command, whole = long_job
    launcher, pids = start_and_freeze(f"{command} -o out.tif", 2, "out.tif.h5.partial")
    send(pids[:1], signal.SIGKILL)
    finish(launcher, status=137)
    assert not Path("out.tif").exists()
    run(f"{command} -o out.tif --resume")
    assert same_bits(tifffile.imread("out.tif"), whole)


@pytest.mark.parametrize(("number", "split"), [(signal.SIGUSR1, ""), (signal.SIGTERM, "--split angles")])
def test_a_signal_to_one_rank_stops_all_cleanly(long_job, number, split):
    command, whole = long_job
    launcher, pids = start_and_freeze(f"{command} -o out.h5 {split}", 2)
    send(pids[1:], number)
    send(pids, signal.SIGCONT)
    assert "stopped on request" in finish(launcher, status=75).stderr
    assert PENDING in read("out.h5.partial", STATE)
    run(f"{command} -o out.h5 --resume")
    np.testing.assert_allclose(read("out.h5"), whole, rtol=0, atol=1e-6 if split else 0)


def test_the_time_limit_stops_cleanly(long_job):
    command, whole = long_job
    assert "at the time limit" in run(f"{command} -o out.h5 --time-limit 0.001", 2, status=75).stderr
    run(f"{command} -o out.h5 --resume --host-memory 1G --quiet")
    assert same_bits(read("out.h5"), whole)


def test_a_second_run_is_locked_out(long_job):
    command, whole = long_job
    launcher, pids = start_and_freeze(f"{command} -o out.h5", 1)
    message = refusal(f"{command} -o out.h5 --resume --overwrite")
    send(pids, signal.SIGCONT)
    finish(launcher)
    assert "being written by another run" in message
    assert same_bits(read("out.h5"), whole)


@pytest.mark.parametrize("lost", [0, 1])
def test_a_rank_that_hangs_ends_the_job(long_job, lost):
    command, whole = long_job
    launcher, pids = start_and_freeze(f"{command} -o out.h5 --patience 5", 2)
    send([pids[1 - lost]], signal.SIGCONT)
    assert "--patience" in finish(launcher, status=1).stderr
    check_partial(whole)


def test_only_the_same_job_resumes():
    write_scan("scan.h5", counts())
    run("recon scan.h5 -o out.h5 --time-limit 0.001", status=75)
    assert "hann" in refusal("recon scan.h5 -o out.h5 --resume --window hann")
    assert "unfinished" in refusal("project out.h5.partial -o next.h5 --views 3")
    write_scan("scan.h5", counts())
    assert "changed at" in refusal("recon scan.h5 -o out.h5 --resume")
    run("recon scan.h5 -o out.h5 --resume --overwrite")
    finished = Path("out.h5").read_bytes()
    assert "nothing to do" in run("recon scan.h5 -o out.h5 --resume", ranks=2).stderr
    assert Path("out.h5").read_bytes() == finished


def test_only_the_scratch_file_that_was_filled_is_trusted():
    write_scan("scan.h5", counts(rows=200), chunks=(1, 200, 40), compression="gzip")
    whole = result("recon scan.h5")
    os.mkdir("first")
    run("recon scan.h5 -o out.h5 --scratch first --time-limit 0.001", status=75)
    run("recon scan.h5 -o out.h5 --resume")
    with h5py.File("out.h5", "a") as file:
        file[STATE][2] = PENDING
    run("recon scan.h5 -o out.h5 --resume --scratch first")
    assert same_bits(read("out.h5"), whole)
    assert os.listdir("first") == []


def flip_bytes(name, offset):
    """Damages the file, or mends it again, as a failing disk would: its date stays."""
    date = os.stat(name).st_mtime_ns
    np.memmap(name, offset=offset, shape=16)[:] ^= 0xFF
    os.utime(name, ns=(date, date))


@pytest.mark.parametrize("options", ["", "--split angles"])
def test_a_damaged_slab_fails_alone_and_is_tried_again(options):
    write_scan("scan.h5", counts(rows=200), chunks=(8, 64, 40), compression="gzip")
    command = f"recon scan.h5 --center 19.5 {options}"
    whole = result(command, ranks=2)
    with h5py.File("scan.h5") as file:
        offset = file["exchange/data"].id.get_chunk_info_by_coord((40, 64, 0)).byte_offset + 100
    flip_bytes("scan.h5", offset)
    assert "slices 64 to 127 failed" in run(f"{command} -o out.h5", ranks=2, status=3).stderr
    assert read("out.h5", STATE).tolist() == [DONE, FAILED, DONE, DONE]
    assert b"scan.h5" in read("out.h5", "status/slabs/reason")[1]
    assert np.isnan(read("out.h5")[64:128]).all()
    assert same_bits(read("out.h5")[128:], whole[128:])
    flip_bytes("scan.h5", offset)
    run(f"{command} -o out.h5 --resume", ranks=2)
    assert same_bits(read("out.h5"), whole)


def test_space_is_reserved_before_any_work(long_job):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20 << 20, 20 << 20))

    assert "out.h5" in refusal(f"{long_job[0]} -o out.h5", preexec_fn=limit_files)
