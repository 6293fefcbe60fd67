"""Job files."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import workloads
from faults import suspend
from launcher import finish, ranks_of, read, refusal, result, run, same_bits, send, start
from scans import counts, write_scan

CHAIN = """\
defaults:
  window: hann
jobs:
  - name: clean
    command: recon
    files: raw/*.h5
    inputs: $file
    center: 19.5
    output: volumes/$stem.h5
  - command: project
    each: clean
    inputs: $clean
    sweep:
      views: [5, 7]
    output: views/${stem}_$views.h5
"""
VIEWS = [f"views/{name}_{views}.h5" for name in "abc" for views in (5, 7)]


@pytest.fixture(autouse=True)
def scans(in_own_folder):
    Path("raw").mkdir()
    for rows, name in enumerate("abc", 2):
        write_scan(f"raw/{name}.h5", counts(rows=rows))


def write(text, name="job.yaml"):
    Path(name).write_text(text, newline="")


def states(name="job_summary.json"):
    return {job["output"]: job["state"] for job in json.loads(Path(name).read_text())["jobs"]}


def dates():
    return {name: name.stat().st_mtime_ns for name in Path().glob("v*/*")}


@pytest.mark.parametrize("ranks, options", [(0, ""), (3, ""), (4, "--ranks-per-job 2")])
def test_a_chain_gives_what_its_commands_do(ranks, options):
    write(CHAIN)
    assert "9 jobs: 9 done" in run(f"run job.yaml {options}", ranks).stdout
    assert same_bits(read("volumes/b.h5"), result("recon raw/b.h5 --window hann --center 19.5"))
    assert same_bits(read("views/b_7.h5"), result("project volumes/b.h5 --views 7"))
    assert list(states())[3:] == VIEWS
    before = dates()
    assert "9 done (9 before)" in run("run job.yaml", 2).stdout
    assert dates() == before


def test_a_dry_run_lists_the_jobs_and_writes_nothing():
    write(CHAIN)
    lines = run("run job.yaml --dry-run", 2).stdout.splitlines()
    assert lines[1].split()[:3] == ["4", "recon", "new"] and lines[1].endswith("KiB  volumes/a.h5")
    assert lines[4].split() == ["10", "project", "waiting", "?", "views/a_5.h5"] and "9 jobs" in lines[-1]
    assert sorted(os.listdir()) == ["job.yaml", "raw"]
    Path("raw/b.h5").write_text("not a scan")
    assert "line 4: volumes/b.h5 cannot be made: raw/b.h5" in refusal("run job.yaml --dry-run")


def test_a_dry_run_names_the_outputs_that_it_would_replace():
    write("command: phantom\nshape: 8,8\nsweep: {seed: [1, 2]}\noutput: $seed.h5\n")
    run("phantom --shape 9,9 -o 1.h5")
    lines = run("run job.yaml --dry-run --overwrite").stdout.splitlines()
    assert " to replace " in lines[1] and " new " in lines[2] and read("1.h5").shape[-1] == 9


def test_a_dry_run_names_the_later_outputs_that_it_may_replace():
    text = "- {command: phantom, shape: [8, 8], output: x.h5}\n"
    text += "- {command: project, inputs: x.h5, views: 4, output: y.h5}\n"
    write(text)
    run("run job.yaml")
    write(text.replace("8", "9"))
    lines = run("run job.yaml --dry-run --overwrite").stdout.splitlines()
    assert " to replace " in lines[1] and " may replace " in lines[2]


def test_a_failed_job_is_recorded_and_the_rest_go_on():
    write(CHAIN)
    Path("raw/b.h5").write_text("not a scan")
    printed = run("run job.yaml", 2, status=3)
    assert printed.stderr.index("job.yaml, line 4: volumes/b.h5 is failed") < printed.stderr.index("wrote")
    assert "6 done, 1 failed, 2 blocked" in printed.stdout
    summary = json.loads(Path("job_summary.json").read_text())
    assert "raw/b.h5" in summary["jobs"][1]["message"] and "needs volumes/b.h5" in summary["jobs"][5]["message"]
    write_scan("raw/b.h5", counts())
    assert "9 done (6 before)" in run("run job.yaml").stdout


def test_changed_settings_replace_results_only_when_asked():
    write(CHAIN)
    run("run job.yaml")
    before = dates()
    write(CHAIN.replace("hann", "ramp"))
    assert "--overwrite" in refusal("run job.yaml") and dates() == before
    run("run job.yaml --overwrite")
    assert same_bits(read("views/a_5.h5"), result("project volumes/a.h5 --views 5"))
    assert same_bits(read("volumes/a.h5"), result("recon raw/a.h5 --center 19.5"))


