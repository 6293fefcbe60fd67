"""The files that match reads and writes."""

import csv
import gzip
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from graphs import FILES, SMALL, SMALL_PATTERN, found, match, random_graph, search, write_binary, write_hive
from launcher import read, refusal, run, same_bits

TABLES = {
    "v.csv": "id,size,kind\na,0,x\nb,1,y\nc,2,x\nd,4,y\n",
    "e.csv": "source,target,weight,note\na,b,1,one\na,c,3,two\nb,c,2,one\nc,d,1,two\n",
    "pv.csv": "id,size\nP,0\nQ,2\nR,3\n",
    "pe.csv": "source,target,weight\nP,Q,3\nQ,R,1\n",
}
NAMED = "pe.csv --pattern-vertices pv.csv --edges e.csv --vertices v.csv --scaling none --top 4"
ENERGIES = [0.5, 1.5, 3.5, 4]
MATRIX = "%%MatrixMarket matrix coordinate real general\n% a remark\n4 4 4\n1 2 1\n1 3 3\n2 3 2\n3 4 1\n"


def write(files):
    for name, text in files.items():
        Path(name).write_text(text, newline="")


def rows_of(name):
    with open(name, newline="") as file:
        return list(csv.reader(file))


def ids_of(result, rank=0):
    return [name.decode() for name in read("out.h5", "graph/ids")[result["matches"][rank]]]


@pytest.fixture(autouse=True)
def small_files(in_own_folder):
    write(TABLES)
    write_hive("g", SMALL)
    write_hive("p", SMALL_PATTERN)


@pytest.mark.parametrize(
    "style",
    [
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: text.replace(",", "  ").replace("\n", "\r"),
        lambda text: "\ufeffMy graph\n\n" + text.replace(",", " , ").replace("\n", "\n\n"),
        lambda text: text.replace("source,target,weight", "# FromNodeId,ToNodeId,WEIGHT").replace("id,", "Label,"),
        lambda text: "".join(f"{row or ''},{line}\n" for row, line in enumerate(text.splitlines())),
        lambda text: "".join(
            ",".join(f'"{cell}"' for cell in line.split(",")[::-1]) + "\n" for line in text.splitlines()
        ),
    ],
)
def test_tables_as_they_are_saved(style):
    write({name: style(text) for name, text in TABLES.items()})
    result = search(NAMED)
    assert result["energy"].tolist() == ENERGIES and ids_of(result) == ["a", "c", "d"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Source,Target,Type\n1,2,Directed\n3,2,Undirected\n", 3),
        ('*Vertices 3\r\n1 "a"\r\n2 "b"\r\n3 "c"\r\n\r\n*edges\r\n1 2\r\n3 2\r\n', 6),
        ("# Undirected graph: x.txt\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n3\t2\n", 1),
        ("% sym unweighted\n% 2 3 3\n1 2\n3 2\n", 1),
    ],
)
def test_a_table_that_is_marked_as_undirected_gets_a_warning(text, line):
    write({"marked.txt": text, "path.csv": "source,target\n1,2\n2,3\n"})
    command = "match path.csv --edges marked.txt -o out.h5 --overwrite"
    assert f"marked.txt, line {line} marks edges as undirected" in run(command).stderr
    assert "warning" not in run(f"{command} --undirected").stderr and found()["energy"][0] == 0


@pytest.mark.parametrize("text", ["% symptom map\n1 2\n2 3\n", "source,target\ndirected,undirected\nundirected,a\n"])
def test_other_words_are_no_mark_of_undirected_edges(text):
    write({"plain.txt": text})
    assert "warning" not in run("match plain.txt --edges plain.txt -o out.h5").stderr


def test_a_sum_below_the_vertices_gets_a_warning():
    write({"v.csv": TABLES["v.csv"] + "Total,7,x\n"})
    assert 'v.csv: "Total" is taken for a vertex' in run(f"match {NAMED} -o out.h5").stderr


@pytest.mark.parametrize(
    ("rows", "doubted"),
    [
        ("# more,edges", "# more"),
        ("#,more", "#"),
        ("#5,6", "#5"),
        ("TOTAL,2", "TOTAL"),
        ("#topic,1", None),
        ("mean,1\n3,mean", None),
        ("#4,#5\n#6,#7", None),
    ],
)
def test_a_comment_or_a_sum_among_the_rows_gets_a_warning(rows, doubted):
    write({"path.csv": "source,target\n1,2\n2,3\n", "more.csv": f"source,target\n1,2\n2,3\n{rows}\n"})
    log = run("match path.csv --edges more.csv -o out.h5").stderr
    assert f'more.csv: "{doubted}" is taken for a vertex' in log if doubted else "warning" not in log


