"""Edge lists, adjacency lists and matrices, as people and programs save them."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from ldpnet import InputError
from ldpnet.topology.graph_files import GraphFile

EDGES = [(1, 2), (2, 3), (3, 4), (4, 5), (5, 1), (2, 5), (4, 2)]
FRAME = pd.DataFrame(EDGES)
MATRIX = nx.to_pandas_adjacency(nx.DiGraph(EDGES), dtype=int)


def lines(edges, form="{} {}\n"):
    return "".join(form.format(*edge) for edge in edges)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "net").write_text(text, encoding="utf-8")
        return GraphFile(file=tmp_path / "net", **options).build(None)

    return read


FORMS = {
    "savetxt": lines(EDGES, "{:.18e} {:.18e}\n"),
    "a column of floats": lines(EDGES, "{},{:.1f}\n"),
    "pandas": FRAME.to_csv(),
    "pandas, filtered": FRAME.set_axis(range(0, 70, 10)).to_csv(header=["i", "j"]),
    "pandas, twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "indexed by sender": ",target,weight\n" + lines(EDGES, "{},{},9\n"),
    "R": '"V1" "V2"\n' + lines([(row + 1, *edge) for row, edge in enumerate(EDGES)], '"{}" {} {}\n'),
    "no title for the weights": "from to\n" + lines(EDGES, "{} {} 9\n"),
    "wide": "source,target,a,b,c\n" + lines(EDGES, "{},{},1,2,3\n"),
    "header repeated": "from to\n" + lines(EDGES[:3]) + "from to\n" + lines(EDGES[3:]),
    "counts": "5 7\n" + lines(EDGES),
    "counts on two rows": "5\n7\n" + lines(EDGES),
    "counts above weights": "5 7\n" + lines(EDGES, "{} {} 0.5\n"),
    "a matrix's counts": "5 5 7\n" + lines(EDGES, "{} {} 1\n"),
    "comments": "#made today\n" + lines(EDGES, "{},{} # 2 hops, port # 4\n") + "#1,3\n% 3,1\n",
    "adjacency list": "#draw.py\n# GMT Mon Jan  1 00:00:00 2024\n# \n1 2\n2 3 5\n3 4\n4 5 2\n5 1\n",
    "labelled matrix": MATRIX.to_csv(),
    "matrix with a header": MATRIX.to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_edges(read, form):
    assert set(read(FORMS[form]).edges) == set(EDGES)


@pytest.mark.parametrize(
    "names",
    [
        ["3.2", "3.20", "4", "5"],
        ["7", "07", "007", "8"],
        ["1e2", "100", "a", "b"],
        [str(10**19 + i) for i in range(4)],
        ["#a", "b", "%c", "//d"],
        ["#1", "#2", "#3", "#4"],
        ["bay # 1", "bay # 2", "C#", "5%"],
        ["bay # east", "bay", "a#b", "c"],
    ],
    ids="-".join,
)
@pytest.mark.parametrize("form", ["{},{}\n", "{}\t{}\t3\n", '"{}" "{}"\n'])
def test_names_stay_whole_and_apart(read, names, form):
    ring = nx.cycle_graph(names, nx.DiGraph)
    assert set(read(lines(ring.edges, form)).edges) == set(ring.edges)


@pytest.mark.parametrize("edges", [[(501, 502), (502, 503), (503, 504)], [(9, 9), (9, 2), (2, 5), (5, 9)]])
def test_a_first_edge_is_not_taken_for_counts(read, edges):
    assert set(read(lines(edges)).edges) == set(edges) - {(9, 9)}


def test_tuple_nodes_as_networkx_writes_them(read):
    grid = nx.grid_2d_graph(2, 2).to_directed()
    assert set(read("\n".join(nx.generate_edgelist(grid))).edges) == {(str(a), str(b)) for a, b in grid.edges}


def test_weights_are_found_beside_an_index(read):
    graph = read(FRAME.assign(w=np.arange(1, 8) / 16).to_csv(), weights=True)
    assert [graph.edges[edge]["weight"] * 16 for edge in EDGES] == [1, 2, 3, 4, 5, 6, 7]


def test_senders_in_a_ring_are_not_taken_for_row_names(read):
    assert set(read("from to\n1 2 0.5\n2 3 0.5\n3 1 0.5\n").edges) == {(1, 2), (2, 3), (3, 1)}


def test_konect_with_as_many_edges_as_columns_is_no_matrix(read):
    edges = [(1, 2), (2, 3), (3, 4), (4, 1)]
    assert set(read("% asym positive\n% 4 4 4\n" + lines(edges, "{} {} 1 1700000000\n")).edges) == set(edges)


def test_a_small_matrix_under_names_is_no_edge_list(read):
    assert set(read("x,y,z\n0,1,0\n0,0,1\n1,0,0\n").edges) == {("x", "y"), ("y", "z"), ("z", "x")}


@pytest.mark.parametrize("text", ["a: b c\nb: c\nc: a\n", "a,b,c\nb,c,\nc,a,\n"])
def test_adjacency_lists_by_hand(read, text):
    assert set(read(text, format="adjlist").edges) == {("a", "b"), ("a", "c"), ("b", "c"), ("c", "a")}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("01 02\n02 03\n03 01\n", "01 is 1"),
        ("01 1\n1 2\n2 01\n", "01 and 1 are different agents"),
        ("a b\nb c\n#c b\nc a\n", "comments in rows 3"),
        ("4 3\n3 2\n2 1\n1 4\n", "row 1 is an edge"),
        (lines(EDGES, "{} {} 0\n"), "7 edges of weight 0"),
    ],
)
def test_a_choice_between_readings_is_noted(read, text, note):
    assert note in "; ".join(read(text).graph["notes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n2 1.0\n1.0 3\n3 1\n", "one agent or two"),
        ("a,b\nb,c\n#x,a\nc,a\n", "a comment or an edge"),
        ("source target\ntarget a\na source\n", "header or an edge"),
        ("a b c\nb c d\nc d a\nd a b\n", "adjlist"),
        (FRAME.to_csv(header=False), "third column"),
        ("a -- b\nb -- c\n", "is not an edge"),
        ("4 3\n1 2\n2 3\n3 4\n", "announce 4 nodes and 3 edges"),
        ("5 7\n" + lines(EDGES[:5]), "cut short"),
        ("# Nodes: 5 Edges: 7\n" + lines(EDGES[:5]), "cut short"),
        ("% asym unweighted\n% 7 5 5\n" + lines(EDGES[:5]), "cut short"),
        ("0 1 0 1\n1 0 1 0\n0 1 0 1\n", "cut short"),
        (MATRIX[:4].to_csv(), "cut short"),
        (",a,b,c,d\na,0,1,0,0\nb,0,0,1,0\n", "cut short"),
        ("site,a,b,c\na,0,1,0\nb,0,0,1\nx,1,0,0\n", "first row and first column"),
        (",0,1,2\n0,12,20,1\n1,12,23,1\n2,20,23,4\n", "edge list or a matrix"),
        ("lab,bay # 1\nbay # 1,hall # by cable\nhall,lab\n", "put names in quotes"),
        ("a,b,c,site\n0,1,0,a\n0,0,1,b\n1,0,0,c\n", "first row and first column"),
        ("Links,,,\nsite,a,b,c\na,0,1,0\nb,0,0,1\nc,1,0,0\n", "first row and first column"),
        (",1,2\n,2,3\n,3,1\n", "is not an edge"),
    ],
    ids=lambda value: value[:20],
)
def test_doubtful_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