@pytest.mark.parametrize("name", workloads.JOBS)
def test_stored_settings_repeat_a_run_from_any_folder(name, every_input):
    os.mkdir("a $b {c}")
    for path in Path().glob("*.*"):
        path.rename("a $b {c}" / path)
    os.chdir("a $b {c}")
    run(workloads.command(name))
    first = workloads.results()
    with h5py.File(workloads.record_of(name)) as file:
        write(file.attrs["settings"], "../job.yaml")
    shutil.rmtree("out")
    run("run job.yaml", cwd="..")
    workloads.assert_same(workloads.results(), first)


def test_an_output_is_a_job_file_and_flags_stand_above_it():
    first = result("recon raw/a.h5 --window hann")
    run("run result.h5 -o again.h5 --summary s.json", 2)
    assert same_bits(read("again.h5"), first) and states("s.json") == {"again.h5": "done"}


@pytest.mark.parametrize(
    "table",
    [
        "scan,Axis place\na,19.5\nb,\n",
        "\ufeffMy scans;;\r\n\r\nNote;SCAN;axis_place\r\nfirst, good;a;19,5\r\n;b;NA\r\n;;\r\n",
        '"scan"\t"axis place"\n"a"\t1.95e1\n"b"\n',
    ],
)
def test_a_job_for_each_row_of_a_table(table):
    write(table, "scans.csv")
    write("command: recon\ntable: scans.csv\ninputs: raw/$scan.h5\ncenter: ${axis place}\noutput: $scan.h5\n")
    run("run job.yaml")
    assert read("a.h5", "center") == 19.5 and list(states()) == ["a.h5", "b.h5"]
    assert same_bits(read("b.h5"), result("recon raw/b.h5"))


@pytest.mark.parametrize(
    "text",
    [
        "command: phantom\nshape: 4,8,8\nviews: 5\ngeometry: parallel\nquiet: true\noutput: a.h5\n",
        "\ufeff# My job\r\n---\r\nCommand: Phantom\r\n\r\nSHAPE: [4, 8, 8]\r\nViews: 5\r\nquiet: yes\r\no: a.h5",
        '{"command": "phantom", "--shape": "4x8x8", "views": 5, "time limit": 99, "seed": null, "output": "a.h5"}',
        "- command: phantom\n  shape:\n  - 4\n  - 8.0\n  - 8\n  views: 5\n  time_limit: 1:00\n"
        "  output: '$NAME.h5'\n...\n",
        "jobs:\n- <<: [&a {command: phantom, shape: [1]}, *a]\n  shape: 4, 8, 8\n  views: 5\n  output: ~/a.h5",
        "defaults: {command: phantom, views: 9}\njobs:\n- {shape: 4x8x8, output: a.h5, views: 5}",
    ],
)
def test_job_files_as_they_are_typed(text):
    write(text)
    run("run job.yaml", environment={"NAME": "a", "HOME": os.getcwd()})
    assert same_bits(read("a.h5"), result("phantom --shape 4,8,8 --views 5"))


def test_a_sweep_of_lists_and_of_parts_of_a_value(every_input):
    write(
        "command: destripe\ninputs: stack.tif\nstripe: ['dirac:$level', 'gabor:1,1,9,0']\n"
        "output: $level-$iterations.h5\nsweep: {level: [0.5, 2], iterations: [2, 3]}\n"
    )
    run("run job.yaml")
    assert list(states()) == ["0.5-2.h5", "0.5-3.h5", "2-2.h5", "2-3.h5"]
    assert same_bits(
        read("2-3.h5"), result("destripe stack.tif --stripe dirac:2 --stripe gabor:1,1,9,0 --iterations 3")
    )


def test_a_step_takes_all_outputs_of_another_or_its_exports(every_input):
    write("""\
- {name: moved, command: warp, files: [sec*, th*], inputs: $file, like: fixed.nii.gz, output: moved/$stem.nii.gz}
- {name: cohort, command: register, inputs: [fixed.nii.gz, $moved], iterations: 2, export: files, output: cohort.h5}
- {command: register, after: cohort, inputs: [fixed.nii.gz, files/*_warped.nii.gz], iterations: 0, output: again.h5}
- {command: warp, inputs: third.nii.gz, transform: $cohort:/pairs/third, output: third.h5}
- {command: destripe, inputs: ./moved/../third.h5, stripe: "dirac:1", output: last.h5}
""")
    run("run job.yaml", 3)
    assert read("again.h5", "summary/pair").tolist() == [b"second_warped", b"third_warped"]
    assert np.allclose(read("third.h5"), read("cohort.h5", "pairs/third/warped"), atol=0.01)
    assert "6 done (6 before)" in run("run job.yaml").stdout


