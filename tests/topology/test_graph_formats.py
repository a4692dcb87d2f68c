"""The formats that a library parses."""

import json

import networkx as nx
import numpy as np
import pytest
from scipy import io, sparse

from ldpnet import InputError
from ldpnet.topology.graph_files import GraphFile

GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}
<graph edgedefault="{}"><node id="a"/><node id="b"/>{}</graph></graphml>"""
GEXF = """<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph {}>
<nodes><node id="0" label="a"/><node id="1" label="b"/><node id="2" label="c"/></nodes>
<edges>{}</edges></graph></gexf>"""
MARKET = "%%MatrixMarket matrix "
WRITERS = {
    "graphml": nx.write_graphml,
    "gexf": nx.write_gexf,
    "gml": nx.write_gml,
    "pajek": nx.write_pajek,
    "dot": nx.nx_pydot.write_dot,
    "json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph))),
}


@pytest.fixture
def read(tmp_path):
    def read(text=None, **options):
        if text is not None:
            (tmp_path / "net").write_text(text, encoding="utf-8")
        return GraphFile(file=tmp_path / "net", **options).build(None)

    return read


def arcs(graph):
    return " ".join(sorted(f"{a}{b}" for a, b in graph.edges))


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("direction", [nx.Graph, nx.DiGraph])
def test_names_and_weights_survive(tmp_path, read, kind, direction):
    names = ["2.5", "2.50", "07", "7", "1e2", "100", "9" * 20, "9" * 19 + "8", "#x", "bay # 4", "%y"]
    ring = nx.cycle_graph(names, direction)
    nx.set_edge_attributes(ring, 0.375, "weight")
    WRITERS[kind](ring, tmp_path / "net")
    found = read(weights=True)
    assert set(found.edges(data="weight")) == set(ring.to_directed().edges(data="weight"))


@pytest.mark.parametrize("kind", ["graphml", "gexf", "gml", "dot", "json", "mtx", "array"])
def test_a_file_cut_short_is_refused(tmp_path, read, kind):
    ring, path = nx.cycle_graph(6), tmp_path / "net"
    if kind in WRITERS:
        WRITERS[kind](ring, path)
    else:
        matrix = nx.to_numpy_array(ring)
        with path.open("wb") as file:
            io.mmwrite(file, matrix if kind == "array" else sparse.coo_array(matrix))
    text = path.read_text().rstrip()
    assert read().number_of_edges() == 12
    for length in [*range(len(text) // 2, len(text) - 25, 7), max(text.rfind("\n"), len(text) // 2)]:
        with pytest.raises(InputError, match="cannot read"):
            read(text[:length])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("digraph { a -> b [dir=both]; b -> c [dir=back]; c -> d [dir=none] }", "ab ba cb cd dc"),
        ("digraph { a -> b; Edge [dir=back]; b -> c; c -> d [dir=forward] }", "ab cb cd"),
        ("digraph { { edge [dir=both]; a -> b } b -> c }", "ab ba bc"),
        ("digraph { subgraph s { a -> b } edge [dir=back]; subgraph t { { b -> c } } }", "ab cb"),
        ("digraph { subgraph s { edge [dir=back] } subgraph s { a -> b } b -> c }", "ba bc"),
        ("digraph { subgraph s { a b } c -> subgraph s { d } }", "ca cb cd"),
        ("digraph { edge [dir=back]; a -> {b c} -> d }", "ba ca db dc"),
        ("digraph { edge [dir=back]; a -> { b -> c } }", "ba ca cb"),
        ('digraph { "a":p:n -> b:s ["dir"="both"]; "x:y" -> "node" }', "ab ba x:ynode"),
        ("strict digraph { a -> b [dir=both]; a -> b [dir=back] }", "ba"),
        ("strict digraph { a -> b [dir=back]; a -> b }", "ba"),
        ("graph { a -- b [dir=forward]; b -- c [dir=back]; c -- d }", "ab cb cd dc"),
        ('graph { a -- b [label="x -> y"] /* -> */ // ->\n}', "ab ba"),
    ],
)
def test_dot_directions(read, text, expected):
    assert arcs(read(text)) == expected


def test_dot_keeps_the_order_of_agents_and_takes_default_weights(read):
    text = "digraph { edge [weight=0.25]; z; subgraph { y -> x } b -> a [dir=back, weight=.5]; a -> z }"
    graph = read(text, weights=True)
    assert list(graph) == ["b", "a", "z", "y", "x"]
    assert set(graph.edges(data="weight")) == {("y", "x", 0.25), ("a", "b", 0.5), ("a", "z", 0.25)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            GRAPHML.format(
                "", "undirected", '<edge source="a" target="b" directed="true"/><edge source="b" target="c"/>'
            ),
            "ab bc cb",
        ),
        (
            GRAPHML.format(
                "",
                "directed",
                '<node id="g"><graph edgedefault="undirected"><edge source="b" target="c"/></graph></node>'
                '<edge source="a" target="b"/>',
            ),
            "ab bc cb",
        ),
        (
            '<!DOCTYPE graphml SYSTEM "graphml.dtd"><graphml><graph><edge source="a" target="b"/></graph>'
            "</graphml>",
            "ab ba",
        ),
        (
            GEXF.format("", '<edge source="0" target="1" type="directed"/><edge source="1" target="2"/>'),
            "ab bc cb",
        ),
        (
            GEXF.format(
                'defaultedgetype="directed"',
                '<edge source="0" target="1"/><edge source="1" target="2" type="mutual"/>',
            ),
            "ab bc cb",
        ),
        ('*Vertices 3\n1 "a"\n2 b\n\n3 "c"\n% both kinds\n*Arcs\n1 2\n*Edges\n2 3 1\n', "ab bc cb"),
        ("*Network x\n*Vertices 3\n*Edgeslist\n1 2\n*Arcslist\n3 1 2\n", "12 21 31 32"),
        ('*Vertices 2\n1 "twin"\n2 "twin"\n*Matrix\n0 0.5\n0 0\n', "12"),
        ('{"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": "a", "target": "b"}]}', "ab ba"),
        (
            '{"directed": true, "nodes": [{"id": 1.1}, {"id": 1.10}],'
            '"edges": [{"source": 1.1, "target": 1.10}]}',
            "1.11.10",
        ),
        (MARKET + "coordinate real symmetric\n3 3 2\n2 1 4\n3 1 0\n", "01 10"),
        (MARKET + "coordinate pattern general\n3 3 2\n2 1\n1 3", "02 10"),
        (MARKET + "array integer general\n2 2\n0\n1\n0\n0\n", "10"),
    ],
)
def test_mixed_directions_and_rarer_forms(read, text, expected):
    assert arcs(read(text)) == expected


@pytest.mark.parametrize("scope", ['for="edge"', 'for="all"', ""])
def test_graphml_default_weight_reaches_both_directions(read, scope):
    key = f'<key id="k" {scope} attr.name="weight" attr.type="double"><default>0.125</default></key>'
    edges = '<edge source="a" target="b"/><edge source="b" target="c"><data key="k">0.5</data></edge>'
    graph = read(GRAPHML.format(key, "undirected", edges), weights=True)
    assert nx.to_numpy_array(graph) == pytest.approx(np.array([[0, 1, 0], [1, 0, 4], [0, 4, 0]]) / 8)


def test_only_the_braces_of_subgraphs_count_as_depth(read):
    many = "{" * 9
    text = f'digraph {{ a [label="{many}"]; b [label=<{many}>] /* {many} */ ' + "{" * 7 + "a -> b" + "}" * 8
    assert arcs(read(text)) == "ab"


def test_a_second_graph_is_mentioned(read):
    assert "first of the file's 2 graphs" in read("digraph { a -> b } digraph { c -> d }").graph["notes"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE graphml [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><graphml>&b;</graphml>', "DOCTYPE"),
        ('<!DOCTYPE gexf [<!ENTITY a SYSTEM "beside.txt">]><gexf>&a;</gexf>', "DOCTYPE"),
        ("<graphml>" + "<a>" * 200, "nested deeper"),
        (GRAPHML.format("", "directed", '<edge source="a"/>'), "lacks its source or its target"),
        (GRAPHML.format("", "directed", '<node id="a "/>'), "look the same"),
        ("digraph " + "{" * 60 + "a -> b" + "}" * 60, "nested deeper than the limit of 8"),
        ("graph { a -> b }", "a graph cannot have `->`"),
        ("digraph { a -> b [dir=up] }", "dir=up"),
        (MARKET + "coordinate real general\n2000000000 2000000000 1\n1 2 1\n", "above the limit"),
        (MARKET + "array real general\n90000 90000\n1\n", "cut short"),
        (MARKET + "coordinate real general\n2 3 1\n1 2 1\n", "as many columns"),
        ("*Vertices 2000000000\n*Arcs\n1 2\n", "above the limit"),
        ("*Vertices 3\n1 a\n2 b\n", "cut short"),
        ("*Vertices 3\n*Arcs\n1 2\n2", "cut short"),
        ("*Vertices 2\n*Arcs\n1 3\n", "not among the"),
        ('{"nodes": [{"id": "a"}], "links": [{"source": "a", "target": 0}]}', "ends at 0"),
        ('{"a": ["b"]}', "node_link_data"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_files_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_flood_of_tags_is_refused(read):
    with pytest.raises(InputError, match="tags and attributes"):
        read("<graphml>" + "<a/>" * 5_000_000)
