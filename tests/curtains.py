"""Striped images with a known truth, and VSNR by its definition."""

import numpy as np
import tifffile
from launcher import read, run


def blurred(values, sigmas, angle=0):
    """Periodically, by a Gaussian of (sigma x, sigma y) that is turned as a Gabor filter is."""
    ky, kx = np.meshgrid(*map(np.fft.fftfreq, values.shape), indexing="ij")
    c, s = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    exponent = (sigmas[0] * (kx * c + ky * s)) ** 2 + (sigmas[1] * (ky * c - kx * s)) ** 2
    return np.fft.ifft2(np.fft.fft2(values) * np.exp(-2 * np.pi**2 * exponent)).real


def scene(shape, seed=0):
    """Blobs with sharp edges, and a little noise; about 0.3 to 0.7."""
    random = np.random.default_rng(seed)
    blobs = blurred(random.normal(size=shape), (6, 6))
    return 0.5 + 0.2 * np.tanh(3 * blobs / blobs.std()) + 0.01 * random.normal(size=shape)


def curtain(shape, angle=0, length=60, seed=0):
    """Of deviation 1. It is cut from a larger one, so it is not periodic."""
    noise = np.random.default_rng([seed, 1]).normal(size=[2 * side for side in shape])
    stripes = blurred(noise, (0.5, length), angle)[: shape[0], : shape[1]]
    return stripes / stripes.std()


def striped(shape=(96, 80), count=None, dtype=np.uint16):
    images = np.array([scene(shape, seed) + 0.04 * curtain(shape, 0, 30, seed) for seed in range(count or 1)])
    images *= {np.uint8: 200, np.uint16: 40000}.get(dtype, 1)
    return (images if count else images[0]).astype(dtype)


def destriped(images, options, ranks=0):
    tifffile.imwrite("in.tif", images, photometric="minisblack")
    run(f"destripe in.tif {options} -o out.h5 --overwrite", ranks)
    return read("out.h5")


def psnr(values, truth):
    return -10 * np.log10(np.mean((values - truth) ** 2))


def gabor_power(shape, level, sigma_x, sigma_y, angle):
    y, x = np.meshgrid(*(side // 2 + 1 - np.arange(side) for side in shape), indexing="ij")
    c, s = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    kernel = np.exp(-(((x * c + y * s) / sigma_x) ** 2 + ((y * c - x * s) / sigma_y) ** 2) / 2)
    square = abs(np.fft.fft2(kernel)) ** 2
    return level * square / (square * np.maximum(*responses(shape))).max()


def responses(shape):
    return np.meshgrid(*(2 * abs(np.sin(np.pi * np.fft.fftfreq(side))) for side in shape), indexing="ij")


def admm(image, power, iterations, penalty=10, relaxation=1, valid=None):
    """In float64, on the pixels' own grid. A difference counts where both of its pixels are `valid`."""
    valid = np.ones(image.shape, bool) if valid is None else valid
    counts = np.array([valid & np.roll(valid, -1, axis) for axis in (0, 1)])

    def gradient(values):
        return np.array([np.roll(values, -1, axis) - values for axis in (0, 1)])

    gain = power / (1 + penalty * power * sum(response**2 for response in responses(image.shape)))
    z, result = penalty * gradient(image), image
    for _ in range(iterations - 1):
        q = counts * z / np.maximum(1, np.hypot(*(counts * z)))
        field = penalty * gradient(image) + 2 * q - z
        divergence = sum(np.roll(field[axis], 1, axis) - field[axis] for axis in (0, 1))
        result = image - np.fft.ifft2(gain * np.fft.fft2(divergence)).real
        z += relaxation * (q + penalty * gradient(result) - z)
    return result