def test_a_pattern_never_matches_the_batchs_own_files():
    write("command: recon\nfiles: raw/*\ninputs: $file\noutput: raw/a_$stem.tif\n")
    run("run job.yaml")
    assert "3 done (3 before)" in run("run job.yaml").stdout


def test_names_stay_text():
    names = ["-o", "$HOME `x` [1]", 'a: "b"\nc', "\u00e9"]
    for name in names:
        shutil.copy("raw/a.h5", f"{name}.scan")
    shutil.copy("raw/a.h5", b"\xff.scan")
    write("command: recon\nfiles: '*.scan'\ninputs: $file\noutput: $stem.h5\n")
    run("run job.yaml", status=3, errors="replace")
    assert states() == {f"{name}.h5": "done" for name in names} | {"?.h5": "failed"}


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("center", "centre", 'line 8: recon has no option "centre"; did you mean center?'),
        ("19.5", "19,5", 'line 8: --center is "19,5"'),
        ("19.5", "[19, 20]", "line 8: center takes one value; under sweep"),
        ("19.5", "19.5\n    center: 3", "line 9: center is on line 8 already"),
        ("[5, 7]", "[5, many]", 'line 14: --views is "many"'),
        ("center: 19.5", "rows: [~, 2]", "line 8: a list has an empty place"),
        ("[5, 7]", "5", "line 14: a sweep has"),
        ("views: [", "veiws: [", 'line 14: "veiws" is swept'),
        ("window", "windows", 'line 2: "windows" is among the defaults'),
        ("defaults", "default", 'line 1: "default" cannot stand beside jobs'),
        ("project", "projetc", 'line 10: there is no command "projetc"'),
        ("project", "run", "line 10: run cannot be a job"),
        ("    command: recon\n", "", "line 4: a job needs a command"),
        ("    inputs: $file\n", "", "line 4: the job has 0 inputs"),
        ("    output: volumes/$stem.h5\n", "", "line 4: the job needs an output"),
        ("${stem}_", "$stem_", "line 15: $stem_ is not a variable here"),
        ("${stem}_$views", "$stem", "line 10: views/a.h5 is the output of a job of line 10 already"),
        ("volumes/$stem.h5", "raw/$stem.h5", "raw/*.h5 matches only what the jobs write"),
        ("views/${stem}_$views.h5", "./$clean", "line 10: ./volumes/a.h5 is the output of a job of line 4"),
        (CHAIN, "- {command: project, inputs: raw/a.h5, o: b}\n- {command: phantom, o: raw/a.h5}", "input on line 1"),
        ("each: clean", "each: later", 'line 11: no step above this one is named "later"'),
        ("each: clean", "files: raw/a.h5", "line 10: the job has 3 inputs"),
        ("raw/*.h5", "raws/*.h5", "line 6: no file matches"),
        ("raw/*.h5", "*.h5", "line 6 is not YAML"),
        ("inputs: $file", "inputs: {file}", "line 7: a text or a list of texts is wanted; a variable is written $NAME"),
        ("center: 19.5", "angles: gone.txt", "line 8: there is no gone.txt"),
        ("center: 19.5", "dry-run: true", "line 8: --dry-run is a flag"),
        ("center: 19.5", "table: gone.csv", "line 8: gone.csv: cannot open"),
        ("    center", "\tcenter", "line 8 is not YAML"),
        ("defaults:", "My batch\ndefaults:", "line 2 is not YAML"),
        ("jobs:", "ranks-per-job: 2\njobs:", "does not divide 1 rank"),
        ("jobs:", "---\njobs:", "line 3: a second document"),
        ("views/${stem}_$views.h5", "$views/$stem.h5\n    export: pictures", "could export files of one name"),
        ("center: 19.5", "pitch: 3\n    geometry: fan", "line 4: volumes/a.h5 cannot be made"),
        (CHAIN, "", "job.yaml is empty"),
        (CHAIN, "command=recon", "KEY: VALUE"),
    ],
    ids=lambda value: value[:16],
)
def test_faults_are_named_with_their_line_before_any_work(old, new, words):
    write(CHAIN.replace(old, new, 1))
    assert words in refusal("run job.yaml")


def test_the_summary_replaces_no_other_file():
    write(CHAIN)
    assert "is no summary" in refusal("run job.yaml --summary raw/a.h5")
    assert "part of a job's output" in refusal("run job.yaml --summary volumes/a.h5")


def start_many(ranks, options=""):
    """A launch that has written its first results, and is suspended."""
    write(f"command: phantom\nshape: 200,32,32\nsweep: {{seed: {list(range(60))}}}\noutput: many/$seed.h5\n")
    launcher = start(f"run job.yaml {options}", ranks)
    while len(list(Path().glob("many/*.h5"))) < ranks:
        assert launcher.poll() is None, launcher.communicate()
        time.sleep(0.001)
    pids = ranks_of(launcher)
    suspend(pids)
    return launcher, pids


