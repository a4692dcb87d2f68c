"""What a mechanism, algorithm, model, graph or data set of your own builds on. See docs/extending.md."""

from ldpnet.agents.algorithm import Algorithm, Channel, Position, Round
from ldpnet.agents.mechanisms import Quantizer
from ldpnet.data.datasets import Table
from ldpnet.models.base import Model
from ldpnet.records import Records
from ldpnet.topology.graphs import GraphKind

__all__ = ["Algorithm", "Channel", "GraphKind", "Model", "Position", "Quantizer", "Records", "Round", "Table"]
