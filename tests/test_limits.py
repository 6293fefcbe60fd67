"""Input of absurd size is refused in little memory, and the names in users' files stay names."""

import csv
import gzip
import itertools
import os
import re
import resource
import struct
from pathlib import Path
from xml.etree import ElementTree

import foci
import pytest
import readers
from launcher import refusal, run, start

MIB = 1 << 20


@pytest.fixture(autouse=True)
def samples(in_own_folder):
    readers.write_samples()


@pytest.fixture(scope="session")
def library_bytes(tmp_path_factory):
    """The data that the program has before it reads anything. With CUDA, that differs much between machines."""
    pipe = tmp_path_factory.mktemp("waiting") / "points.csv"
    os.mkfifo(pipe)
    process = start(f"lgcp {pipe} --window 0,1,0,1 --cell-size 1 --device cpu -o {pipe}.h5")
    with open(pipe, "w"):
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    process.communicate()
    return 1024 * int(re.search(r"VmData:\s*(\d+)", status)[1])


@pytest.fixture
def refused(sanitized, library_bytes):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if not sanitized:  # whose shadow memory counts as data
            resource.setrlimit(resource.RLIMIT_DATA, (library_bytes + 15 * 10**8,) * 2)

    def message(line):
        found = refusal(f"{line} --device cpu", preexec_fn=cap)
        assert "out of memory" not in found
        return found

    return message


@pytest.fixture
def capped(sanitized):
    if sanitized:
        pytest.skip("the cap on memory cannot hold under the sanitizers, which take minutes over so much text")


@pytest.mark.parametrize("name", readers.READERS)
def test_the_samples_are_sound(name):
    assert run(f"{readers.command(name)} --dry-run").stdout