def test_a_signal_to_one_rank_stops_the_batch_and_a_second_launch_is_locked_out():
    launcher, pids = start_many(3)
    assert "being written by another run" in refusal("run job.yaml")
    send(pids[2:], signal.SIGUSR1)
    send(pids, signal.SIGCONT)
    assert "the same command does the rest" in finish(launcher, status=75).stderr
    assert "pending" in states().values() and not {"running", "failed"} & set(states().values())
    assert "60 jobs: 60 done" in run("run job.yaml", 2).stdout


def test_the_time_limit_is_the_whole_launchs():
    write(CHAIN)
    run("run job.yaml --time-limit 0.001s", 2, status=75)
    assert set(states().values()) == {"pending"}


def test_a_team_that_hangs_loses_only_its_job():
    launcher, pids = start_many(3, "--patience 4")
    send(pids[:2], signal.SIGCONT)
    log = finish(launcher, status=1).stderr
    assert log.count("sheaf: error: rank 2 has not answered") == log.count("sheaf: error") == 1
    assert sorted(states().values()) == ["done"] * 59 + ["failed"]
    assert "60 jobs: 60 done" in run("run job.yaml").stdout


def test_teams_share_the_cores():
    write(CHAIN)
    threads = max(len(os.sched_getaffinity(0)) // 2, 1)
    log = run("run job.yaml --dry-run", 2).stderr
    assert "9 jobs, for 2 teams of 1" in log and ("OMP_NUM_THREADS" in os.environ or f"with {threads} thread" in log)
    write("command: recon\ninputs: raw/a.h5\noutput: a.h5\n")
    assert "1 job, for 1 team of 2" in run("run job.yaml", 2).stderr


def test_data_with_the_name_of_an_output_is_never_replaced(every_input):
    shutil.copy("stack.tif", "stack_2.tif")
    write("{command: destripe, files: 'stack*.tif', inputs: $file, output: '${stem}_2.tif'}")
    assert "stack_2.tif matches stack*.tif and was not written by sheaf" in refusal("run job.yaml --overwrite")


def test_a_decimal_comma_never_parts_two_numbers():
    write("scan;x;y\na;1,5;2\n", "scans.csv")
    job = "command: recon\ntable: scans.csv\ninputs: raw/$scan.h5\noutput: $scan.h5\n"
    write(f"{job}pixel-size: $x")
    assert "may be one number or two" in refusal("run job.yaml")
    write(f"{job}offset: $x,$y")
    run("run job.yaml")
    assert same_bits(read("a.h5"), result("recon raw/a.h5 --offset 1.5,2"))


def test_a_table_of_one_column_whose_cells_have_its_name():
    write("scan\nscan 1\n2\n", "scans.csv")
    write("{command: phantom, table: scans.csv, shape: 4x4, output: $scan.h5}")
    run("run job.yaml")
    assert list(states()) == ["scan 1.h5", "2.h5"]


def test_a_column_cannot_hide_another_variable():
    write("file\nraw/c.h5\n", "scans.csv")
    write("{command: recon, files: raw/a*, table: scans.csv, inputs: $file, output: $stem.h5}")
    assert "$file is a column of scans.csv, and also" in refusal("run job.yaml")


def test_a_pattern_matches_the_outputs_that_it_waits_for(every_input):
    write("""\
- {name: new, command: warp, inputs: third.nii.gz, like: fixed.nii.gz, output: secret.nii.gz}
- {command: register, after: new, inputs: [fixed.nii.gz, sec*.gz], iterations: 0, output: cohort.h5}
""")
    run("run job.yaml")
    assert read("cohort.h5", "summary/pair").tolist() == [b"second", b"secret"]
    assert "2 done (2 before)" in run("run job.yaml").stdout


def test_a_repeat_under_another_name_leaves_the_first_exports():
    run("recon raw/a.h5 -o first.tif --export pictures")
    run("run first.tif -o second.h5")
    assert os.listdir("pictures") == ["first_slice.png"] and Path("second.h5").exists()


def test_warnings_outlast_a_second_launch(every_input):
    write("{command: lgcp, inputs: points.csv, window: [0, 12, 0, 8], cell-size: 1, warmup: 20, draws: 10, o: a.h5}")
    summaries = []
    for _ in range(2):
        run("run job.yaml")
        summaries.append(json.loads(Path("job_summary.json").read_text())["jobs"])
    assert summaries[0] == summaries[1] and summaries[0][0]["warnings"]
