"""A scan gives the same result however it is stored, and a result opens in the clients that users have."""

import os
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import yaml
from launcher import read, refusal, result, run, same_bits, write
from PIL import Image
from scans import counts, write_scan

SCAN = counts(views=70, rows=200, columns=24)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    write_scan(folder / "scan.h5", SCAN)
    run(f"recon {folder}/scan.h5 -o {folder}/out.h5")
    return read(folder / "out.h5")


@pytest.mark.parametrize(
    "storage",
    [
        {"chunks": (1, 200, 24)},
        {"chunks": (9, 17, 5), "compression": "gzip", "shuffle": True},
        {"chunks": (70, 1, 24), "fletcher32": True},
        *({"dtype": name} for name in (">u2", "i2", "u4", "i4", "i8", "u8", "f4", ">f4", "f8")),
    ],
    ids=str,
)
def test_layouts_and_types(expected, storage):
    write_scan("scan.h5", SCAN, **storage)
    assert same_bits(result("recon scan.h5"), expected)


def test_float16_input():
    image = np.random.default_rng(0).normal(size=(2, 9, 9)).astype(np.float16)
    write("images.h5", narrow=image, wide=image.astype(np.float32))
    assert same_bits(result("project images.h5:/narrow --views 5"), result("project images.h5:/wide --views 5"))


def test_compressed_frames_pass_through_scratch_once(expected):
    write_scan("scan.h5", SCAN, chunks=(1, 200, 24), compression="gzip")
    os.mkdir("scratch")
    assert "reorder: 70 views" in run("recon scan.h5 -o out.h5 --scratch scratch", ranks=2).stderr
    assert same_bits(read("out.h5"), expected)
    assert os.listdir("scratch") == []


def lz4_chunk(chunk, bitshuffle):
    """As the HDF5 filters 32008 and 32004 store it."""
    compress = pytest.importorskip("lz4.block").compress
    values = chunk.ravel()
    whole = len(values) - len(values) % 8 * bitshuffle
    stored = struct.pack(">QI", values.nbytes, 1024 * values.itemsize)
    for block in np.split(values[:whole], range(1024, whole, 1024)):
        if bitshuffle:
            bits = np.unpackbits(block[:, None].view(np.uint8), 1, bitorder="little")
            block = np.packbits(bits.T, 1, bitorder="little")
        packed = compress(block.tobytes(), store_size=False)
        packed = packed if bitshuffle or len(packed) < block.nbytes else block.tobytes()
        stored += struct.pack(">I", len(packed)) + packed
    return stored + values[whole:].tobytes()


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("number", [32008, 32004], ids=["bitshuffle", "LZ4"])
def test_detectors_compression_needs_no_plugin(number, dtype):
    frames = SCAN["data"][:5, :101, :23].astype(dtype)
    write("plain.h5", data=frames)
    storage = {"compression": number, "compression_opts": (0, 5, frames.itemsize, 0, 2), "allow_unknown_filter": True}
    chunks = [lz4_chunk(frame, bitshuffle=number == 32008) for frame in frames]
    for name, cut in ("packed.h5", None), ("damaged.h5", -40):
        with h5py.File(name, "w") as file:
            dataset = file.create_dataset("data", frames.shape, dtype, chunks=(1, 101, 23), **storage)
            for view, chunk in enumerate(chunks):
                dataset.id.write_direct_chunk((view, 0, 0), chunk[:cut])
    assert same_bits(result("backproject packed.h5"), result("backproject plain.h5"))
    assert "does not decompress" in run("backproject damaged.h5 -o out.h5", status=3).stderr


def test_links_and_virtual_datasets_lead_from_the_master_file(expected):
    os.mkdir("beamline")
    write("beamline/frames.h5", first=SCAN["data"][:30], second=SCAN["data"][30:], flats=SCAN["data_white"])
    write_scan("beamline/scan.h5", {key: SCAN[key] for key in ("data_dark", "theta")})
    layout = h5py.VirtualLayout(SCAN["data"].shape, np.uint16)
    layout[:30] = h5py.VirtualSource("frames.h5", "first", (30, 200, 24))
    layout[30:] = h5py.VirtualSource("frames.h5", "second", (40, 200, 24))
    with h5py.File("beamline/scan.h5", "a") as file:
        file.create_virtual_dataset("exchange/data", layout)
        file["exchange/data_white"] = h5py.ExternalLink("frames.h5", "flats")
        file["unrelated"] = h5py.ExternalLink("gone.h5", "nothing")
    assert same_bits(result("recon beamline/scan.h5", ranks=2), expected)
    assert "is an input" in refusal("project beamline/scan.h5:/exchange/data --views 1 -o beamline/frames.h5")
    os.utime("beamline/frames.h5", (0, 0))
    assert "source files" in refusal("recon beamline/scan.h5 -o result.h5 --resume")


def test_a_scan_that_was_cut_short_gets_a_warning():
    with h5py.File("scan.h5", "w") as file:
        file.create_dataset("data", (20, 2, 8), np.float32, chunks=(1, 2, 8))[:15] = 1
    assert "5 of the chunks" in run("backproject scan.h5 -o out.h5").stderr


def test_each_dataset_can_be_named(expected):
    write("a: b.h5", frames=SCAN["data"], turn=np.radians(SCAN["theta"]))
    write("others.h5", bright=SCAN["data_white"], black=SCAN["data_dark"])
    with h5py.File("a: b.h5", "a") as file:
        file["turn"].attrs["units"] = np.bytes_("rad")
    named = "'a: b.h5:/frames' --angles 'a: b.h5:/turn' --flats others.h5:/bright --darks others.h5:/black"
    np.testing.assert_allclose(result(f"recon {named}"), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_tiff_outputs(expected, dtype):
    write_scan("scan.h5", SCAN)
    run(f"recon scan.h5 -o stack.tif --output-type {dtype}", ranks=2)
    run(f"recon scan.h5 -o slices/ --output-type {dtype}", ranks=2)
    assert same_bits(tifffile.imread("stack.tif"), expected.astype(dtype))
    assert same_bits(
        np.array([tifffile.imread(name) for name in sorted(Path("slices").glob("*.tif"))]), expected.astype(dtype)
    )
    assert read("stack.tif.h5", "center") == read("slices/sheaf.h5", "center") == 11.5


def test_an_output_says_how_it_was_made():
    name = 'a "scan": #1 \u00e9.h5'
    write_scan(name, SCAN)
    run(f"recon '{name}' -o out.h5 --window hann --export pictures")
    with h5py.File("out.h5") as file:
        assert (file.attrs["sheaf_format"], file.attrs["command"], file.attrs["signal"]) == (1, "recon", "data")
        assert run("--version").stdout == f"sheaf {file.attrs['sheaf_version']}\n"
        settings = yaml.safe_load(file.attrs["settings"])
    assert (settings["command"], settings["inputs"]) == ("recon", [os.path.abspath(name)])
    assert (settings["window"], settings["padding"], settings["center"]) == ("hann", "edge", "auto")
    assert Image.open("pictures/out_section.png").size == (24, 200)
    description = run("info out.h5").stdout
    assert "/data: 200 x 24 x 24, float32" in description
    assert "4 done, 0 failed, 0 pending" in description


def test_info_compares_two_results():
    write("a.h5", data=[3.0, 4.5])
    write("b.h5", data=[3.0, 4.0])
    assert run("info a.h5 --reference b.h5").stdout == "0.1\n"