@pytest.mark.parametrize("separator", [",", ";", "\t", "   "])
def test_hive_text_with_other_separators(separator):
    write(
        {
            str(name): "\n" + name.read_text().replace(" ", separator).replace("\n", "\r\n")
            for name in Path().glob("?.*.csv")
        }
    )
    assert search(f"{FILES} --scaling none --top 4")["energy"].tolist() == ENERGIES


@pytest.mark.parametrize(
    "graph",
    [
        "g.bin",
        "g.mtx --vertices g.Vertex.csv",
        "g.mtx --vertices v.csv --vertex-features size",
        "g.mtx --vertices back.csv",
        "e.csv.gz --vertices v.csv --vertex-features size --edge-features weight",
        "bare.txt --vertices g.Vertex.csv",
        "own.h5:/mine",
    ],
)
def test_every_format_gives_the_same(graph):
    write_binary("g.bin", SMALL)
    write_binary("p.bin", SMALL_PATTERN)
    write({"g.mtx": MATRIX, "back.csv": "node,x\n4,4\n3,2\n2,1\n1,0\n", "bare.txt": "0 1 1\n0 2 3\n1 2 2\n2 3 1"})
    Path("e.csv.gz").write_bytes(gzip.compress(Path("e.csv").read_bytes()))
    with h5py.File("own.h5", "w") as file:
        file.create_group("mine").update(
            sources=SMALL.sources,
            targets=SMALL.targets,
            ids=[7, 5, 3, 1],
            vertex_features=SMALL.x[:, 0],
            edge_features=SMALL.y.astype("f4"),
        )
    assert search(f"p.bin --edges {graph} --scaling none --top 4")["energy"].tolist() == ENERGIES


@pytest.mark.parametrize(
    "edges, options",
    [
        ("from,to,source\n1,2,A\n2,3,A\n3,1,B\n3,4,B\n", ""),
        ("# source target\n1 2\n2 3\n3 1\n3 4\n", ""),
        ("source,target\n1,2.0\n2,3.0\n3,1.0\n3,4.0\n", ""),
        ("2 1\n3 2\n1 3\n4 3\n", "--source-column 2 --target-column 1"),
        ("u,v,gaps\n1,2,5\n2,3\n3,1,NA\n3,4,1\n", "--save-graph"),
    ],
)
def test_the_ends_of_edges_are_told_from_other_columns(edges, options):
    write({"e.csv": edges, "pe.csv": "source,target\nP,Q\nQ,R\nR,P\nR,S\n"})
    result = search(f"pe.csv --edges e.csv {options}")
    assert ids_of(result) == ["1", "2", "3", "4"] and result["energy"][0] == 0


def test_a_saved_graph_serves_other_patterns():
    write({"pv.csv": "id,kind\nP,y\nQ,x\nR,y\n", "pe.csv": "source,target\nP,Q\nQ,R\n"})
    first = search(f"{NAMED} --categorical kind --undirected --save-graph")
    Path("out.h5").rename("saved.h5")
    line = "pe.csv --pattern-vertices pv.csv --edges saved.h5 --scaling none --top 4 --categorical kind"
    again = search(line)
    assert all(same_bits(first[key], again[key]) for key in first) and first["energy"][0] == 0
    write(TABLES)
    assert search(line)["energy"][0] == 0.5 and ids_of(found()) == ["a", "c", "d"]


def test_categories_wildcards_and_weights():
    write(
        {"pv.csv": "id,kind,size\nP,x,\nQ,*,2\nR,x,NA\n", "pe.csv": "source,target,note,weight\nP,Q,two,*\nQ,R,two,3\n"}
    )
    result = search(f"{NAMED} --categorical kind,note --weights kind=0.25,Weight=0.5")
    assert ids_of(result) == ["a", "c", "d"] and (result["vertex_energy"][0], result["edge_energy"][0]) == (0.25, 1)
    write({"pv.csv": "id,kind\nP,X\nQ,\nR,\n"})
    assert 'nothing in the graph is "X"' in run(f"match {NAMED} --categorical kind,note -o other.h5").stderr


def test_a_signed_logarithm():
    result = search(f"{NAMED} --signed-log size")
    assert np.isclose(result["energy"][0], np.log(5 / 4) ** 2 / 2)


