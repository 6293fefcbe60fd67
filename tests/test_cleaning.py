"""What recon does to a scan before it reconstructs, against the same done to the file beforehand."""

import re

import numpy as np
import pytest
import stripes
from launcher import error, read, refusal, result, run, same_bits, write
from scans import counts, disc_sinogram, even, line_integrals, radius, write_scan, write_sinogram

CONE = "--geometry cone --source-distance 300 --detector-distance 100 --arc 360"
PAGANIN = "--paganin 500 --energy 20 --propagation 2000 --pixel-size 1 --length-unit um"


def fbp_of(integrals, options):
    write("clean.h5", data=integrals.astype(np.float32), theta=even(len(integrals)))
    return result(f"recon clean.h5 --precision full {options}")


def cleaned_frame(frame, options):
    """One step of SIRT spreads a single view back over its rays."""
    write("frame.h5", data=frame[None].astype(np.float32), theta=[0.0])
    width = frame.shape[1]
    return result(
        f"recon frame.h5 --values transmission --method sirt --iterations 1 --precision full --shape 1,{width} "
        f"--center {(width - 1) / 2} {options}"
    )[:, 0]


def test_paganin_undoes_fresnel_propagation():
    integrals = 0.05 * np.exp(-(radius(256) ** 2) / (2 * 20**2))
    frequency = np.hypot(np.fft.fftfreq(256), np.fft.fftfreq(256)[:, None])
    wave = np.fft.fft2(np.exp(-integrals / 2 * (1 + 500j)))
    frame = np.abs(np.fft.ifft2(wave * np.exp(-1j * np.pi * 1.23984e-3 / 20 * 2000 * frequency**2))) ** 2
    assert np.abs(-np.log(frame) - integrals).max() > 1e-3
    difference = error(cleaned_frame(frame, PAGANIN), integrals)
    print(f"difference {difference:.2e}")
    assert difference < 9.5e-6


def paganin(frames, decays):
    padded = np.pad(frames, ((0, 0), (100, 100), (100, 100)), "edge")
    down, across = (2 * np.pi * decay * np.fft.fftfreq(n) for decay, n in zip(decays, padded.shape[1:], strict=True))
    return np.fft.ifft2(np.fft.fft2(padded) / (1 + down[:, None] ** 2 + across**2)).real[:, 100:-100, 100:-100]


@pytest.mark.parametrize(("beam", "pixel", "shrink"), [("", "0.5,1", 1), (CONE.replace("300", "100"), "1,2", 2)])
def test_paganin_in_a_whole_scan(beam, pixel, shrink):
    scan = counts(views=71, rows=50)
    write_scan("scan.h5", scan)
    options = f"--center 19.5 --pixel-size {pixel} --length-unit um {beam}"
    decay = np.sqrt(1.23984e-3 / 20 * 2000 / shrink * 500 / (4 * np.pi))
    truth = fbp_of(-np.log(paganin(np.exp(-line_integrals(scan)), (2 * decay, decay))), options)
    command = f"recon scan.h5 --precision full --paganin 500 --energy 20 --propagation 2000 {options}"
    assert error(result(command), truth) < 1e-3
    if not beam:
        assert error(result(f"{command} --rows 20:22"), truth[20:22]) < 1e-3


@pytest.mark.parametrize("width", [3, 5])
def test_zingers_become_the_median_around_them(width):
    frame = np.random.default_rng(0).uniform(0.4, 0.5, (12, 30)).astype(np.float32)
    frame[[0, 0, 5, 5, 11], [0, 9, 14, 15, 29]] += 0.3
    frame[8, 4] = 0.1
    cleaned = np.exp(-cleaned_frame(frame, f"--zingers 0.15 --zinger-width {width}"))
    assert np.array_equal(np.abs(cleaned - frame) > 1e-5, frame > 0.6)
    assert cleaned.max() < 0.5
    assert cleaned[5, 14] == pytest.approx(
        np.median(stripes.windows(stripes.windows(frame, width, 0), width, 1)[5, 14])
    )
    assert read("result.h5", "repairs")[:, 3].tolist() == [2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 1]


