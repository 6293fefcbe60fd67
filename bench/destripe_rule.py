"""Scores destripe's own choice of a filter on pictures with made stripes. It needs scikit-image.

python3 bench/destripe_rule.py [--program build/sheaf]
"""

import argparse
import itertools
import os
import subprocess
import tempfile

import h5py
import numpy as np
import skimage
from numpy.typing import NDArray

CHOSEN_ON = "camera moon coins grass gravel astronaut cell immunohistochemistry hubble_deep_field retina"
OTHERS = "coffee chelsea rocket clock text"
STRENGTHS = 1 / 4, 1, 4


def picture(name: str) -> NDArray[np.float64]:
    values = np.atleast_3d(getattr(skimage.data, name)()).mean(2) / 255
    top, left = (max(side // 2 - 256, 0) for side in values.shape)
    return np.array(values[top : top + 512, left : left + 512])


def noise(random: np.random.Generator, width: float, length: float, angle: float) -> NDArray[np.float64]:
    ky, kx = np.meshgrid(np.fft.fftfreq(2048, 1), np.fft.rfftfreq(1024, 1), indexing="ij")
    across, along = kx * np.cos(angle) + ky * np.sin(angle), ky * np.cos(angle) - kx * np.sin(angle)
    response = np.exp(-2 * np.pi**2 * ((width * across) ** 2 + (length * along) ** 2))
    values = np.fft.irfft2(np.fft.rfft2(random.normal(size=(2048, 1024))) * response)[:512, :512]
    return np.array(values / values.std())


def stripes(random: np.random.Generator, patchy: bool) -> NDArray[np.float64]:
    width, length, angle = random.choice([0.5, 1, 2]), random.choice([20, 80, 400]), random.choice([0, 0, 0.05])
    values = noise(random, width, length, angle)
    if patchy:
        values = (values + noise(random, width, max(length / 5, 10), angle) / 2) * np.exp(
            0.7 * noise(random, 40, 60, 0)
        )
    return np.array(values / values.std())


def gain(program: str, truth: NDArray[np.float64], image: NDArray[np.float64], strength: float) -> float:
    """In dB of PSNR; 0 where it finds no stripes."""
    with h5py.File("in.h5", "w") as file:
        file["data"] = image
    line = f"destripe in.h5 -o out.h5 --overwrite --strength {strength}"
    subprocess.run([program, *line.split()], check=True, capture_output=True)
    with h5py.File("out.h5") as file:
        return float(10 * np.log10(np.mean((image - truth) ** 2) / np.mean((file["data"][()] - truth) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/sheaf")
    program, random = os.path.abspath(parser.parse_args().program), np.random.default_rng(1000)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for names in CHOSEN_ON, OTHERS:
            cases = []
            for truth, deviation, patchy in itertools.product(map(picture, names.split()), (0.02, 0.08), (False, True)):
                image = truth + deviation * stripes(random, patchy)[: truth.shape[0], : truth.shape[1]]
                cases.append([gain(program, truth, image, strength) for strength in STRENGTHS])
            found = np.array([case for case in cases if any(case)])
            print(f"{names}: stripes found in {len(found)} of {len(cases)}")
            for strength, gains in zip([*STRENGTHS, "the best for each"], [*found.T, found.max(1)], strict=True):
                print(f"  --strength {strength}: a mean gain of {gains.mean():.1f} dB, and at least {gains.min():.1f}")


if __name__ == "__main__":
    main()
