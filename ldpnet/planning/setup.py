"""Compiling a config into one plan per agent."""

import math
from dataclasses import dataclass, field, replace

import networkx as nx
import numpy as np
from scipy import sparse

from ldpnet.accounting.tally import Tally
from ldpnet.accounting.terms import Terms, Uncovered, terms_for
from ldpnet.agents.compressors import Compressor
from ldpnet.agents.local import LocalMechanism
from ldpnet.agents.mechanisms import NoMechanism, Quantizer
from ldpnet.agents.noise import EpsilonTargets, Gaussian
from ldpnet.agents.plan import Layers, Links, Plan
from ldpnet.arrays import AgentName, Floats
from ldpnet.assumptions import Caveat
from ldpnet.config.faults import compile_faults
from ldpnet.config.schema import Config, TwoGraphs
from ldpnet.data.datasets import Problem
from ldpnet.data.enforcement import as_enforced
from ldpnet.data.own import OwnFile
from ldpnet.data.streams import Arrivals
from ldpnet.data.supplied import Arrays, Supplied
from ldpnet.errors import SettingError, listing
from ldpnet.models.neural import Neural
from ldpnet.options import MAX_AGENTS, MAX_PARAMETERS
from ldpnet.planning.stability import bearable_step
from ldpnet.randomness import Key
from ldpnet.records import Records, RowBounds
from ldpnet.schedules import PowerLaw, Schedule, Tabulated
from ldpnet.topology.faults import Link
from ldpnet.topology.graphs import GraphKind, Switching
from ldpnet.topology.network import Network, build_network


@dataclass(frozen=True)
class Setup:
    """A run, ready to start. `config` has every automatic choice filled in.

    `tallies` are the whole-run tallies that calibration has already worked out, by agent.
    """

    config: Config
    supplied: Supplied
    network: Network
    problem: Problem
    plans: list[Plan]
    terms: list[Terms | Uncovered]
    warnings: list[str] = field(default_factory=list)
    tallies: dict[int, Tally] = field(default_factory=dict)


def compile_config(config: Config, supplied: Supplied, secret: Key | None = None) -> Setup:
    """`secret` is the key of an earlier `secure` run. Targets and budgets are not applied here."""
    network = network_of(config)
    private = Key.from_seed(config.seed, "private")
    problem = problem_of(config, network.names, supplied)
    model = config.model.fitted(problem.shape or (problem.bounds.features,), len(problem.classes))
    config, gains = replace(config, model=model), config.algorithm.gains(network)
    config.algorithm.check(network, config.rounds)
    if config.personalize:
        shards, personal = config.personalize.set_aside(problem.shards, model, private)
        problem = replace(problem, shards=shards, personal=personal)
    if config.algorithm.steps() is None:
        config = _with_automatic_step(config, network, problem, gains)
    config = _with_learned_layers(config, problem)
    secret = secret or (Key.from_system() if config.secure else private)
    plans = _plans(config, supplied, network, problem, gains, private, secret)
    plans, copied = config.byzantine.apply(plans) if config.byzantine else (plans, None)
    terms = [terms_for(plan, problem.bounds, config.data.records_per_person) for plan in plans]
    if hostile := [plan.name for plan in plans if plan.hostility]:
        caveat = f"δ does not cover the records of the hostile agents {listing(hostile)}."
        problem = replace(problem, caveats=[*problem.caveats, Caveat("hostile", caveat)])
    if copied is not None:
        terms[copied] = Uncovered("hostile agents hold copies of its records")
    if isinstance(config.mechanism, EpsilonTargets):
        levels = config.mechanism.epsilon_levels(network.names)
        terms = [
            replace(t, epsilon_delta=d) if isinstance(t, Terms) else t
            for t, d in zip(terms, levels, strict=True)
        ]
    return Setup(config, supplied, network, problem, plans, terms)