def test_zingers_in_flats_darks_and_views_leave_no_trace():
    scan = counts()
    scan["data"][:] = scan["data_white"][0] * np.exp(-line_integrals(scan).mean(1, keepdims=True) / 4)
    write_scan("scan.h5", scan)
    command = "recon scan.h5 --center 19.5"
    truth = result(command)
    scan["data"][7, 1, 3] = scan["data_white"][2, 0, 25] = scan["data_dark"][1, 2, 15] = 60000
    write_scan("scan.h5", scan)
    assert min(map(error, result(command)[:2], truth[:2])) > 0.1
    assert read("result.h5", "repairs")[2, 0] == 48
    assert error(result(f"{command} --zingers 0.2"), truth) < 0.02
    assert read("result.h5", "repairs").sum(0).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("gains", [[0, 1, 1, 1], [0.8, 0.8, 1.2, 1.2]])
def test_flats_that_differ_are_not_zingers(gains):
    scan = counts()
    scan["data_white"] = scan["data_white"] * np.reshape(gains, (4, 1, 1))
    scan["data"][:] = scan["data_white"].mean(0) / 2
    write_scan("scan.h5", scan)
    assert error(result("recon scan.h5 --center 19.5 --zingers 0.1"), result("recon scan.h5 --center 19.5")) < 1e-6


@pytest.mark.parametrize(
    ("views", "options", "removal"),
    [
        (180, "sorting", stripes.sorting),
        (181, "sorting --ring-width 5", lambda t: stripes.sorting(t, 5)),
        (2100, "sorting --ring-width 33", lambda t: stripes.sorting(t, 33)),
        (4200, "sorting", stripes.sorting),
        (180, "all", stripes.every_kind),
        (181, "all --large-ring-width 101 --ring-contrast 2", lambda t: stripes.every_kind(t, 21, 101, 2)),
    ],
)
def test_rings(views, options, removal):
    spoilt = [stripes.striped(views, 300, seed)[0] for seed in range(2)]
    write("scan.h5", data=np.stack(spoilt, 1), theta=even(views))
    truth = fbp_of(-np.log(np.stack([removal(each.astype(float)) for each in spoilt], 1)), "--center 149.5")
    command = f"recon scan.h5 --values transmission --precision full --center 149.5 --rings {options}"
    assert error(result(command), truth) < 1e-3


@pytest.mark.parametrize("scale", [1, 1000])
def test_rings_go_and_the_sample_stays(scale):
    spoilt, clean = stripes.striped(360, 600)
    truth = fbp_of(-scale * np.log(clean[:, None]), "--center 299.5")
    before, after = (
        fbp_of(-scale * np.log(spoilt[:, None]), f"--center 299.5 --rings {how}") for how in ("none", "all")
    )
    assert error(after, truth) < error(before, truth) / 4


def test_rings_by_vsnr():
    clean = -np.log(np.stack([stripes.striped(120, 300, seed)[1] for seed in range(19)], 1))
    spoilt = clean + np.random.default_rng(0).normal(0, 0.02, clean.shape[1:])
    options = "--center 149.5 --rings vsnr"
    truth, before, after = fbp_of(clean, "--center 149.5"), fbp_of(spoilt, "--center 149.5"), fbp_of(spoilt, options)
    assert error(after, truth) < error(before, truth) / 2
    assert error(fbp_of(1000 * spoilt, options), 1000 * after) < 1e-3
    assert error(fbp_of(spoilt, f"{options} --rows 17:19"), after[17:]) < 1e-5
    assert error(fbp_of(spoilt, f"{options} --ring-strength 0.001"), before) < 0.02


@pytest.mark.parametrize("how", ["all", "vsnr"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (40, 30)])
def test_rings_leave_a_tiny_or_an_even_sinogram_alone(shape, how):
    flat = np.full((shape[0], 1, shape[1]), 0.7)
    options = "--center 0 --method sirt --iterations 2"
    assert error(fbp_of(flat, f"{options} --rings {how}"), fbp_of(flat, options)) < 1e-5


def test_rings_in_a_cone():
    scan = counts(views=130, rows=70, columns=60)
    write_scan("scan.h5", scan)
    rows = [-stripes.sorting(-row, 7) for row in line_integrals(scan).transpose(1, 0, 2)]
    options = f"--center 29.5 {CONE} --rows 50:60"
    truth = fbp_of(np.stack(rows, 1), options)
    assert error(result(f"recon scan.h5 --precision full --rings sorting --ring-width 7 {options}"), truth) < 1e-3


