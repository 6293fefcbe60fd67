"""Scans whose truth is known in closed form."""

import h5py
import numpy as np

# x, y, radius and density, in halves of the detector's width.
DISCS = [(0, 0, 0.6, 1), (0.2, 0.1, 0.2, 1), (-0.3, 0.25, 0.1, -0.7), (-0.1, -0.35, 0.15, 0.5)]


def even(views, arc=180):
    return np.arange(views) * arc / views


def disc_sinogram(angles, columns, center=None, discs=DISCS):
    """[view][column]; the densities are per half width, so that line integrals are of order 1."""
    u = (np.arange(columns) - ((columns - 1) / 2 if center is None else center)) / (columns / 2)
    t = np.radians(angles)[:, None]
    return sum(2 * d * np.sqrt(np.maximum(r**2 - (u - x * np.cos(t) - y * np.sin(t)) ** 2, 0)) for x, y, r, d in discs)


def counts(views=48, rows=3, columns=40):
    """The datasets of a noisy Data Exchange scan, every row of which differs."""
    random = np.random.default_rng(1)
    beam = random.uniform(15000, 25000, (rows, columns))
    integrals = disc_sinogram(even(views), columns)[:, None] * random.uniform(0.5, 1, (rows, 1))
    return {
        "data": (random.poisson(beam * np.exp(-integrals)) + 100).astype(np.uint16),
        "data_white": (random.poisson(beam, (4, rows, columns)) + 100).astype(np.uint16),
        "data_dark": random.poisson(100, (3, rows, columns)).astype(np.uint16),
        "theta": even(views),
    }


def line_integrals(scan):
    dark = scan["data_dark"].mean(0)
    return -np.log((scan["data"] - dark) / (scan["data_white"].mean(0) - dark))


def write_scan(name, scan, **storage):
    """`storage` applies to the frames."""
    with h5py.File(name, "w") as file:
        for key, values in scan.items():
            file.create_dataset(f"exchange/{key}", data=values, **(storage if key == "data" else {}))


def write_sinogram(name, sinogram, angles):
    write_scan(name, {"data": sinogram[:, None].astype(np.float32), "theta": angles})


def radius(side):
    axis = np.arange(side) - (side - 1) / 2
    return np.hypot(axis, axis[:, None])


def reference_fbp(sinogram, angles, center, window=lambda f: 1, padding="edge"):
    """Filtered back-projection of evenly spread views in float64, as docs/tomography.md defines it."""
    views, columns = sinogram.shape
    length = max(64, 1 << (2 * columns - 1).bit_length())
    taps = np.minimum(np.arange(length), length - np.arange(length))
    ramp = np.where(taps % 2, -1 / (np.pi * np.maximum(taps, 1)) ** 2, (taps == 0) / 4)
    left = length - (columns + length) // 2
    padded = np.pad(sinogram, ((0, 0), (left, length - columns - left)), "edge" if padding == "edge" else "constant")
    filtered = np.fft.ifft(np.fft.fft(padded) * np.fft.fft(ramp).real * window(taps / length)).real
    axis = np.arange(columns) - (columns - 1) / 2
    image = np.zeros((columns, columns))
    for line, t in zip(filtered[:, left : left + columns], np.radians(angles), strict=True):
        landing = center + axis * np.cos(t) - axis[:, None] * np.sin(t)
        image += np.interp(landing, np.arange(-1, columns + 1), np.pad(line, 1))
    return image * np.pi / views