def problem_of(config: Config, names: list[AgentName], supplied: Supplied) -> Problem:
    if isinstance(config.data, Arrays) and "features/0" in supplied.arrays:
        return config.data.load_supplied(config.model, names, supplied)
    if isinstance(config.data, OwnFile) and supplied.followed:
        return config.data.follow_again(config.model, names, supplied.followed)
    return as_enforced(
        config.data.load(config.model, names, Key.from_seed(config.seed, "private")), config.data
    )


def network_of(config: Config) -> Network:
    public = Key.from_seed(config.seed, "public")

    def build(kind: GraphKind, key: str) -> nx.DiGraph:
        try:
            graph = kind.build(public.generator(0, key))
        except SettingError as error:
            raise SettingError(f"{key}.{error.key}".rstrip("."), error.message) from error
        if len(graph) > MAX_AGENTS:
            raise SettingError(key, f"{len(graph):,} agents are above the limit of {MAX_AGENTS:,}")
        return graph

    if isinstance(config.topology, TwoGraphs):
        if config.algorithm.shape not in ("rooted", "none"):
            raise SettingError("topology", "this algorithm runs on one graph, not on one each for θ and ψ")
        if isinstance(config.topology.theta, Switching) or isinstance(config.topology.psi, Switching):
            raise SettingError("topology", "a `switching` graph serves θ and ψ alike")
        return build_network(
            build(config.topology.theta, "topology.theta"), build(config.topology.psi, "topology.psi")
        )
    graph = build(config.topology, "topology")
    return build_network(graph, graph, config.algorithm.shape)


def measured_curvature(config: Config, problem: Problem) -> Floats | None:
    """For each agent, the most that its loss can curve on the records it really has."""
    model = config.model
    limit = model.lipschitz(problem.bounds, 2)
    unseen = limit if limit < math.inf else None
    values = [model.curvature(shard) if isinstance(shard, Records) else unseen for shard in problem.shards]
    return None if None in values else np.array(values) + model.l2


def _with_automatic_step(config: Config, network: Network, problem: Problem, gains: list[Schedule]) -> Config:
    model, options, bounds = config.model, config.algorithm.step, problem.bounds
    # The step is on the wire, so where a proof may apply it must not come from the data.
    bounded = bounds.tightened().l2 < math.inf
    provable = bool(model.clip or bounded or isinstance(config.mechanism, LocalMechanism))
    public = config.algorithm.needs == "none" or (provable and not isinstance(config.mechanism, NoMechanism))
    curvature = None if public else measured_curvature(config, problem)
    if curvature is None:
        # A clipped gradient cannot blow up, so it is given the longer step that rows of length 1 bear.
        assumed = RowBounds(bounds.features, l2=1.0 if model.clip else math.sqrt(bounds.features))
        limit = model.lipschitz(bounds if bounded and not model.clip else assumed, 2)
        if limit == math.inf:
            raise SettingError("algorithm.step", "set a step: the curvature of this model is not known")
        curvature = np.full(network.size, limit + model.l2)
    largest = PowerLaw(1 / max(float(curvature.max()), 1e-12), options.decay, options.offset)
    initial = (
        bearable_step(config.algorithm, network, gains, largest, curvature, config.rounds) or largest.initial
    )
    return replace(config, algorithm=replace(config.algorithm, step=replace(options, initial=initial)))


def _links(matrix: sparse.csr_array) -> list[Links]:
    cuts, transposed = matrix.indptr[1:-1], matrix.tocsc()
    receivers = np.split(transposed.indices.astype(np.int64), transposed.indptr[1:-1])
    senders = np.split(matrix.indices.astype(np.int64), cuts)
    return [Links(*own) for own in zip(senders, np.split(matrix.data, cuts), receivers, strict=True)]


def _noises(config: Config, network: Network, arrivals: list[Arrivals]) -> list[Schedule] | list[None]:
    mechanism, clip = config.mechanism, config.model.clip
    noises = mechanism.noises(network.names)
    if noises is None:
        return [None] * network.size
    if not isinstance(mechanism, Gaussian) or mechanism.noise_multiplier is None:
        return noises
    if clip is None or arrivals[0].mode != "poisson":
        raise SettingError(
            "mechanism.noise_multiplier", "needs model.clip and a `poisson` stream; or set `noise`"
        )
    total = mechanism.noise_multiplier * clip
    return [
        replace(noise, initial=total / own.expected_batch)
        for noise, own in zip(noises, arrivals, strict=True)
    ]


