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
from pathlib import Path

import h5py
import numpy as np
from timing import timed

STUDIES = 10000


def sheaf(program: str, line: str) -> tuple[float, str]:
    """Wall seconds, and the log."""
    seconds, _, log = timed(program, *line.split(), "--overwrite")
    return seconds, log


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


def time_steps(program: str, wm: Path) -> None:
    print("Recorded on an H200, a step takes the original 4.13 ms, and NumPyro 0.605 ms or on the large torus 1.33.")
    for name, options in {
        "wm": wm_options(wm),
        "wm on 144 x 192 x 144": f"{wm_options(wm)} --torus 144,192,144",
        f"{STUDIES} studies": simulate(program, wm),
    }.items():
        timer = Path(program).parent / "bench" / "bench_lgcp_step"
        print(f"{name}: {subprocess.check_output([timer, *options.split()], text=True).splitlines()[-1]}", flush=True)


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
    r_hat = max(float(row["r_hat"]) for row in rows.values())
    with h5py.File("fit.h5") as file:
        warmup, kept = (file[f"{group}sample_stats/n_steps"][()].sum() for group in ("warmup_", ""))
    print(*re.findall(r"chains: .*", log), sep="\n")
    print(f"{seconds:.1f} s, or {1e3 * seconds / (warmup + kept):.3f} ms for each step; worst R-hat {r_hat:.4f}")
    print(f"worst ESS {ess:.0f}: {ess / seconds:.1f} a second, and {1e3 * ess / kept:.1f} in 1000 steps of the draws")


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
