"""What match computes."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import (
    FILES,
    SMALL,
    SMALL_PATTERN,
    Energy,
    belief_error,
    flights,
    found,
    graph_of,
    hive_beliefs,
    match,
    random_graph,
    random_tree,
    search,
    write_hive,
)
from launcher import read, refusal, run, same_bits


def cyclic_pattern(seed=1):
    pattern = random_graph(6, 14, seed)
    return pattern._replace(sources=np.arange(14) % 6, targets=(np.arange(14) % 6 + 1 + np.arange(14) // 6) % 6)


def test_hive_gives_the_originals_numbers(graphs):
    expected = np.loadtxt(graphs / "flights8/expected_hive.txt").reshape(-1, 8)
    result = search(f"{flights(graphs)} --mode hive --export files")
    assert belief_error(result["beliefs"], expected) < 1e-3
    assert belief_error(np.loadtxt("files/pattern_beliefs.txt").reshape(-1, 8), expected) < 1e-3
    assert np.array_equal(result["matches"][0], expected.argmax(0))
    assert np.allclose(result["energy"], np.sort(-expected, axis=0)[:10].sum(1), rtol=1e-4)


def test_hive_on_the_originals_pattern(graphs):
    stem = graphs / "hive/georgiyPattern"
    line = FILES.replace("p.", f"{stem}.").replace(" g.", f" {stem}.")
    expected = np.loadtxt(graphs / "hive/expected_pattern_vs_itself.txt").reshape(10, 10)
    assert belief_error(search(f"{line} --mode hive")["beliefs"], expected) < 1e-3


def test_minsum_finds_the_airports(graphs):
    result = search(flights(graphs))
    assert list(result["matches"][0]) == [762, 890, 1393, 2040, 2193, 2492, 3146, 833]
    assert np.allclose(result["energy"][:2], [0.024338, 0.310887], atol=2e-6)


def test_a_small_case_worked_out():
    beliefs = match(SMALL, SMALL_PATTERN, "--mode hive")["beliefs"]
    assert np.allclose(
        beliefs[[0, 2]], [[-0.419717, -2.817712, -2.917576], [-2.419717, -0.331121, -0.917576]], atol=1e-5
    )
    result = match(SMALL, SMALL_PATTERN, "--scaling none --beliefs --top 4")
    assert result["beliefs"].tolist() == [[0, 5.5, 6], [1, 3, 3.5], [4, 0, 2], [10, 6, 0]]
    assert result["matches"].tolist() == [[0, 2, 3], [1, 2, 3], [0, 1, 2], [0, 2, 1]]
    assert result["energy"].tolist() == [0.5, 1.5, 3.5, 4]
    assert result["edges"].tolist() == [[1, 3], [2, 3], [0, 2], [1, -1]]
    assert result["edge_energy"].tolist() == [0, 0.5, 2.5, 2]


@pytest.mark.parametrize("vertices, edges", [(7, 1), (33, 64), (1100, 9001)])
def test_both_modes_follow_their_definitions(vertices, edges):
    graph, pattern = random_graph(vertices, edges), random_graph(6, 13, 1)
    assert belief_error(match(graph, pattern, "--mode hive")["beliefs"], hive_beliefs(graph, pattern)) < 1e-4
    for pattern, rho in (cyclic_pattern(), 6 / 28), (random_tree(6, 2), 1):
        result, energy = match(graph, pattern, "--beliefs"), Energy(graph, pattern)
        assert belief_error(result["beliefs"], energy.beliefs(rho)) < 1e-4
        assert np.allclose(result["energy"], energy.of(result["matches"]), rtol=1e-5)
        assert all(len(set(row)) == 6 for row in result["matches"])


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_hive_whether_few_or_most_messages_rise_above_their_floor(scale):
    """The closer the features, the more of them do."""
    graphs = random_graph(1500, 7000, features=(4, 4)), random_graph(20, 70, 1, features=(4, 4))
    graph, pattern = (each._replace(x=each.x * scale, y=each.y * scale) for each in graphs)
    assert belief_error(match(graph, pattern, "--mode hive")["beliefs"], hive_beliefs(graph, pattern)) < 1e-4


@pytest.mark.parametrize("size, edges", [(35, 70), (23, 177), (40, 190)])
def test_large_patterns_on_both_sides_of_what_a_cards_shared_memory_holds(size, edges):
    graph, pattern, places = random_graph(70, 300), random_graph(size, edges, 1), np.arange(edges)
    pattern = pattern._replace(sources=places % size, targets=(places + 1 + places // size) % size)
    beliefs = match(graph, pattern, "--beliefs --beam 10")["beliefs"]
    assert belief_error(beliefs, Energy(graph, pattern).beliefs(size / (2 * edges))) < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_has_exact_beliefs_and_the_exact_top(seed):
    graph, pattern = random_graph(7, 30, seed), random_tree(4, seed + 100)
    result = match(graph, pattern, "--beliefs --beam 1000 --top 5")
    assert np.allclose(result["energy"], Energy(graph, pattern).best(5), rtol=1e-5)
    energy = Energy(graph, pattern)
    energy.pair_costs[range(7), range(7)] = energy.tau
    maps = np.array(list(itertools.product(range(7), repeat=4)))
    least = np.array([[energy.of(maps[maps[:, wanted] == vertex]).min() for wanted in range(4)] for vertex in range(7)])
    assert belief_error(result["beliefs"], least - least.min(0)) < 1e-5


@pytest.mark.parametrize("undirected", [False, True])
def test_loops_parallel_edges_and_a_lone_vertex_against_brute_force(undirected):
    graph, pattern = random_graph(8, 60, 3), random_graph(4, 5, 4)
    pattern = pattern._replace(sources=np.array([0, 0, 1, 1, 2]), targets=np.array([0, 1, 2, 2, 1]))
    result = match(graph, pattern, "--beam 2000 --missing-cost 3" + " --undirected" * undirected)
    energy = Energy(graph.both_ways() if undirected else graph, pattern, 3)
    assert np.allclose(result["energy"], energy.best(10), rtol=1e-5)
    costs = np.where(result["edges"] < 0, 3, energy.edge_costs[result["edges"], range(5)])
    assert np.allclose(costs.sum(1), result["edge_energy"], rtol=1e-5)


def test_a_pattern_of_one_vertex_and_fewer_matches_than_asked():
    result = match(SMALL, graph_of([1.9], np.zeros((0, 3))), "--top 6")
    assert result["matches"].ravel().tolist() == [2, 1, 0, 3, -1, -1]
    assert np.isnan(result["energy"][4:]).all() and read("out.h5", "summary/found") == 4


@pytest.mark.parametrize("size, matches, sets", [(3, 1164, 194), (4, 1104, 46), (5, 240, 2), (6, 0, 0)])
def test_cliques_of_the_chesapeake_food_web(graphs, size, matches, sets):
    Path("clique.csv").write_text(
        "from,to\n" + "".join(f"{a},{b}\n" for a, b in itertools.combinations(range(size), 2))
    )
    line = f"clique.csv --edges {graphs}/mtx/chesapeake.mtx --top 4096"
    assert (search(line)["energy"] == 0).sum() == matches
    assert (search(f"{line} --merge-repeats")["energy"] == 0).sum() == sets


@pytest.mark.parametrize("mode", ["hive", "minsum"])
def test_the_order_of_edges_and_the_threads_change_no_bit(mode):
    graph = random_graph(3000, 30000)
    graph = graph.reordered(np.unique(graph.sources * 3000 + graph.targets, return_index=True)[1])
    first = match(graph, cyclic_pattern(), f"--mode {mode} --beliefs")
    order = np.random.default_rng(0).permutation(len(graph.y))
    second = match(
        graph.reordered(order), cyclic_pattern(), f"--mode {mode} --beliefs", environment={"OMP_NUM_THREADS": "3"}
    )
    assert all(same_bits(first[key], second[key]) for key in ("beliefs", "matches", "energy"))


@pytest.mark.parametrize("factor, offset", [(1e300, 0), (1e-300, 0), (1, 1e9)])
def test_huge_tiny_and_close_values_are_scaled_first(factor, offset):
    graphs = random_graph(200, 2000), cyclic_pattern()
    plain = match(*graphs)
    scaled = match(*(graph._replace(x=graph.x * factor + offset, y=graph.y * factor + offset) for graph in graphs))
    assert np.array_equal(scaled["matches"], plain["matches"]) and np.allclose(
        scaled["energy"], plain["energy"], rtol=1e-5
    )


@pytest.mark.parametrize("factor", [1e3, 1e25])
def test_unscaled_values_neither_underflow_nor_overflow(factor):
    graph = random_graph(100, 900)
    graph = graph._replace(x=graph.x * factor, y=graph.y * factor)
    pattern = graph_of(
        graph.x[:4], np.c_[graph.sources, graph.targets, graph.y][np.maximum(graph.sources, graph.targets) < 4][:9]
    )
    beliefs, truth = match(graph, pattern, "--mode hive")["beliefs"], hive_beliefs(graph, pattern)
    assert abs(beliefs - truth).max() < 1e-4 * factor and np.array_equal(beliefs.argmax(0), truth.argmax(0))
    result = match(graph, pattern, "--scaling none --beliefs")
    assert (
        list(result["matches"][0]) == [0, 1, 2, 3] and result["energy"][0] == 0 and np.isfinite(result["beliefs"]).all()
    )


def test_disjoint_matches_are_the_planted_copies():
    run("simulate-graph --scale 11 --copies 3 --noise 0.4 -o g.h5")
    matches = search("g.h5 --edges g.h5 --disjoint --top 4")["matches"]
    assert sorted(matches[:3].tolist()) == sorted(read("g.h5", "planted").tolist())
    assert len(set(matches.ravel())) == 40
    assert match(SMALL, SMALL_PATTERN, "--disjoint --top 2")["matches"].tolist() == [[0, 2, 3], [-1, -1, -1]]


def test_an_exhaustive_search_in_several_batches():
    run("simulate-graph --scale 13 --pattern-size 3,2 --noise 0.05 -o g.h5")
    listed, whole = search("g.h5 --edges g.h5"), search("g.h5 --edges g.h5 --exhaustive --beam 1100")
    assert (
        np.array_equal(whole["matches"][0], read("g.h5", "planted")[0]) and (whole["energy"] <= listed["energy"]).all()
    )


@pytest.mark.parametrize("mode", ["hive", "minsum"])
def test_less_memory_gives_the_same_bits(mode, on_gpu):
    flag = "--device-memory" if on_gpu else "--host-memory"
    stored = match(random_graph(500, 100000), cyclic_pattern(), f"--mode {mode} --beliefs")
    line = f"match {FILES} --mode {mode} --beliefs -o lean.h5 {flag}"
    least = re.search(r"need ([0-9.]+) MiB", refusal(f"{line} 1M"))[1]
    assert "computed again" in run(f"{line} {least}M").stderr
    assert all(same_bits(stored[key], values) for key, values in found("lean.h5").items())


@pytest.mark.parametrize("options", ["--mode hive", "--disjoint --top 2 --beliefs"])
def test_ranks_agree(options):
    write_hive("g", random_graph(700, 6000))
    patterns = {"a": cyclic_pattern(), "b": random_tree(3, 1), "c": random_graph(9, 21, 5)}
    for name, pattern in patterns.items():
        write_hive(name, pattern)
    Path("all.csv").write_text(
        "edges,vertices\n" + "".join(f"{name}.Edges.csv,{name}.Vertex.csv\n" for name in patterns)
    )
    line = f"match --patterns all.csv --edges g.Edges.csv --vertices g.Vertex.csv {options} --overwrite -o"
    run(f"{line} alone.h5")
    for ranks, split in itertools.product([2, 3], ["none", "pattern-edges"]):
        run(f"{line} out.h5 --split {split}", ranks)
        for name in patterns:
            ours, alone = found("out.h5", name), found("alone.h5", name)
            assert split != "none" or all(same_bits(ours[key], alone[key]) for key in alone)
            assert belief_error(ours["beliefs"], alone["beliefs"]) < 1e-4
            assert np.array_equal(ours["matches"][0], alone["matches"][0])
    one = search(f"b.Edges.csv --pattern-vertices b.Vertex.csv --edges g.Edges.csv --vertices g.Vertex.csv {options}")
    assert same_bits(one["beliefs"], found("alone.h5", "b")["beliefs"])


def test_a_split_through_nccl(on_gpu):
    if not on_gpu:
        pytest.skip("there is no GPU")
    alone = match(random_graph(700, 6000), cyclic_pattern(), "--beliefs")
    shared = search(f"{FILES} --beliefs --split pattern-edges --collectives nccl", ranks=2)
    assert belief_error(shared["beliefs"], alone["beliefs"]) < 1e-4 and np.array_equal(
        shared["matches"], alone["matches"]
    )


def test_the_generator_draws_what_it_says():
    run(
        "simulate-graph --scale 12 --features 2,3 --distribution uniform --noise 0 --deleted-edges 3 -o g.h5 --export ."
    )
    sources, targets = read("g.h5", "graph/sources")[:-17], read("g.h5", "graph/targets")[:-17]
    assert (sources != targets).all() and len(set(zip(sources, targets, strict=True))) == len(sources)
    ones = np.array([bin(vertex).count("1") for vertex in range(4096)])
    assert (
        np.bincount(sources).max() > 400
        and abs((4096 - len(set(sources))) / np.exp(-32768 * 0.24**ones * 0.76 ** (12 - ones)).sum() - 1) < 0.05
    )
    assert abs(read("g.h5", "graph/edge_features").mean() - 5) < 0.05
    result = search(FILES.replace("p.", "g_pattern.").replace(" g.", " g_data."))
    assert np.array_equal(result["matches"][0], read("g.h5", "planted")[0]) and (result["edges"][0] < 0).sum() == 3
    assert same_bits(result["energy"], search("g.h5 --edges g.h5")["energy"])