def _layers(config: Config, dimension: int) -> Layers | None:
    if not (scales := getattr(config.mechanism, "layer_scales", None)):
        return None
    if len(sizes := config.model.layers(dimension)) != len(scales):
        raise SettingError(
            "mechanism.layer_scales", f"has {len(scales)} values for layers of sizes {listing(sizes)}"
        )
    return Layers(tuple(sizes), tuple(scales))


def _with_learned_layers(config: Config, problem: Problem) -> Config:
    mechanism = config.mechanism
    if not isinstance(mechanism, Quantizer) or not mechanism.precision or mechanism.layer_scales:
        return config
    if not isinstance(config.model, Neural) or problem.public is None:
        raise SettingError(
            "mechanism.precision", "needs a neural model, and data.public_fraction to learn on"
        )
    from ldpnet.models.precision import layer_grids

    scales = layer_grids(config.model, problem.public, mechanism.precision.bits, mechanism.precision.steps)
    return replace(config, mechanism=replace(mechanism, layer_scales=scales))


def _plans(
    config: Config,
    supplied: Supplied,
    network: Network,
    problem: Problem,
    gains: list[Schedule],
    seeded: Key,
    secret: Key,
) -> list[Plan]:
    features = problem.bounds.features
    dimension = config.model.dimension(features, len(problem.classes))
    if dimension > MAX_PARAMETERS:
        raise SettingError("model", f"{dimension:,} parameters are above the limit of {MAX_PARAMETERS:,}")
    step = config.algorithm.steps()
    assert step is not None
    if "step" in supplied.arrays:
        step = Tabulated(supplied.arrays["step"], step.initial)
    grids = config.mechanism.grids(network.names, supplied.arrays.get("grid"))
    gain_rounds = len(gains[0].table) if isinstance(gains[0], Tabulated) else 1
    channels = config.algorithm.channels(dimension, network.size, gain_rounds)
    layers = _layers(config, dimension)
    theta_links, psi_links = _links(network.theta), _links(network.psi)
    start = config.model.initial(dimension, Key.from_seed(config.seed, "public").generator(0, "start"))
    # Poisson batches must stay secret. Other draws need not: δ holds even for one who knows them.
    sampling = secret if config.data.stream.mode == "poisson" else seeded
    arrivals = [
        config.data.stream.arrivals(size, features, sampling, i) for i, size in enumerate(problem.sizes)
    ]
    noises = _noises(config, network, arrivals)
    faulty, presences = compile_faults(
        config.faults, network, Key.from_seed(config.seed, "public"), config.algorithm.exchanges
    )
    incoming, outgoing = ([dict[int, Link]() for _ in network.names] for _ in range(2))
    for (sender, receiver), link in faulty.items():
        incoming[receiver][sender] = outgoing[sender][receiver] = link
    return [
        Plan(
            index=i,
            name=name,
            agents=network.size,
            rounds=config.rounds,
            links={"theta": theta_links[i], "psi": psi_links[i]},
            r=float(network.r[i]),
            c=float(network.c[i]),
            channels=channels,
            algorithm=config.algorithm,
            mechanism=config.mechanism,
            model=config.model,
            shard=problem.shards[i],
            arrivals=arrivals[i],
            start=start,
            step=step,
            gain=gains[i],
            grid=grids[i] if grids else None,
            noise=noises[i],
            key=secret,
            wire_view=config.monitor.view == "wire",
            hub=network.hub,
            layers=layers,
            personal=problem.personal[i] if problem.personal else None,
            presence=presences[i],
            incoming=incoming[i],
            outgoing=outgoing[i],
            packed=isinstance(config.mechanism, Compressor)
            if config.wire == "auto"
            else config.wire == "packed",
        )
        for i, name in enumerate(network.names)
    ]
