"""Sinograms with stripes, and their removal in float64 as docs/tomography.md defines it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scans import disc_sinogram, even


def striped(views=180, columns=200, seed=0):
    """Transmission with thin stripes everywhere, a large one, a dead column and a flickering one; and without them."""
    random = np.random.default_rng(seed)
    clean = np.exp(-disc_sinogram(even(views), columns) / 2) * random.normal(1, 0.01, (views, columns))
    spoilt = clean * random.normal(1, 0.02, columns)
    spoilt[:, 120:135] *= 0.7
    spoilt[:, 60] = 0.5
    spoilt[:, 90] *= random.uniform(0.7, 1.3, views)
    return spoilt.astype(np.float32), clean


def windows(values, width, axis):
    margins = [(0, 0)] * values.ndim
    margins[axis] = (width // 2, (width - 1) // 2)
    return sliding_window_view(np.pad(values, margins, "symmetric"), width, axis)


def median(values, width):
    return np.median(windows(values, width, -1), -1)


def in_rank_order(sinogram, change):
    order = sinogram.argsort(0, kind="stable")
    return np.take_along_axis(change(np.take_along_axis(sinogram, order, 0)), order.argsort(0), 0)


def flags(scores, contrast):
    ranks, ranked = np.arange(len(scores)), np.sort(scores)
    middle = slice(len(scores) // 4, -(len(scores) // 4) - 1)
    start, end = np.polyval(np.polyfit(ranks[middle], ranked[middle], 1), [0, ranks[-1]])
    far = contrast * (end - start)
    low = (ranked[0] <= start - far) & (scores <= start - far / 2)
    high = (ranked[-1] >= end + far) & (scores >= end + far / 2)
    return windows(low | high, 3, 0).any(-1)


def sorting(sinogram, width=21):
    return in_rank_order(sinogram, lambda ranked: median(ranked, width))


def every_kind(sinogram, width=21, large_width=61, contrast=3):
    def level(ranked):
        smooth, kept = median(ranked, large_width), slice(len(ranked) // 20, len(ranked) - len(ranked) // 20)
        scores = ranked[kept].mean(0) / smooth[kept].mean(0)
        return np.where(flags(scores, contrast), smooth, ranked / scores)

    roughness = np.abs(sinogram - windows(sinogram, 10, 0).mean(-1)).sum(0)
    dead = flags(roughness / median(roughness, large_width), contrast)
    dead[:2] = dead[-2:] = False
    bridged = np.array([np.interp(np.arange(len(dead)), np.flatnonzero(~dead), view[~dead]) for view in sinogram])
    return in_rank_order(bridged, lambda ranked: median(level(ranked), width))
