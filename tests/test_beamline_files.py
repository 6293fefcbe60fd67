"""NeXus and TIFF scans give the result of the same frames in Data Exchange."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from launcher import read, refusal, result, run, same_bits, write
from scans import counts, line_integrals, write_scan

SCAN = counts(views=30, rows=200, columns=40)
# Flats and darks at both ends and in the middle, and a frame to ignore.
KEYS = np.array([2, 1, 1] + [0] * 20 + [3, 1] + [0] * 10 + [1, 2, 2])
FRAMES = np.zeros((len(KEYS), 200, 40), np.uint16)
FRAMES[KEYS == 0], FRAMES[KEYS == 1], FRAMES[KEYS == 2] = SCAN["data"], SCAN["data_white"], SCAN["data_dark"]
ANGLES = np.full(len(KEYS), np.nan)
ANGLES[KEYS == 0] = SCAN["theta"]
SEPARATE = "--flats flats.tif --darks darks.tif --arc 180"


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exchange")
    write_scan(folder / "scan.h5", SCAN)
    run(f"recon {folder}/scan.h5 -o {folder}/out.h5")
    return read(folder / "out.h5")


def write_entry(entry="entry", definition="NXtomo", keys=KEYS, **storage):
    with h5py.File("scan.nxs", "a") as file:
        file[f"{entry}/definition"] = definition
        file.create_dataset(f"{entry}/instrument/detector/data", data=FRAMES, **storage)
        file[f"{entry}/instrument/detector/image_key"] = keys
        file[f"{entry}/sample/rotation_angle"] = ANGLES
        file[f"{entry}/gone"] = h5py.ExternalLink("gone.h5", "data")


def write_tiff(name, frames, **options):
    tifffile.imwrite(name, frames, photometric="minisblack", **options)


def write_flats_and_darks():
    write_tiff("flats.tif", SCAN["data_white"])
    write_tiff("darks.tif", SCAN["data_dark"])


@pytest.mark.parametrize(
    "entry",
    [
        {},
        {"entry": "entry1/tomo_entry", "definition": np.array([b"NXtomo"]), "keys": KEYS.astype(float)},
        {"definition": "NXother"},
        {"chunks": (1, 200, 40), "compression": "gzip"},
    ],
    ids=["plain", "a subentry", "no definition", "compressed frames"],
)
def test_nxtomo(expected, entry):
    write_entry(**entry)
    assert same_bits(result("recon scan.nxs", ranks=2), expected)


def test_alignment_frames_are_left_out(expected):
    write_entry(keys=np.where(KEYS == 3, 0, KEYS))
    with h5py.File("scan.nxs", "a") as file:
        file["entry/instrument/detector/image_key_control"] = np.where(KEYS == 3, -1, KEYS)
    assert same_bits(result("recon scan.nxs"), expected)


def test_one_of_several_scans_must_be_named(expected):
    write_entry("first")
    write_entry("second")
    assert "scan.nxs:/first/instrument/detector/data" in refusal("recon scan.nxs -o out.h5")
    assert same_bits(result("recon scan.nxs:/second/instrument/detector/data"), expected)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [(KEYS[1:], "37 keys for the 38 frames"), (KEYS * 2, "frame 0 is 4"), (KEYS * 0 + 1, "no frame as a projection")],
)
def test_bad_keys(keys, cause):
    write_entry(keys=keys)
    assert cause in refusal("recon scan.nxs -o out.h5")


def test_a_real_scan_with_no_definition(data):
    master = data / "k11_diad" / "k11-18014.nxs"
    assert "--angles" in refusal(f"recon {master} -o out.h5")
    log = run(f"recon {master} --angles {master}:/entry/imaging/gts_theta_value --center 12 -o out.h5").stderr
    assert "3001 projections, 100 flats, 100 darks" in log
    frames, angles = read(master, "entry/imaging/data"), read(master, "entry/imaging/gts_theta_value")
    keys = read(master, "entry/instrument/imaging/image_key")
    scan = {name: frames[keys == key] for key, name in enumerate(["data", "data_white", "data_dark"])}
    assert line_integrals(scan).mean() == pytest.approx(0.175766, abs=1e-6)
    write_scan("scan.h5", scan | {"theta": angles[keys == 0]})
    assert same_bits(read("out.h5"), result("recon scan.h5 --center 12"))


def test_a_real_master_file_names_its_missing_frames(data):
    log = run(f"recon {data}/24888.nxs -o out.h5", status=2).stderr
    assert "91 projections, 10 flats, 10 darks" in log
    assert "pco1-24888.hdf" in log.splitlines()[-1]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "rowsperstrip": 7},
        {"bigtiff": True},
        {"tile": (48, 16), "byteorder": ">"},
        {"compression": "zlib", "rowsperstrip": 33},
        {"compression": "zlib", "rowsperstrip": 200, "predictor": True},
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"ome": True},
        {"truncate": True},
    ],
    ids=str,
)
def test_tiff_stacks(expected, options):
    write_flats_and_darks()
    write_tiff("frames.tif", SCAN["data"], **options)
    assert same_bits(result(f"recon frames.tif {SEPARATE}"), expected)


def test_a_folder_is_read_in_numeric_order(expected):
    write_flats_and_darks()
    os.mkdir("scan")
    for view, frame in enumerate(SCAN["data"]):
        write_tiff(f"scan/proj_{view:0{view % 3}}.{'TIFF' if view == 4 else 'tif'}", frame.astype(">f4"))
    Path("scan/._proj_3.tif").write_text("left by a Mac")
    assert same_bits(result(f"recon scan {SEPARATE}", ranks=2), expected)
    assert "30 x 200 x 40, float32" in run("info scan").stdout
    for index, frame in enumerate(SCAN["data_white"]):
        write_tiff(f"scan/flat_{index}.tif", frame)
    assert "'scan/proj_[0-9]*'" in refusal(f"recon scan {SEPARATE} -o out.h5")
    assert same_bits(result("recon 'scan/proj_*' --flats 'scan/flat*.tif' --darks darks.tif --arc 180"), expected)


def write_files(names):
    os.mkdir("scan")
    for name, frame in zip(names, SCAN["data"], strict=False):
        write_tiff(f"scan/{name}.tif", frame)
    write_flats_and_darks()


@pytest.mark.parametrize(
    "spell",
    [lambda view: f"p_{view / 4 - 3:g}", lambda view: f"2024-03-09-{view}", lambda view: f"{view:03}_{-view}ms"],
)
def test_numbers_in_names_count_by_value(expected, spell):
    write_files(map(spell, range(30)))
    assert "warning" not in run(f"recon scan {SEPARATE} -o out.h5").stderr
    assert same_bits(read("out.h5"), expected)


@pytest.mark.parametrize(
    ("names", "status", "cause"),
    [
        (["s_0", "s_1", "s_2", "s_arc"], 2, "s_arc.tif is not of the series"),
        (["s_0", "s_1", "s_1 (1)", "s_2"], 2, "s_1 (1).tif is not of the series"),
        (["s_1_0", "s_1_1", "s_2_0", "s_2_1"], 2, "starts again from s_1_1.tif to s_2_0.tif"),
        (["s_0", "s_1", "s_01"], 2, "repeats"),
        (["s_0", "s_1", "s_4", "s_5"], 0, "uneven from s_1.tif to s_4.tif"),
    ],
)
def test_files_that_are_not_one_series(names, status, cause):
    write_files(names)
    assert cause in run(f"recon 'scan/s_*' {SEPARATE} --center 20 -o out.h5", status=status).stderr


def test_flats_and_darks_can_come_from_another_scan(expected):
    write_entry()
    write_tiff("frames.tif", SCAN["data"])
    borrowed = "--flats scan.nxs --darks scan.nxs:/entry/instrument/detector/data --arc 180"
    assert same_bits(result(f"recon frames.tif {borrowed}"), expected)


def test_links_lead_to_the_same_scan(expected):
    write_entry(definition="NXother")
    write("master.nxs", entry0000=h5py.ExternalLink("scan.nxs", "entry"))
    assert same_bits(result("recon master.nxs"), expected)
    with h5py.File("scan.nxs", "a") as file:
        file["entry/data/data"] = file["entry/instrument/detector/data"]
    assert same_bits(result("recon scan.nxs:/entry/data/data"), expected)
    with h5py.File("scan.nxs", "a") as file:
        file["entry/data/image_key"] = file["entry/instrument/detector/image_key"]
    assert same_bits(result("recon scan.nxs"), expected)


@pytest.mark.parametrize(("flats", "warning"), [(SCAN["data_dark"], "far darker"), (FRAMES[:3], "is one blank")])
def test_doubtful_flats_get_a_warning(flats, warning):
    write_scan("scan.h5", {"data": SCAN["data"], "data_white": flats})
    assert warning in run("recon scan.h5 --center 20 -o out.h5").stderr


def test_keys_and_angles_from_one_table(expected):
    write_tiff("frames.tif", FRAMES)
    rows = [f"{key},{angle}" for key, angle in zip(KEYS, np.nan_to_num(ANGLES), strict=True)]
    Path("log.csv").write_text("\n".join(["Image key,Angle", *rows]))
    assert same_bits(result("recon frames.tif --keys log.csv --angles log.csv"), expected)


def test_a_single_sinogram_image():
    sinogram = line_integrals(SCAN)[:, 0].astype(np.float32)
    write_tiff("sinogram.tif", sinogram)
    write("sinogram.h5", data=sinogram)
    assert same_bits(result("recon sinogram.tif"), result("recon sinogram.h5"))


def test_our_own_slices_are_an_input():
    run("phantom --shape 3,9,9 -o slices/")
    run("phantom --shape 3,9,9 -o head.h5")
    assert same_bits(result("project slices --views 4"), result("project head.h5 --views 4"))
    assert "is an input" in refusal("backproject slices -o slices/ --overwrite")
    run("phantom --shape 3,9,9 -o slices/ --overwrite --time-limit 0.0001", status=75)
    assert "unfinished" in refusal("project slices --views 4 -o out.h5")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("uneven", "uneven/2.tif has a frame of 4 x 5"),
        ("cut.tif", "cut short"),
        ("colour.tif", "grey values"),
        ("hyper.tif", "hyperstack"),
        ("axes.tif", "hyperstack"),
        ("short.tif", "should have 9 frames"),
        ("text.tif", "text.tif"),
        ("gone.tif", "No such file"),
        ("'gone*'", "matches no TIFF"),
        ("frames.tif --flats darks.tif --darks flats.tif", "no brighter than the darks"),
        ("frames.tif --flats uneven/1.tif", "frames of 4 x 4"),
        ("frames.tif", "--flats"),
    ],
)
def test_bad_images(line, cause):
    write_flats_and_darks()
    write_tiff("frames.tif", SCAN["data"])
    os.mkdir("uneven")
    write_tiff("uneven/1.tif", np.ones((4, 4)))
    write_tiff("uneven/2.tif", np.ones((4, 5)))
    Path("cut.tif").write_bytes(Path("frames.tif").read_bytes()[:100000])
    Path("text.tif").write_text("not an image")
    write_tiff("axes.tif", np.ones((5, 2, 8, 8)))
    write_tiff("short.tif", np.ones((5, 8, 8)), description="ImageJ=1.53\nimages=9\nslices=9\n", metadata=None)
    tifffile.imwrite("colour.tif", np.ones((8, 8, 3), np.uint8))
    write_tiff("hyper.tif", np.ones((5, 2, 8, 8), np.float32), imagej=True)
    assert cause in refusal(f"recon {line} -o out.h5")
