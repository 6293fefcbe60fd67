"""What the program says about itself and its work."""

import os
import re

import pytest
from launcher import ROOT, run


def test_the_reference_page_is_current():
    assert (ROOT / "docs" / "commands.md").read_text() == run("--reference").stdout


def test_help_is_printed_once():
    assert run("recon --help", ranks=2).stdout.count("--window ramp|") == 1


def test_a_dry_run_prints_the_plan_and_writes_nothing():
    plan = run("phantom --shape 130,64,64 -o out.h5 --export pictures --dry-run").stdout
    assert "130 slices in 3 units" in plan
    assert re.search(r"out.h5, 2\.\d+ MiB, would be written", plan)
    assert os.listdir() == []


@pytest.mark.parametrize("output", ["out.h5", "out.tif", "out/"])
def test_a_dry_run_says_what_it_would_replace(output):
    line = f"phantom --shape 3,8,8 -o {output} --overwrite"
    assert "would be written" in run(f"{line} --dry-run").stdout
    run(line)
    assert "would be replaced" in run(f"{line} --dry-run").stdout


def test_a_dry_run_says_that_exports_may_be_replaced():
    run("phantom --shape 3,8,8 -o first.h5 --export pictures")
    assert "export: pictures has files" in run("phantom --shape 3,8,8 -o out.h5 --export pictures --dry-run").stdout


def test_the_closing_line_divides_the_time():
    log = run("phantom --shape 3,8,8 -o out.h5").stderr
    assert re.search(r"reading took .* computing .* reducing .* writing ", log.splitlines()[-1])


def test_quiet_is_silent():
    process = run("phantom --shape 3,8,8 -o out.h5 --quiet", ranks=2)
    assert process.stdout + process.stderr == ""
