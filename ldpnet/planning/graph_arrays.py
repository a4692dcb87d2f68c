"""Adjacency matrices and tables of edges from NumPy, SciPy and pandas, as networkx graphs."""

import warnings
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

from ldpnet.errors import InputError, listing
from ldpnet.files.cells import name_key
from ldpnet.options import MAX_AGENTS
from ldpnet.topology.graph_sniffing import end_columns
from ldpnet.topology.graphs import MAX_EDGES


def is_array(value: Any) -> bool:
    return sparse.issparse(value) or (hasattr(value, "__array__") and hasattr(value, "ndim"))


def from_array(array: Any) -> nx.Graph:
    if array.ndim != 2:
        raise InputError(f"graph: an array needs rows and columns, not shape {tuple(array.shape)}")
    if sparse.issparse(array):
        return _from_matrix(array, range(array.shape[0]))
    import pandas as pd

    frame = array if isinstance(array, pd.DataFrame) else pd.DataFrame(np.asarray(array))
    rows, columns = frame.shape
    titles = [name_key(title) for title in frame.columns]
    numbered = list(frame.columns) == list(range(columns))
    labels = {str(label): label for label in frame.columns}
    if rows == columns and not numbered and sorted(labels) == sorted(map(str, frame.index)):
        return _from_matrix(frame[[labels[str(label)] for label in frame.index]], list(frame.index))
    if ends := end_columns(titles):
        return _from_edges(frame, *ends, titles)
    if rows == columns and "weight" not in titles:
        return _from_square(frame)
    if columns == 2 or (columns == 3 and (numbered or titles[2] == "weight")):
        return _from_edges(frame, 0, 1, ["", "", "weight"][:columns])
    raise InputError(
        f"graph: {rows} rows of the columns {listing(frame.columns)} are no square matrix. A table of edges "
        "has a row for each, with sender and receiver as its two columns or named `source` and `target`"
    )


def _from_square(frame: Any) -> nx.Graph:
    """Its rows carry no names, or the numbers of its columns."""
    size, cells = len(frame), frame.to_numpy()
    if size <= 3:
        if not all(kind.kind in "biuf" for kind in frame.dtypes):
            return _from_edges(frame, 0, 1, ["", "", "weight"][:size])
        if not np.isin(cells, (0, 1)).all() and (cells[:, :2] % 1 == 0).all():
            raise InputError(
                f"graph: {size} rows of {size} numbers may be edges or a matrix; pass a list of edges, "
                "or nx.from_numpy_array(matrix, create_using=nx.DiGraph)"
            )
    if set(frame.index) == set(frame.columns):
        frame = frame.loc[frame.columns]
    return _from_matrix(frame, list(frame.columns))


def _from_matrix(entries: Any, nodes: Any) -> nx.Graph:
    rows, columns = entries.shape
    if rows != columns or rows > MAX_AGENTS or len(set(nodes)) < rows:
        raise InputError(
            f"graph: a matrix must be square, with at most {MAX_AGENTS:,} distinct agents, "
            f"not of shape {entries.shape}"
        )
    try:
        numbers = entries if sparse.issparse(entries) else np.asarray(entries, dtype=float)
        matrix = sparse.csr_array(numbers, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"graph: a matrix holds only numbers: {error}") from error
    matrix = sparse.triu(matrix, 1, format="csr") + sparse.tril(matrix, -1, format="csr")  # Zeros go too.
    if not ((matrix.data > 0) & np.isfinite(matrix.data)).all():
        raise InputError("graph: the matrix has negative or missing entries; write 0 where there is no edge")
    if matrix.nnz > MAX_EDGES:
        raise InputError(f"graph: it has more than the limit of {MAX_EDGES:,} edges")
    if (matrix != matrix.T).nnz:
        warnings.warn(
            "graph: the matrix's rows send to its columns; pass its transpose if they receive", stacklevel=6
        )
    return nx.relabel_nodes(
        nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph), dict(enumerate(nodes))
    )


def _from_edges(frame: Any, sender: int, receiver: int, titles: list[str]) -> nx.Graph:
    if frame.iloc[:, [sender, receiver]].isna().any(axis=None):
        raise InputError("graph: an edge lacks its sender or its receiver")
    senders, receivers = (map(_node, frame.iloc[:, column].tolist()) for column in (sender, receiver))
    graph = nx.MultiDiGraph()
    if "weight" in titles:
        weights = frame.iloc[:, titles.index("weight")].tolist()
        graph.add_weighted_edges_from(zip(senders, receivers, weights, strict=True))
    else:
        graph.add_edges_from(zip(senders, receivers, strict=True))
    return graph


def _node(cell: Any) -> Any:
    """An array with weights holds its nodes as floats."""
    if isinstance(cell, list | dict | set | np.ndarray):
        raise InputError(f"graph: {cell!r} cannot be a node; give each edge a row of its own")
    if not isinstance(cell, float):
        return cell
    if not cell.is_integer() or abs(cell) >= 2**53:
        raise InputError(f"graph: the node {cell!r} is no exact whole number; give names as text")
    return int(cell)
