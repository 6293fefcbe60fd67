"""Times lgcp on the working-memory data of docs/data.md, and checks its posterior."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
from rows import Peer, Row
from timing import Bench, Run, require

WM = "data/lgcp/wm"
WM_INPUTS = [f"{WM}/{name}" for name in ("foci.txt", "mask.nii.gz", "Z.txt", "paper.txt")]
WM_OPTIONS = "{} --space cells --mask {} --studies {} --publications {} --spatial 1,2,3 --global 4".format(*WM_INPUTS)
# What stands for it in a small run: a plane, with these true values.
PLANE, PLANE_TRUTH = "--window 0,24,0,24 --cell-size 1", {"beta.verbal": -4, "beta.age": -0.2, "sigma.verbal": 1}


def simulate(bench: Bench, studies: int) -> str:
    """The options of a fit to studies like those of wm, each with an age of its own."""
    random = np.random.default_rng(0)
    rows = (f"{i},{i // 2},{i % 2},{1 - i % 2},{random.normal():.6f},{random.normal():.6f}" for i in range(studies))
    Path("studies.csv").write_text("\n".join(["study,publication,verbal,nonverbal,age,size", *rows]))
    space, truth = bench.pick(
        (f"--mask {WM}/mask.nii.gz", "beta=-12.8,sigma=1.3,rho=0.6"), (PLANE, "beta=-4,sigma=1,phi=3")
    )
    model = f"{space} --studies studies.csv --spatial verbal,nonverbal,age --global size"
    bench.sheaf(f"simulate-points {model} --fix {truth},beta.age=-0.2,beta.size=0,sigma.age=0.2 -o many.h5 --export .")
    return f"many_points.csv {model}"


def steps(bench: Bench) -> Iterator[Row]:
    studies, torus = bench.pick((10000, "144,192,144"), (40, "64,64"))
    many = simulate(bench, studies)
    wm = bench.pick(WM_OPTIONS, many)
    for name, options, numpyro, floor in (
        ("wm", wm, 0.605, 0.066),
        (f"wm, --torus {torus}", f"{wm} --torus {torus}", 1.33, 0),
    ):
        peers = [Peer("the original, on 144 x 192 x 144", 4.13), Peer("NumPyro", numpyro)]
        for row in bench.rows_of("lgcp_step", *options.split()):
            yield replace(row, workload=name, peers=peers, floor=floor)
    for row in bench.rows_of("lgcp_step", *many.split()):
        yield replace(row, workload=f"{studies} simulated studies")


def table(name: str) -> dict[str, dict[str, str]]:
    with open(name) as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def check_wm(rows: dict[str, dict[str, str]]) -> None:
    for name, known in table(f"{WM}/expected_scalars.csv").items():
        row = rows[name.replace("_", ".").replace("mean.Lambda.type", "expected_points.")]
        require(abs(float(row["mean"]) - float(known["mean"])) <= 0.2 * float(known["sd"]), f"{row['name']} is wrong")


def check_plane(rows: dict[str, dict[str, str]]) -> None:
    for name, truth in PLANE_TRUTH.items():
        require(abs(float(rows[name]["mean"]) - truth) <= 4 * float(rows[name]["sd"]), f"{name} is wrong")


def fit(bench: Bench) -> Iterator[Row]:
    def check(run: Run) -> str:
        rows = table("out/fit_summary.csv")
        bench.pick(check_wm, check_plane)(rows)
        ess = min(float(row[kind]) for row in rows.values() for kind in ("ess_bulk", "ess_tail"))
        r_hat = max(float(row["r_hat"]) for row in rows.values())
        with h5py.File("out/fit.h5") as file:
            warmup, kept = (file[f"{group}sample_stats/n_steps"][()].sum() for group in ("warmup_", ""))
        return (
            f"{1e3 * run.seconds / (warmup + kept):.3f} ms a step; worst R-hat {r_hat:.4f}; worst ESS {ess:.0f}, "
            f"which is {ess / run.seconds:.1f} a second and {1e3 * ess / kept:.1f} in 1000 steps of the draws"
        )

    options = f"{simulate(bench, 40)} --warmup 100 --draws 100" if bench.small else WM_OPTIONS
    inputs = bench.pick(WM_INPUTS, ["many_points.csv", "studies.csv"])
    yield bench.job("wm, four chains", f"lgcp {options} -o out/fit.h5 --export out", inputs, check)