def test_ids_with_no_table_are_sorted_naturally():
    write({"e.csv": "from,to\nn10,n9\nn9,n100\n", "pe.csv": "from,to\n1,2\n2,3\n"})
    assert ids_of(search("pe.csv --edges e.csv")) == ["n10", "n9", "n100"]
    assert read("out.h5", "graph/ids").tolist() == [b"n9", b"n10", b"n100"]


def test_a_table_of_many_blocks():
    graph = random_graph(500, 60000, features=(0, 1))
    pattern = SMALL_PATTERN._replace(x=np.zeros((3, 0)))
    expected = match(graph, pattern, "--beliefs")
    rows = [
        f'{s},{t},"a, ""b""\r\nc",{y[0]:.17g},5" disc\r\n'
        for s, t, y in zip(graph.sources, graph.targets, graph.y, strict=True)
    ]
    write({"e.csv": "src,dst,note,weight,other\r\n" + "".join(rows)})
    line = "p.Edges.csv --edges e.csv --vertices g.Vertex.csv --edge-features weight --beliefs"
    assert same_bits(search(line, environment={"OMP_NUM_THREADS": "3"})["beliefs"], expected["beliefs"])
    rows[50000] = "1,2,x,nan\r\n"
    write({"e.csv": "src,dst,note,weight,other\r\n" + "".join(rows)})
    assert "e.csv, line 100002" in refusal(f"match {line} -o other.h5")


@pytest.mark.parametrize("threads", ["1", "7"])
def test_the_first_fault_of_a_long_table_is_named(threads):
    rows = [b"%d,%d,%040d" % (row % 500, row % 499, row) for row in range(150000)]
    line = "match p.csv --edges e.csv -o out.h5 --dry-run"
    write({"p.csv": "src,dst,weight\na,b,1\n"})
    for row, cell, words in (
        (140000, b"\xff", "not UTF-8"),
        (110000, b"heavy", "not a number"),
        (40000, b"1,2", "4 cells"),
    ):
        rows[row] = b"1,2," + cell
        Path("e.csv").write_bytes(b"\n".join([b"src,dst,weight", *rows]))
        message = refusal(line, environment={"OMP_NUM_THREADS": threads})
        assert f"e.csv, line {row + 2}" in message and words in message


def test_airports_by_name(graphs):
    write(
        {"pv.csv": "airport,latitude,longitude\nA,35,-107\nB,30,-98\nC,32,-106\n", "pe.csv": "from,to\nA,B\nB,C\nC,A\n"}
    )
    folder = graphs / "us-flights"
    line = f"pe.csv --pattern-vertices pv.csv --vertices {folder}/airports.csv --edges {folder}/flights-airport.csv"
    assert ids_of(search(line)) == ["ABQ", "AUS", "ELP"]
    ids = read("out.h5", "graph/ids").tolist()
    assert len(ids) == 3376 and b"0E0" in ids and b"0E8" in ids


@pytest.mark.parametrize(
    "name, cells", [("herm_full_edgelist", 448), ("aconnectome_white_1986_A", 221), ("aconnectome_white_1986_L4", 215)]
)
def test_connectomes(graphs, name, cells):
    write({"pe.csv": "pre,post,type\nA,B,chemical\nB,C,chemical\nA,C,electrical\n"})
    line = f"pe.csv --edges {graphs}/celegans/{name}.csv"
    assert "--categorical type" in refusal(f"match {line} -o out.h5")
    assert search(f"{line} --categorical type")["energy"][0] == 0 and len(read("out.h5", "graph/ids")) == cells


@pytest.mark.parametrize("options", ["", "--signed-log e1", "--mode hive"])
def test_a_matrix_of_values_from_1e_17_to_1e20(graphs, options):
    write({"pe.csv": "from,to,value\nA,A,1e20\nA,B,-1\n"})
    result = search(f"pe.csv --edges {graphs}/mtx/bips98_606.mtx --beliefs {options}")
    assert (
        result["beliefs"].shape == (7135, 2)
        and np.isfinite(result["beliefs"]).all()
        and np.isfinite(result["energy"]).all()
    )