@pytest.mark.parametrize("name", readers.TEXTS)
@pytest.mark.parametrize("filling", [b"1", b"1,"])
def test_an_endless_line(name, filling, refused, capped):
    """Of 8 GiB, gzipped."""
    Path(name).write_bytes(gzip.compress(filling * (8 * MIB // len(filling))) * 1024)
    assert name in refused(readers.command(name))


@pytest.mark.parametrize("name", readers.READERS)
def test_a_file_with_no_end(name, refused):
    os.remove(name)
    os.symlink("/dev/zero", name)
    assert name in refused(readers.command(name))


@pytest.mark.parametrize("name", [name for name in readers.TEXTS if name.endswith(".csv")])
def test_a_row_of_endless_cells_in_a_file_of_allowed_size(name, refused, capped):
    Path(name).write_bytes(gzip.compress(b"1," * (4 * MIB)) * 60)
    assert name in refused(readers.command(name))


@pytest.mark.parametrize(
    "name, start, filling",
    [
        ("points.csv", b"x,y\n", b"1\n"),
        ("pairs.csv", b"fixed\n", b"1," * 999 + b"\n"),
        ("nimads.json", b'{"a": [', b"{},"),
    ],
    ids=["rows", "cells", "values"],
)
def test_too_many_small_things(name, start, filling, refused, capped):
    Path(name).write_bytes(gzip.compress(start) + gzip.compress(filling * (8 * MIB // len(filling))) * 60)
    assert f"{name} is too large" in refused(readers.command(name))


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("hive.Edges.csv", "3 3", "2000000000 3"),
        ("hive.Edges.csv", "3 3", "3 2000000000"),
        ("hive.Edges.csv", "2 0 2", "2 500000000 2"),
        ("matrix.mtx", "3 3 2", "500000000 500000000 2"),
        ("matrix.mtx", "3 3 2", "3 3 99999999999999999999"),
        ("cells.csv", "5,6,1", "5,6,1\n4000001,4000002,1"),
        ("vsnr.txt", "12", "1e18"),
        ("nimare.json", '"MNI"', "[" * 100000),
        ("nimads.json", '"s"', '{"a":' * 100000),
    ],
    ids=lambda value: value[:20],
)
def test_text_that_claims_too_much(name, old, new, refused):
    Path(name).write_text(Path(name).read_text().replace(old, new, 1))
    assert name in refused(readers.command(name))


@pytest.mark.parametrize(
    "name, offset, claim",
    [
        ("image.nii", 42, struct.pack("3h", 32767, 32767, 32767)),
        ("image.nii", 42, struct.pack("3h", 1000, 1000, 1000)),
        ("graph.bin", 0, struct.pack("Q", 1 << 28)),
        ("graph.bin", 8, struct.pack("3Q", 1 << 62, 1 << 63, 4)),
        ("affine.mat", 4, struct.pack("i", 2**31 - 1)),
        ("affine.mat", 16, struct.pack("i", 2**31 - 1)),
        ("image.tif", 4, struct.pack("I", 2**31 - 1)),
    ],
    ids=lambda value: value.hex() if isinstance(value, bytes) else value,
)
def test_a_header_that_claims_too_much(name, offset, claim, refused):
    with open(name, "r+b") as file:
        file.seek(offset)
        file.write(claim)
    assert name in refused(readers.command(name))


@pytest.mark.parametrize("command", ["recon", "backproject", "project --views 4", "destripe"])
@pytest.mark.parametrize("shape", [(1 << 40, 4, 4), (4, 1 << 40, 4), (1 << 21,) * 3])
def test_a_dataset_of_absurd_shape(command, shape, refused):
    readers.write_hollow("huge.h5", data=shape)
    assert "huge.h5" in refused(f"{command} huge.h5 -o out.h5")


def bomb(merge):
    rows = [f"a{n}: &a{n} {merge.replace('LIST', ', '.join([f'*a{n - 1}'] * 10))}" for n in range(1, 13)]
    return "\n".join(["a0: &a0 {x: 1}", *rows])


@pytest.mark.parametrize(
    "text, words",
    [
        ("[" * MIB, "16"),
        ("- " * MIB, "16"),
        (bomb("[LIST]"), "alias"),
        (bomb("{<<: [LIST]}"), "alias"),
        ("&a [*a]", "line 1"),
        ("".join(f"- &a{n} 1\n" for n in range(200000)), "anchors"),
        (
            "command: phantom\nshape: $a,$b,$c\noutput: $a.$b.$c.h5\n"
            f"sweep: {{a: &v {list(range(1, 9999))}, b: *v, c: *v}}",
            "100000 jobs",
        ),
    ],
    ids=["brackets", "dashes", "aliases", "merges", "a loop", "anchors", "a sweep"],
)
def test_yaml_that_is_deep_or_grows(text, words, refused):
    Path("job.yaml").write_text(text)
    assert words in refused("run job.yaml")


@pytest.mark.parametrize("name", ["../../escaped", "{}/escaped", "..", "a/../../../escaped", "..\\escaped"])
@pytest.mark.parametrize("table", ["pairs.csv", "patterns.csv", "studies.csv"])
def test_a_name_cannot_escape_the_export_folder(table, name, tmp_path):
    name, line = name.format(tmp_path), readers.command(table)
    old = {"pairs.csv": '"a, b"', "patterns.csv": "one", "studies.csv": "x\n"}[table]
    Path(table).write_text(Path(table).read_text().replace(old, name + "\n" * old.endswith("\n")))
    if table == "studies.csv":
        line = f"lgcp points.csv --studies {table} {foci.PLANE} --spatial task {foci.QUICK} -o out.h5"
    os.makedirs("a/b/files")
    before = set(Path().rglob("*"))
    process = start(f"{line} --export a/b/files")
    log = process.communicate()[1]
    assert process.returncode == 0 or (process.returncode == 2 and table in log), log
    assert {path for path in set(Path().rglob("*")) - before if path.parent != Path("a/b/files")} <= {Path("out.h5")}


def test_names_stay_text_in_tables_and_drawings():
    names = ['=HYPERLINK("x")', "</text><script>&", "@SUM(1)", "-1+2"]
    with open("edges.csv", "w") as edges, open("pattern.csv", "w") as pattern:
        for file in edges, pattern:
            csv.writer(file).writerows([["source", "target"], *itertools.pairwise(names)])
    run(f"{readers.command('edges.csv')} --export files")
    cells = {cell for table in Path("files").glob("*.csv") for row in csv.reader(table.open()) for cell in row}
    assert not any(cell.startswith(("=", "@", "-1+")) for cell in cells)
    assert all(any(name in cell for cell in cells) for name in names)
    drawing = ElementTree.parse(next(Path("files").glob("*.svg")))
    assert "</text><script>&" in "".join(drawing.getroot().itertext())
    assert not any(element.tag.endswith("script") for element in drawing.iter())
