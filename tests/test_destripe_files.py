"""What destripe reads and writes, what it refuses, and how it shares out its work."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import yaml
from curtains import destriped, striped
from launcher import read, refusal, run, same_bits, write
from PIL import Image

STRIPE = "--stripe gabor:5,0.5,30,0"
ALONE = f"{STRIPE} --reference image --batch 1"

FIJI = """#VSNR-2D
Iteration_Number: 12
Num_Block: auto
Log: true
***
Filter_Type: Gabor
Noise_Level: 1.5
sigmax: 0.5
sigmay: 30.0
Angle: -2.5
***
Filter_Type: Dirac
Noise_Level: 0.02
***
"""


def write_folder(stack, names):
    Path("in").mkdir()
    for image, name in zip(stack, names, strict=True):
        tifffile.imwrite(f"in/{name}", image, description=f"I am {name!a}", metadata=None)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i1", "i2", "u4", "i4", "i8", "f2", "f4", "f8"])
def test_types_come_back_rounded_and_saturated(dtype):
    limits = np.finfo("f2") if dtype[0] == "f" else np.iinfo(dtype if dtype != "i8" else "i4")
    image = np.clip((striped(dtype=np.float32).astype(float) - 0.3) * 2.5, 0, 1) * limits.max
    exact = destriped(image.astype(dtype), f"{STRIPE} --output-type float32 --keep-stripes").astype(float)
    assert exact.min() < 0
    assert exact.max() > limits.max
    assert np.allclose(image.astype(dtype) - read("out.h5", "stripes").astype(float), exact, atol=1e-6 * limits.max)
    found = destriped(image.astype(dtype), STRIPE)
    own = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    assert found.dtype == dtype
    assert abs(found - np.clip(exact, own.min, own.max)).max() <= (16 if dtype == "f2" else 0.5) + 2e-7 * limits.max


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"byteorder": ">", "bigtiff": True},
        {"compression": "zlib", "rowsperstrip": 7},
        {"tile": (32, 48)},
        {"rowsperstrip": 7},
    ],
)
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_colours_are_solved_apart(storage, planar):
    planes = striped(count=6).reshape(2, 3, 96, 80)
    expected = destriped(planes.reshape(6, 96, 80), ALONE).reshape(planes.shape)
    order = (0, 2, 3, 1) if planar == "contig" else (0, 1, 2, 3)
    tifffile.imwrite("rgb.tif", planes.transpose(order), photometric="rgb", planarconfig=planar, **storage)
    run(f"destripe rgb.tif {ALONE} -o clean.tif")
    with tifffile.TiffFile("clean.tif") as file:
        assert file.pages[1].photometric == tifffile.PHOTOMETRIC.RGB
        assert abs(file.asarray().astype(int) - expected.transpose(order)).max() <= 1


def test_a_hyperstack_keeps_its_axes_and_each_channel_has_its_strength():
    stack = striped(count=12).reshape(2, 3, 2, 96, 80)
    stack[:, :, 1] //= 50
    metadata = {"axes": "TZCYX", "spacing": 2.0, "unit": "um"}
    tifffile.imwrite("hyper.tif", stack, imagej=True, byteorder=">", resolution=(2, 4), metadata=metadata)
    run(f"destripe hyper.tif {STRIPE} -o clean.tif")
    with tifffile.TiffFile("clean.tif") as file:
        assert file.series[0].axes == "TZCYX"
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (2, "um")
        assert [file.pages[0].tags[name].value for name in ("XResolution", "YResolution")] == [(2, 1), (4, 1)]
        assert (
            np.diff([page.dataoffsets[0] for page in file.pages]) == stack[0, 0, 0].nbytes
        ).all()  # as ImageJ reads it
        clean = file.asarray()
    for channel in 0, 1:
        alone = destriped(stack[:, :, channel].reshape(6, 96, 80), STRIPE)
        assert abs(clean[:, :, channel].reshape(alone.shape).astype(int) - alone).max() <= 1

    options = "--stripe gabor:5,0.5,30,1,0,0,0 --reference image"
    assert "--spacing 2,0.25,0.5" in run(f"destripe hyper.tif {options} -o solid.tif").stderr
    alone = destriped(stack[1, :, 1], f"{options} --spacing 2,0.25,0.5")
    assert abs(tifffile.imread("solid.tif")[1, :, 1].astype(int) - alone).max() <= 1


def test_ome_follows_the_new_type():
    stack = striped(count=6).reshape(2, 3, 96, 80)
    tifffile.imwrite("in.ome.tif", stack, photometric="minisblack", metadata={"axes": "CZYX", "PhysicalSizeX": 0.25})
    run(f"destripe in.ome.tif {STRIPE} --output-type float32 -o out.ome.tif")
    with tifffile.TiffFile("out.ome.tif") as file:
        assert (file.series[0].axes, file.series[0].shape, file.series[0].dtype) == ("CZYX", stack.shape, np.float32)
        assert 'PhysicalSizeX="0.25"' in file.ome_metadata
        assert ' Type="float"' in file.ome_metadata
    assert np.allclose(read("out.ome.tif.h5", "survey/rms"), np.sqrt(np.mean(stack**2.0, (1, 2, 3))))


def test_a_palette_and_a_microscopes_own_tag_come_back():
    colours = np.arange(768, dtype=np.uint16).reshape(3, 256)
    note = (34682, "s", 0, "[Scan]\r\nPixelWidth=5e-9\r\n", True)
    tifffile.imwrite("in.tif", striped(dtype=np.uint8), colormap=colours, extratags=[note])
    run(f"destripe in.tif {STRIPE} -o out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert file.fei_metadata["Scan"]["PixelWidth"] == 5e-9
        assert (file.pages[0].colormap == colours).all()


def test_a_folder_keeps_its_names():
    stack, names = striped(count=4), ["a 2.tif", "a 10.TIFF", "b.tif", "ü.tif"]
    write_folder(stack, names)
    expected = destriped(stack, STRIPE)
    run(f"destripe in {STRIPE} -o out/")
    assert sorted(path.name for path in Path("out").iterdir()) == sorted([*names, "sheaf.h5"])
    for image, name in zip(expected, names, strict=True):
        with tifffile.TiffFile(f"out/{name}") as file:
            assert same_bits(file.asarray(), image)
            assert file.pages[0].description == f"I am {name!a}"
    run(f"destripe {' '.join(repr(f'in/{name}') for name in names)} {STRIPE} -o stack.tif")
    assert same_bits(tifffile.imread("stack.tif"), expected)
    assert "is an input" in refusal(f"destripe in {STRIPE} -o in/ --overwrite")
    Path("out/sheaf.h5").unlink()
    assert "exists" in refusal(f"destripe in {STRIPE} -o out/")


def test_imagej_files_are_joined_and_parted():
    stack = striped(count=3)
    tifffile.imwrite("in.tif", stack, imagej=True, metadata={"axes": "ZYX", "unit": "nm"})
    run(f"destripe in.tif {STRIPE} -o parts/")
    assert tifffile.imread("parts/slice_00002.tif").shape == stack.shape[1:]
    run(f"destripe parts {STRIPE} -o whole.tif")
    with tifffile.TiffFile("whole.tif") as file:
        assert (file.asarray().shape, file.imagej_metadata["unit"]) == (stack.shape, "nm")


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}])
def test_hdf5_along_any_axis(axis, storage):
    stack = striped(count=5)
    moved = np.moveaxis(stack, 0, axis)
    with h5py.File("in.h5", "w") as file:
        data = file.create_dataset("a/b", data=moved, chunks=(1, *moved.shape[1:]) if storage else None, **storage)
        data.attrs.update(element_size_um=[2, 1, 1], units="counts")
    log = run(f"destripe in.h5:/a/b --axis {axis} {STRIPE} -o moved.h5 --export .").stderr
    assert ("reorder" in log) == (axis > 0 and bool(storage))
    assert same_bits(np.moveaxis(read("moved.h5"), axis, 0).copy(), destriped(stack, STRIPE))
    with h5py.File("moved.h5") as file:
        assert (list(file["data"].attrs["element_size_um"]), file["data"].attrs["units"]) == ([2, 1, 1], "counts")


def test_a_batch_of_stacks():
    stack = striped(count=6)
    write("batch.h5", data=stack.reshape(2, 3, 96, 80))
    run(f"destripe batch.h5 {STRIPE} -o both.h5 --export .")
    assert same_bits(read("both.h5").reshape(stack.shape), destriped(stack, STRIPE))
    assert read("both.h5", "iterations").shape == (2, 3)


def test_a_scan_stays_a_scan():
    run("phantom --shape 3,40,40 --views 60 -o scan.h5")
    run("destripe scan.h5 --stripe gabor:1e-6,0.5,1000,0 -o clean.h5")
    assert read("clean.h5", "iterations").shape == (3,)
    for name in "scan", "clean":
        run(f"recon {name}.h5 -o {name}_volume.h5 --precision full")
    assert np.allclose(read("scan_volume.h5"), read("clean_volume.h5"), atol=1e-3)


def test_pictures():
    stack = striped(count=3, dtype=np.uint8)
    removed = stack[1] - destriped(stack, f"{STRIPE} --export pictures")[1].astype(float)
    before, after, shown = (
        np.asarray(Image.open(f"pictures/out_{name}.png"), float) for name in ("before", "after", "removed")
    )
    for picture, values in (before, stack[1]), (before - after, removed), (shown, removed):
        assert np.corrcoef(picture.ravel(), values.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("stripe", ["", "--stripe dirac:0.1 --preset fiji"])
def test_ranks_and_resuming_change_no_bit(stripe):
    stack, options = striped((63, 47), count=11, dtype=np.float32), f"{stripe} --batch 2"
    expected = destriped(stack, options)
    assert not same_bits(expected, stack)
    for ranks in 2, 3:
        assert same_bits(destriped(stack, options, ranks), expected)
    run(f"destripe in.tif {options} -o late.tif --time-limit 0.0001", status=75)
    run(f"destripe in.tif {options} -o late.tif --resume", 2)
    assert same_bits(tifffile.imread("late.tif"), expected)
    assert "nothing to do" in run(f"destripe in.tif {options} -o late.tif --resume --export .").stderr


def test_no_input_is_removed_and_no_results_are_mixed():
    write_folder(striped(count=3), ["1.tif", "2.tif", "4.tif"])
    assert "are files missing" in run(f"destripe in {STRIPE} -o out/").stderr
    Path("links").mkdir()
    for name in "1.tif", "2.tif":
        Path("links", name).symlink_to(f"../in/{name}")
    assert "is an input" in refusal(f"destripe links {STRIPE} -o in/ --overwrite")
    assert "out/4.tif would be mixed up" in refusal(f"destripe links {STRIPE} -o out/ --overwrite")
    run(f"destripe in {STRIPE} -o out/ --overwrite --time-limit 0.0001", status=75)
    assert "unfinished" in refusal("destripe 'out/*.tif' -o again.tif")


def test_names_that_are_no_series_keep_their_order():
    stack = striped(count=3)
    write_folder(stack, ["top.tif", "10.tif", "2.tif"])
    run("destripe in/top.tif in/10.tif in/2.tif --stripe dirac:0 -o given.h5")
    run("destripe in/10.tif in/2.tif --stripe dirac:0 -o sorted.h5")
    assert same_bits(read("given.h5"), stack)
    assert same_bits(read("sorted.h5"), stack[[2, 1]])


def test_joined_stacks_keep_their_channels_and_their_volumes():
    stack = striped(count=12).reshape(2, 3, 2, 96, 80)
    for time, each in enumerate(stack):
        tifffile.imwrite(f"hyper{time}.tif", each, imagej=True, metadata={"axes": "ZCYX"})
        tifffile.imwrite(f"plain{time}.tif", each[:, 0], photometric="minisblack", metadata=None)
    run(f"destripe 'hyper*' {STRIPE} -o joined.tif")
    assert tifffile.imread("joined.tif").shape == stack.shape
    assert "volumes of 3 slices" in run(f"destripe 'plain*' {STRIPE} --volume -o solid.tif").stderr


def test_ome_with_a_file_for_each_channel():
    stack = striped(count=6).reshape(2, 3, 96, 80) // np.uint16([100, 1]).reshape(2, 1, 1, 1)
    files = "".join(f'<TiffData FirstC="{c}"><UUID FileName="c{c}.ome.tif">{c}</UUID></TiffData>' for c in (0, 1))
    sizes = (
        'SizeC="2" SizeZ="3" SizeT="1" PhysicalSizeZ="1" PhysicalSizeY="200" PhysicalSizeYUnit="nm" PhysicalSizeX="0.1"'
    )
    text = f'<OME><Image ID="0"><Pixels DimensionOrder="XYCZT" {sizes}>{files}</Pixels></Image></OME>'
    for channel, each in enumerate(stack):
        tifffile.imwrite(f"c{channel}.ome.tif", each, photometric="minisblack", description=text, metadata=None)
    run(f"destripe 'c?.ome.tif' {STRIPE} -o both.h5")
    assert same_bits(read("both.h5"), destriped(stack.reshape(6, 96, 80), ALONE))
    assert "other channels" in run(f"destripe in.tif {STRIPE} -o mixed.h5").stderr
    assert "one volume's files" in refusal(f"destripe 'c?.ome.tif' {STRIPE} --volume -o solid.h5")
    assert "3 slices, with --spacing 1,0.2,0.1" in run(f"destripe c1.ome.tif {STRIPE} --volume -o solid.h5").stderr


def test_the_voxel_size_passes_between_formats():
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    tifffile.imwrite("in.ome.tif", striped(count=2), metadata=metadata)
    for source, target in ("in.ome.tif", "parts/"), ("parts", "a.h5"), ("a.h5", "b.tif"), ("b.tif", "c.h5"):
        run(f"destripe {source} {STRIPE} -o {target}")
    with h5py.File("c.h5") as file:
        assert list(file["data"].attrs["element_size_um"]) == [2, 0.5, 0.25]


def test_alpha_is_left_alone():
    image = striped(count=4, dtype=np.uint8).transpose(1, 2, 0)
    Image.fromarray(image).save("in.tif")
    run(f"destripe in.tif {STRIPE} -o out.tif")
    assert (np.asarray(Image.open("out.tif")) == image).all((0, 1)).tolist() == [False, False, False, True]


def test_a_detectors_mark_is_pointed_out():
    image = striped().astype(np.uint32) // 100
    image[9, 9] = 2**32 - 1
    tifffile.imwrite("marked.tif", image)
    advice = run("destripe marked.tif -o out.h5").stderr.split("if they mark faults, give ")[1].splitlines()[0]
    assert "warning" not in run(f"destripe marked.tif {advice} -o good.h5").stderr
    assert read("good.h5")[9, 9] == image[9, 9]


def test_the_commonest_size_is_kept():
    write_folder([striped()[:, :width] for width in (70, 80, 80, 71, 72)], [f"{index}.tif" for index in range(5)])
    run(f"destripe in {STRIPE} -o out.h5", status=3)
    assert read("out.h5").any((1, 2)).tolist() == [False, True, True, False, False]


def test_bad_files_in_a_folder_fail_alone():
    stack = striped(count=6)
    write_folder(stack, [f"{index}.tif" for index in range(6)])
    tifffile.imwrite("in/0.tif", stack[0, :50])
    Path("in/2.tif").write_bytes(Path("in/2.tif").read_bytes()[:5000])
    Path("in/4.tif").write_text("not an image")
    log = run(f"destripe in {STRIPE} --reference image --batch 4 -o out/", 2, status=3).stderr
    for cause in "in/0.tif has a frame of 50 x 80", "in/2.tif is cut short", "image 4, 4.tif failed":
        assert cause in log
    found = np.array([tifffile.imread(f"out/{index}.tif") for index in range(6)])
    assert not found[::2].any()
    assert same_bits(found[1::2], destriped(stack, f"{STRIPE} --reference image --batch 4")[1::2])
    assert [bool(fault) for fault in read("out/sheaf.h5", "faults")] == [True, False] * 3


@pytest.mark.parametrize("kind", [{}, {"imagej": True}, {"compression": "zlib"}])
def test_a_stack_that_is_cut_short(kind):
    stack = striped(count=5, dtype=np.float32)
    tifffile.imwrite("cut.tif", stack, **kind)
    whole = Path("cut.tif").read_bytes()
    Path("cut.tif").write_bytes(whole[: len(whole) * 7 // 10])
    assert "image 3 failed: cut.tif is cut short" in run(f"destripe cut.tif {ALONE} -o clean.tif", status=3).stderr
    found = tifffile.imread("clean.tif")
    assert same_bits(found[:3], destriped(stack[:3], ALONE))
    assert found.shape == stack.shape
    assert np.isnan(found[3:]).all()


def test_values_with_no_logarithm():
    stack = striped(count=3, dtype=np.float32)
    stack[1, 5, 5:7] = -2
    tifffile.imwrite("in.tif", stack, photometric="minisblack")
    line = f"destripe in.tif {STRIPE} --multiplicative --batch 3 -o out.h5 --overwrite"
    assert "image 1 failed: 2 values are not above 0" in run(line, status=3).stderr
    assert np.isnan(read("out.h5")).mean((1, 2)).tolist() == [0, 1, 0]
    for remedy in "--offset 3", "--dead-value -2":
        run(f"{line} {remedy}")
        assert np.isfinite(read("out.h5")).all()


@pytest.mark.parametrize(
    "text",
    [
        FIJI,
        "\ufeff" + FIJI.upper().replace("\n", "\r\n\r\n"),
        "My settings for the brain\n" + FIJI.replace(": ", " = ").replace(".", ",").replace("_", " "),
        FIJI.replace(": ", "\t").replace("***\n", "").strip(),
    ],
)
def test_fiji_parameter_files(text):
    Path("vsnr.txt").write_text(text)
    options = "--preset fiji --multiplicative --iterations 12 --stripe gabor:1.5,0.5,30,-2.5 --stripe dirac:0.02"
    assert same_bits(destriped(striped(), options), destriped(striped(), "--parameters vsnr.txt"))
    with h5py.File("out.h5") as file:
        assert yaml.safe_load(file.attrs["settings"])["stripe"] == ["gabor:1.5,0.5,30,-2.5", "dirac:0.02"]


def test_a_fiji_file_for_3d():
    keys = ["Noise_Level", "sigmaX", "sigmaY", "sigmaZ", "thetaX", "thetaY", "thetaZ"]
    lines = ["#VSNR-3D", "sBlock: auto", "dBlock: 10", "***", "Filter_Type: Gabor"]
    Path("vsnr.txt").write_text("\n".join(lines + [f"{key}: {value}" for value, key in enumerate(keys, 1)]))
    stack = striped(count=5)
    assert same_bits(
        destriped(stack, "--parameters vsnr.txt"), destriped(stack, "--preset fiji --stripe gabor:1,2,3,4,5,6,7")
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("sigmay: 30.0\n", "", "ends on line 9 has no sigmaY"),
        ("sigmay", "sigma", 'line 9: "sigma: 30.0"'),
        ("sigmay", "sigmax", "was given on line 8"),
        ("30.0", "long", "a number is wanted"),
        ("Dirac", "Gauss", "Gabor or Dirac"),
        ("12", "1.5", "a whole number"),
        ("30.0", "0", "sigmas of at least"),
        (FIJI, "", "has no filter"),
    ],
)
def test_bad_parameter_files(old, new, cause):
    tifffile.imwrite("in.tif", striped())
    Path("vsnr.txt").write_text(FIJI.replace(old, new))
    assert cause in refusal("destripe in.tif --parameters vsnr.txt -o out.tif")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in.tif --stripe gabor:1,2,3", "gabor:LEVEL,SX,SY,ANGLE"),
        ("in.tif --stripe dirac:-1", "a level from 0"),
        ("in.tif --stripe kernel:large.tif", "larger than the input's 96 x 80"),
        ("in.tif --stripe kernel:gone.tif", "gone.tif"),
        ("in.tif --dead-pixels large.tif", "the images are 96 x 80"),
        ("in.tif --preset fiji", "needs that run's --stripe"),
        ("in.tif --volume", "whole volumes"),
        ("in.tif --axis 1", "needs a plain stack"),
        ("in.tif --spacing 1,1,1", "goes with --volume"),
        ("in.tif gone.tif", "gone.tif"),
        ("in.tif line.h5", "is not TIFF"),
        ("line.h5", "images have 2 axes"),
        ("text.tif", "text.tif"),
        ("in.tif --host-memory 100K --device-memory 100K", "memory"),
    ],
)
def test_refusals(line, cause):
    tifffile.imwrite("in.tif", striped())
    tifffile.imwrite("large.tif", np.ones((100, 100), np.uint8))
    Path("text.tif").write_text("text")
    write("line.h5", data=np.ones(9))
    assert cause in refusal(f"destripe {line} -o out.tif")
