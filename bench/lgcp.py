"""Times lgcp on the working-memory data of docs/data.md, and checks its posterior.

python3 bench/lgcp.py [--program build/sheaf] [--data $SHEAF_DATA] [steps|fit]...
"""

import argparse
import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

STUDIES = 10000


def sheaf(program: str, line: str) -> tuple[float, str]:
    """Wall seconds, and the log."""
    start = time.perf_counter()
    run = subprocess.run([program, *line.split(), "--overwrite"], capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return time.perf_counter() - start, run.stderr


def wm_options(wm: Path) -> str:
    return (
        f"{wm}/foci.txt --space cells --mask {wm}/mask.nii.gz --studies {wm}/Z.txt --publications {wm}/paper.txt "
        "--spatial 1,2,3 --global 4"
    )


def simulate(program: str, wm: Path) -> str:
    """The options of a fit to many studies like those of wm, each with an age of its own."""
    random = np.random.default_rng(0)
    rows = (f"{i},{i // 2},{i % 2},{1 - i % 2},{random.normal():.6f},{random.normal():.6f}" for i in range(STUDIES))
    Path("studies.csv").write_text("\n".join(["study,publication,verbal,nonverbal,age,size", *rows]))
    model = f"--mask {wm}/mask.nii.gz --studies studies.csv --spatial verbal,nonverbal,age --global size"
    truth = "beta=-12.8,beta.age=-0.2,beta.size=0,sigma=1.3,sigma.age=0.2,rho=0.6"
    sheaf(program, f"simulate-points {model} --fix {truth} -o many.h5 --export .")
    return f"many_points.csv {model}"


def count_steps(name: str) -> int:
    with h5py.File(name) as file:
        return int(file["sample_stats/n_steps"][()].sum() + file["warmup_sample_stats/n_steps"][()].sum())


def step_milliseconds(program: str, options: str) -> float:
    """All of an iteration counts. The difference of two runs leaves the start-up out."""
    measured = []
    for draws in 2, 200:
        log = sheaf(program, f"lgcp {options} --chains 1 --warmup 40 --draws {draws} -o steps.h5")[1]
        measured.append((float(re.findall(r"computing ([\d.]+) s", log)[0]), count_steps("steps.h5")))
    return 1e3 * (measured[1][0] - measured[0][0]) / (measured[1][1] - measured[0][1])


def time_steps(program: str, wm: Path) -> None:
    print("ms a step; recorded on an H200, the original takes 4.13, and NumPyro 0.605 and 1.33")
    for name, options in {
        "wm": wm_options(wm),
        "wm on 144 x 192 x 144": f"{wm_options(wm)} --torus 144,192,144",
        f"{STUDIES} studies": simulate(program, wm),
    }.items():
        print(f"{name}: {step_milliseconds(program, options):.3f}", flush=True)


def time_fit(program: str, wm: Path) -> None:
    seconds, log = sheaf(program, f"lgcp {wm_options(wm)} -o fit.h5 --export .")
    with open("fit_summary.csv") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    with open(wm / "expected_scalars.csv") as file:
        for known in csv.DictReader(file):
            row = rows[known["name"].replace("_", ".").replace("mean.Lambda.type", "expected_points.")]
            if abs(float(row["mean"]) - float(known["mean"])) > 0.2 * float(known["sd"]):
                sys.exit(f"{row['name']} is wrong")
    ess = min(float(row[kind]) for row in rows.values() for kind in ("ess_bulk", "ess_tail"))
    print(*re.findall(r"chains: .*", log), sep="\n")
    r_hat = max(float(row["r_hat"]) for row in rows.values())
    print(
        f"{seconds:.1f} s and {count_steps('fit.h5')} steps; worst R-hat {r_hat:.4f}, "
        f"worst ESS {ess:.0f}, or {ess / seconds:.1f} a second"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/sheaf")
    parser.add_argument("--data", default=os.environ.get("SHEAF_DATA"), required="SHEAF_DATA" not in os.environ)
    parser.add_argument("parts", nargs="*", default=["steps", "fit"])
    arguments = parser.parse_args()
    program, wm = os.path.abspath(arguments.program), Path(arguments.data).resolve() / "lgcp" / "wm"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in arguments.parts:
            {"steps": time_steps, "fit": time_fit}[part](program, wm)


if __name__ == "__main__":
    main()