def test_what_is_printed_and_exported():
    names = {"a": "0E0", "b": "=1+1", "c": "<c&d>", "d": "MARCH1"}
    write(
        {
            name: "".join(
                ",".join(names.get(cell, cell) for cell in line.split(",")) + "\n" for line in text.splitlines()
            )
            for name, text in TABLES.items()
        }
    )
    lines = run(f"match {NAMED} -o out.h5 --export files").stdout.splitlines()
    assert lines[1].split()[2:5] == ["P", "Q", "R"] and lines[5].split() == [
        "4",
        "4",
        "0E0",
        "<c&d>",
        "=1+1",
        "<c&d>->=1+1",
    ]
    matches, edges = rows_of("files/pe_matches.csv"), rows_of("files/pe_matched_edges.csv")
    assert matches[0][5:] == ["P", "Q", "R"] and matches[1] == ["1", "0.5", "0.5", "0", "0", "'0E0", "<c&d>", "'MARCH1"]
    assert edges[-2:] == [["4", "P", "Q", "'0E0", "<c&d>", "1"], ["4", "Q", "R", "<c&d>", "'=1+1", "missing"]]
    assert "<c&d> (Q)" in "".join(ElementTree.parse("files/pe_best.svg").getroot().itertext())


def test_a_bad_pattern_fails_alone_and_exports_come_later():
    Path("more").mkdir()
    write({"more/pe.csv": TABLES["pe.csv"], "bad.csv": "source,target,weight\nP,Q,much\n"})
    write({"more/all.csv": "name;edges;vertices\ngood;pe.csv;../pv.csv\n;../bad.csv\n;gone.csv\n"})
    line = "match --patterns more/all.csv --edges e.csv --vertices v.csv --scaling none -o out.h5 --resume"
    log = run(line, ranks=2, status=3).stderr
    assert "bad failed: more/../bad.csv, line 2" in log and "gone failed" in log
    run(f"{line} --export files", status=3)
    assert found(pattern="good")["energy"][0] == 0.5 and rows_of("files/good_matches.csv")[1][5:] == ["a", "c", "d"]
    assert [row[:3] for row in rows_of("files/out_summary.csv")[1:]] == [
        ["good", "10", "0.5"],
        ["bad", "", ""],
        ["gone", "", ""],
    ]


