"""Bad input or usage gets one message and status 2, and leaves nothing behind."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from launcher import refusal, run, write
from scans import counts, write_scan


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    scan = counts()
    write_scan("scan.h5", scan)
    write_scan("short.h5", scan | {"theta": scan["theta"][1:]})
    write_scan("narrow.h5", scan | {"data_white": scan["data_white"][..., 1:]})
    write_scan("nan.h5", scan | {"theta": np.r_[np.nan, scan["theta"][1:]]})
    Path("cut.h5").write_bytes(Path("scan.h5").read_bytes()[:9000])
    Path("text.h5").write_text("not HDF5\n")
    write("odd.h5", line=np.zeros(5), words=np.full((2, 2, 2), b"a"), empty=np.zeros((4, 0, 4)), counts=scan["data"])
    with h5py.File("odd.h5", "a") as file:
        layout = h5py.VirtualLayout((4, 4, 4), np.float32)
        layout[:] = h5py.VirtualSource("gone.h5", "data", (4, 4, 4))
        file.create_virtual_dataset("virtual", layout)
        layout = h5py.VirtualLayout((4, 4, 4), np.float32)
        layout[:] = h5py.VirtualSource(".", "packed", (4, 4, 4))
        file.create_virtual_dataset("through", layout)
        file["link"] = h5py.ExternalLink("gone.h5", "data")
        file.create_dataset("huge", (200000, 1, 4), np.float32)
        file.create_dataset("packed", (4, 4, 4), np.float32, compression=305, allow_unknown_filter=True)


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("recon gone.h5 -o out.h5", "gone.h5"),
        ("recon scan.h5:/frames -o out.h5", "/frames"),
        ("recon cut.h5 -o out.h5", "truncated"),
        ("recon odd.h5:/line -o out.h5", "3 axes"),
        ("recon odd.h5:/words -o out.h5", "numbers"),
        ("recon short.h5 -o out.h5", "47 angles for 48 views"),
        ("recon scan.h5 -o /proc/out.h5", "/proc"),
        ("recon scan.h5 -o out.h5 --host-memory 1K", "--host-memory"),
        ("recon scan.h5 -o out.h5 --centre 3", "did you mean --center"),
    ],
)
def test_at_any_rank_count(line, cause, ranks):
    assert cause in refusal(line, ranks)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("recon text.h5", "HDF5"),
        ("recon odd.h5", "FILE.h5:/path"),
        ("recon odd.h5:/empty", "empty"),
        ("recon odd.h5:/virtual", "gone.h5"),
        ("recon odd.h5:/link", "gone.h5"),
        ("recon odd.h5:/packed", "HDF5_PLUGIN_PATH"),
        ("recon odd.h5:/through", "HDF5_PLUGIN_PATH"),
        ("recon odd.h5:/huge", "the limit is 100000"),
        ("recon odd.h5:/counts", "--flats"),
        ("recon narrow.h5", "3 x 39"),
        ("recon nan.h5", "view 0"),
        ("recon scan.h5 --arc 0 --center 20", "every view at 0 degrees"),
        ("recon scan.h5 --rows 2:9", "rows 0 to 2"),
        ("recon scan.h5 --center 40", "off the detector"),
        ("recon scan.h5 --arc 90", "give --center"),
        ("recon scan.h5 --window han", "hann"),
        ("recon scan.h5 --pixel-size 0", "--pixel-size"),
        ("recon scan.h5 --voxel-size 1,-1", "--voxel-size"),
        ("recon scan.h5 --team-size 2", "--split"),
        ("recon scan.h5 --export scan.h5", "scan.h5"),
        ("recon scan.h5 short.h5", "one input too many"),
        ("recon", "an input is missing"),
        ("recno scan.h5", "did you mean recon"),
        ("project scan.h5:/exchange/data", "--views"),
        ("phantom --shape 0,4,4", "--shape"),
        ("phantom --shape 65536,65536,65536", "free"),
    ],
)
def test_alone(line, cause):
    assert cause in refusal(f"{line} -o out.h5")


def test_an_output_replaces_nothing_unasked():
    os.symlink("scan.h5", "alias.h5")
    before = Path("scan.h5").read_bytes(), Path("short.h5").read_bytes()
    assert "--overwrite" in refusal("recon scan.h5 -o short.h5")
    assert "not written by sheaf" in refusal("recon scan.h5 -o short.h5 --resume")
    assert "not written by sheaf" in refusal("recon scan.h5 -o short.h5 --resume --overwrite")
    assert "is an input" in refusal("recon scan.h5 -o alias.h5 --overwrite")
    run("recon scan.h5 -o short.h5 --overwrite --time-limit 0.001", status=75)
    assert (Path("scan.h5").read_bytes(), Path("short.h5").read_bytes()) == before


def test_a_folder_never_mixes_the_slices_of_two_runs():
    os.mkdir("slices")
    for name in "slice_00007.tif", "slice_00007.tif.txt":
        Path("slices", name).touch()
    assert "slice_00007.tif exists" in refusal("recon scan.h5 -o slices/")
    run("recon scan.h5 -o slices/ --rows 0:1 --overwrite")
    assert sorted(os.listdir("slices")) == ["sheaf.h5", "slice_00000.tif", "slice_00007.tif.txt"]


def test_a_gpu_that_is_asked_for_must_be_there():
    assert "no GPU" in refusal("recon scan.h5 -o out.h5 --device cuda", 2, environment={"CUDA_VISIBLE_DEVICES": ""})
