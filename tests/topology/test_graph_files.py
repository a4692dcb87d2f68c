import gzip

import networkx as nx
import pytest
from support import SMALL, data_file, plan_of

from ldpnet import InputError

ARCS = {("a", "b"), ("b", "c"), ("c", "d"), ("d", "a"), ("a", "c")}
LIST = "a b\nb c\nc d\nd a\na c\n"


def network_of(path, **options):
    return plan_of(SMALL | {"topology": {"file": path, **options}, "algorithm": {"step": 0.01}}).network


def arcs_in(folder, content, name="net", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    network = network_of(folder / name, **options)
    return {(network.names[j], network.names[i]) for i, j in zip(*network.theta.nonzero(), strict=True)}


FORMS = {
    "blanks": LIST,
    "snap": "# Directed graph\n# FromNodeId\tToNodeId\n" + LIST.replace(" ", "\t"),
    "repeats and loops": LIST + "a b\nc c\n",
    "csv": "Source,Target\r\n" + LIST.replace(" ", ",").replace("\n", "\r\n"),
    "receiver first": "to;from\n" + "".join(f"{b};{a}\n" for a, b in ARCS),
    "count": "4\n" + LIST,
    "weights": LIST.replace("\n", " 7.5\n"),
    "networkx": LIST.replace("\n", " {}\n"),
    "utf-16": LIST.encode("utf-16"),
    "gzip": gzip.compress(LIST.encode()),
    "matrix": ",a,b,c,d\na,0,1,2,0\nb,0,0,1,0\nc,0,0,0,1\nd,1,0,0,0\n",
    "graphml": "\n".join(nx.generate_graphml(nx.DiGraph(ARCS))),
    "gml": "\n".join(nx.generate_gml(nx.MultiDiGraph([*ARCS, ("a", "b")]))).replace("multigraph 1", ""),
    "dot": 'digraph { node [shape=box]; a -> {b c}; subgraph s { b -> "c" -> d:port } d -> a }',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_arcs(tmp_path, form):
    assert arcs_in(tmp_path, FORMS[form]) == ARCS


def test_undirected_edges_go_both_ways(tmp_path):
    both = ARCS | {(b, a) for a, b in ARCS}
    assert arcs_in(tmp_path, "# Undirected graph\n" + LIST) == both
    assert arcs_in(tmp_path, LIST, directed=False) == both
    assert arcs_in(tmp_path, "graph { a -- b -- c -- d -- a -- c }") == both


def test_a_tail_is_named_and_can_be_left_out(tmp_path):
    with pytest.raises(InputError, match=r"ψ: e\. .* `component: largest` to keep 4 of the 5"):
        arcs_in(tmp_path, LIST + "d e\n")
    assert arcs_in(tmp_path, LIST + "d e\n", component="largest") == ARCS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LIST + "a\n", "row 6"),
        (LIST + "A b\n", "letter case"),
        ("left right\n" + LIST, "header or an edge"),
        ("0 1\n1 0\n", "edge list or a matrix"),
        ("9\n" + LIST, "announces 9 nodes"),
        ("0 1 1 1 1\n1 0 1 1 1\n", "needs as many cells"),
        ("digraph { a -> }", "as dot"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        arcs_in(tmp_path, content)


def test_real_graphs():
    abilene = network_of(data_file("graphs/Abilene.gml"))
    assert (abilene.size, abilene.theta.nnz, "New York" in abilene.names) == (11, 28, True)
    listed = network_of(data_file("graphs/36_nodes.edges"))
    assert (listed.size, listed.theta.nnz) == (36, 218)
    assert network_of(data_file("graphs/drosophila_left_adjacency.csv"), component="largest").size == 126
    with pytest.raises(InputError, match="no cycle"):
        network_of(data_file("graphs/unix.gv"))
    assert network_of(data_file("graphs/unix.gv"), directed=False).theta.nnz == 98