def binned(scan, rows, columns):
    transmission = np.exp(-line_integrals(scan))
    views, height, width = transmission.shape
    return -np.log(transmission.reshape(views, height // rows, rows, width // columns, columns).mean((2, 4)))


def cropped(scan, rows, columns):
    return {key: values if key == "theta" else values[:, rows, columns] for key, values in scan.items()}


def test_binning_and_cropping_carry_the_centre():
    scan = counts(rows=9, columns=60)
    write_scan("scan.h5", scan)
    truth = fbp_of(
        binned(cropped(scan, slice(1, 7), slice(4, 55)), 2, 3), f"--center {(29.5 - 5) / 3} --pixel-size 1,1.5"
    )
    volume = result("recon scan.h5 --precision full --center 29.5 --rows 1:8 --columns 4:57 --bin 2,3 --pixel-size 0.5")
    assert error(volume, truth) < 1e-5
    assert read("result.h5", "center") == 29.5


def test_binning_carries_a_cone_s_central_row():
    scan = counts(rows=40, columns=60)
    write_scan("scan.h5", scan)
    truth = fbp_of(binned(scan, 2, 2), f"{CONE} --center 14.5 --center-row 3.75 --pixel-size 2")
    assert error(result(f"recon scan.h5 {CONE} --center 29.5 --center-row 8 --pixel-size 1 --bin 2"), truth) < 1e-5


def test_a_binned_simulation_is_the_binned_phantom():
    run("phantom --shape 32,64,64 --views 200 -o scan.h5")
    fine = result("recon scan.h5").reshape(16, 2, 32, 2, 32, 2).mean((1, 3, 5))
    assert error(result("recon scan.h5 --bin 2"), fine) < 0.2


@pytest.mark.parametrize("options", ["--bin 2", "--columns 30:", "--columns 11:390 --bin 3"])
def test_the_centre_that_is_found_counts_the_file_s_columns(options):
    write_sinogram("scan.h5", disc_sinogram(even(360), 400, 210.25), even(360))
    assert "warning" not in run(f"recon scan.h5 -o out.h5 {options}").stderr
    assert read("out.h5", "center") == pytest.approx(210.25, abs=0.4)


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, 400, 40), "compression": "gzip"}])
@pytest.mark.parametrize("options", ["--zingers 0.05 --bin 2 --rings all", f"--zingers 0.05 {PAGANIN} --rings sorting"])
def test_neither_ranks_nor_memory_change_a_bit(options, storage, on_gpu):
    scan = counts(views=67, rows=400)
    scan["data"][[8, 66]] = 0
    write_scan("scan.h5", scan, **storage)
    command = f"recon scan.h5 --rows 3: --columns 1: {options}"
    taken = r"(?:slabs|frames): .* ([\d.]+) MiB " + ("on the card" if on_gpu else "of host memory")
    size = max(map(float, re.findall(taken, run(f"{command} -o whole.h5").stderr)))
    for step in range(1, 40):
        log = run(f"{command} -o out.h5 --overwrite --{'device' if on_gpu else 'host'}-memory {size * 0.93**step}M", 2)
        if "at a time" in log.stderr:
            break
    for path in "data", "input_repairs" if "paganin" in options else "repairs":
        assert same_bits(read("out.h5", path), read("whole.h5", path))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--rings all --ring-width 20", "--ring-width is 20; a median needs an odd width"),
        ("--ring-width 11", "--ring-width goes with --rings"),
        ("--energy 20", "--energy goes with --paganin"),
        ("--paganin 100", "needs --energy"),
        ("--paganin 100 --energy 20 --propagation 5", "--length-unit"),
        ("--paganin 100 --energy 20 --propagation 5 --length-unit um", "needs --pixel-size"),
        ("--paganin 100 --energy 20 --pixel-size 1 --length-unit um", "needs --propagation"),
        (PAGANIN.replace("2000", "2e7"), "are both lengths in um?"),
        (f"{PAGANIN} --values integrals", "counts or transmission"),
        ("--columns 10:41", "asks for column 40"),
        ("--columns 10:30 --center 5", "--center 5 is off the detector, whose columns are 10 to 29"),
        ("--bin 64", "--bin 64 needs more than 40 columns"),
    ],
)
def test_refusals(options, words):
    write_scan("scan.h5", counts())
    assert words in refusal(f"recon scan.h5 -o out.h5 {options}")