@pytest.mark.parametrize(
    "line, name, old, new, words",
    [
        (NAMED, "e.csv", "b,c", "b,z", 'e.csv, line 4: the target "z" is not among the ids of v.csv'),
        (NAMED, "e.csv", "b,c,2,one", "b,c", "e.csv, line 4 has 2 cells"),
        (NAMED, "e.csv", "b,c,2", "b,c,two", 'e.csv, line 4, column "weight": "two" is not a number'),
        (NAMED, "e.csv", "b,c,2", "b,c,NaN", 'e.csv, line 4, column "weight": "NaN"'),
        (NAMED, "e.csv", "b,c,2", "b,c,1e999", "e.csv, line 4"),
        (NAMED, "e.csv", "b,c,2", "b,c,1e40", 'the column "weight" spans 1e+40'),
        (NAMED, "e.csv", "b,c", "b,", "e.csv, line 4: the target is empty"),
        (NAMED, "e.csv", "source,target", "one,other", "--source-column"),
        (NAMED, "e.csv", "weight,note", "from,to", 'has both "source" and "from"'),
        (NAMED, "e.csv", "b,c", "source,target,weight,note\nb,c", "e.csv, line 4 repeats the header"),
        (NAMED, "e.csv", "source,target,weight,note", "x,y,z,w\nU,V,1,one", "could be the header or an edge"),
        (NAMED, "e.csv", TABLES["e.csv"], "1 2 NA\n2 3\n3 1\n", "e.csv, line 1 holds more than numbers"),
        (NAMED, "e.csv", TABLES["e.csv"], "to_x,from_x,w\n1,2,\n2,3,\n", "has no header"),
        (FILES, "g.Vertex.csv", "4 2\n", "4 3\n", "g.Vertex.csv, line 2 has 2 cells"),
        (FILES, "g.Vertex.csv", "4 2\n0 0", "id x\n4 0", "only some of those are ids"),
        ("g.Edges.csv --edges e.csv", "g.Edges.csv", "4 3\n0 1 1\n0 2 3\n1 2 2\n2 3 1", "5 2\n0 1", "counts 5 rows"),
        (NAMED, "e.csv", "note", "weight", 'two columns named "weight"'),
        (NAMED, "e.csv", "one\na", "x" * (1 << 20), "too long"),
        (NAMED, "v.csv", "c,2", "a,2", 'v.csv, line 4: the id "a" is that of an earlier row'),
        (NAMED, "pe.csv", "Q,R,1", "Q,R,nan", "pe.csv, line 3"),
        (NAMED, "pe.csv", "Q,R,1", "Q,R", "pe.csv, line 3 has 2 cells"),
        (NAMED, "pe.csv", "Q,R,1", "Q,R,1e300", "too far from the graph's values"),
        (
            NAMED,
            "pe.csv",
            "weight",
            "wieght",
            'pe.csv, line 1: the column "wieght" is not among those of e.csv (weight, note)',
        ),
        (NAMED, "pe.csv", "Q,R,1\n", "Q,R,1\n" * 1024, "at most 1024 edges"),
        (NAMED, "pv.csv", "R,3\n", "R,3\nS,1\nT,1\n", "pv.csv, line 6: the pattern has 5 vertices"),
        (FILES, "g.Edges.csv", "4 3\n", "5 3\n", "g.Edges.csv, line 1 counts 5 rows, and the file has 4"),
        (FILES, "g.Edges.csv", "4 3\n", "3 3\n", "g.Edges.csv, line 5 is a row more than the 3"),
        (FILES, "g.Edges.csv", "4 3\n", "4000000000000 3\n", "g.Edges.csv, line 1: a graph has at most"),
        (FILES, "g.Edges.csv", "4 3\n", "4 4\n", "g.Edges.csv, line 2 has 3 cells"),
        (FILES, "g.Edges.csv", "4 3\n", "4 2\n", "g.Edges.csv, line 2 has 3 cells"),
        (FILES, "g.Edges.csv", "2 3 1", "2 4 1", 'line 5: the target "4" is not among the vertices, which are 0 to 3'),
        (FILES, "g.Vertex.csv", "2 2\n", "3 2\n", 'g.Vertex.csv, line 4: the id "3" is out of order'),
        (
            FILES,
            "p.Edges.csv",
            "2 3\n0 1 3\n1 2 1",
            "1 4\n0 1 3 3",
            "p.Edges.csv, line 1: the pattern has 2 edge features, and g.Edges.csv has 1",
        ),
        ("p.Edges.csv --edges g.mtx", "g.mtx", "real", "complex", "g.mtx, line 1"),
        ("p.Edges.csv --edges g.mtx", "g.mtx", "4 4 4", "4 5 4", "g.mtx, line 3"),
        ("p.Edges.csv --edges g.mtx", "g.mtx", "3 4 1", "0 4 1", "g.mtx, line 7"),
        ("g.mtx --edges g.Edges.csv", "g.mtx", "general", "symmetric", "--undirected"),
        ("g.mtx --edges e.csv", "g.mtx", MATRIX, "2 2\n0 1\n1 2\n", "could be an edge, or HIVE's count"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files(line, name, old, new, words):
    write({"g.mtx": MATRIX})
    write({name: Path(name).read_text().replace(old, new, 1)})
    assert words in refusal(f"match {line} -o out.h5")


@pytest.mark.parametrize(
    "line, words",
    [
        ("pe.csv", "--edges FILE"),
        ("--edges e.csv", "--patterns TABLE"),
        ("pe.csv pe.csv --edges e.csv", "would have one name"),
        ("pe.csv --pattern-vertices pv.csv --edges e.csv", "--vertices"),
        ("p.Edges.csv --edges e.csv", "--edge-features"),
        ("p.Edges.csv --edges cut.bin", "cut.bin is not a whole HIVE binary graph"),
        ("p.Edges.csv --edges nan.bin", "nan.bin, edge 0"),
        ("p.Edges.csv --edges far.bin", "far.bin: the target of edge 0"),
        (f"{FILES} --mode hive --beam 9", "--beam is for --mode minsum"),
        (f"{NAMED} --weights sise=2", 'no column "sise"'),
        (f"{NAMED} --weights size", "NAME=W"),
        (f"{NAMED} --edge-features cost", 'no edge column "cost"'),
        (f"{NAMED} --id-column code", 'no column "code"'),
        (f"{NAMED} --shortlist 2", "less than a pattern's 3 vertices"),
    ],
)
def test_refusals(line, words):
    write_binary("nan.bin", SMALL._replace(y=SMALL.y * np.nan))
    write_binary("far.bin", SMALL._replace(targets=SMALL.targets + (1 << 32)))
    Path("cut.bin").write_bytes(Path("far.bin").read_bytes()[:-8])
    assert words in refusal(f"match {line} -o out.h5")
