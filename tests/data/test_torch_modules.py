"""Ordinary torch modules, against what torch itself computes one record at a time."""

import copy
import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from support import trace_bytes

import ldpnet
from ldpnet.records import Records

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

RNG = np.random.default_rng(5)
REALS, TOKENS = RNG.normal(size=(7, 4, 3)), RNG.integers(0, 9, (7, 4))
LABELS = np.arange(7) % 3
SETTINGS = {"graph": [[0, 1], [1, 0]], "rounds": 4, "step": 0.3, "grid": 1e-3, "engine": "inline"}


class Then(nn.Module):
    """`step(layer, x)`, and a dense layer on its `width` numbers."""

    def __init__(self, layer, step, width):
        super().__init__()
        self.layer, self.step, self.head = layer, step, nn.Linear(width, 3)

    def forward(self, x):
        return self.head(self.step(self.layer, x))


def flat(layer, x):
    return layer(x).flatten(1)


def last(layer, x):
    return layer(x)[0][:, -1]


def packed(layers, x):
    lengths = (x != 0).sum(dim=1)
    rows = nn.utils.rnn.pack_padded_sequence(layers[0](x), lengths, batch_first=True, enforce_sorted=False)
    return layers[1](rows)[1][0]


def with_statistics(norm):
    norm.running_mean.normal_()
    norm.running_var.uniform_(2, 3)
    return norm


def encoder():
    return nn.TransformerEncoderLayer(3, 1, 5, batch_first=True)


ON_REALS = {
    "gru": lambda: Then(nn.GRU(3, 2, 2, batch_first=True, bidirectional=True, dropout=0.5), last, 4),
    "rnn": lambda: Then(nn.RNN(3, 2, batch_first=True), last, 2),
    "lstm": lambda: Then(nn.LSTM(3, 2, batch_first=True), last, 2),
    "cell": lambda: Then(nn.LSTMCell(12, 2), lambda cell, x: cell(x.flatten(1))[0], 2),
    "attention": lambda: Then(
        nn.MultiheadAttention(3, 1, batch_first=True), lambda a, x: a(x, x, x)[0][:, 0], 3
    ),
    "encoder": lambda: Then(encoder(), flat, 12),
    "frozen encoder": lambda: Then(encoder().requires_grad_(False), flat, 12),
    "branch": lambda: Then(nn.Linear(3, 1), lambda one, x: flat(one, x if x.sum() > 0 else -x), 4),
    "frozen norm": lambda: Then(with_statistics(nn.BatchNorm1d(4)).requires_grad_(False), flat, 12),
    "eval norm": lambda: Then(with_statistics(nn.BatchNorm1d(4)).eval(), flat, 12),
    "sync norm": lambda: Then(with_statistics(nn.SyncBatchNorm(4)), flat, 12).eval(),
    "double": lambda: Then(nn.Linear(3, 1), lambda one, x: flat(one, x.double()), 4).double(),
    "weight norm": lambda: Then(nn.utils.parametrizations.weight_norm(nn.Linear(3, 2)), flat, 8),
}
ON_TOKENS = {
    "padding": lambda: Then(nn.Embedding(9, 2, padding_idx=int(TOKENS[0, 0])), flat, 8),
    "sparse": lambda: Then(nn.Embedding(9, 2, sparse=True), flat, 8),
    "by frequency": lambda: Then(nn.Embedding(9, 2, scale_grad_by_freq=True), flat, 8),
    "max norm": lambda: Then(nn.Embedding(9, 2, max_norm=0.5), flat, 8),
    "bag": lambda: Then(nn.EmbeddingBag(9, 2, padding_idx=1), flat, 2),
    "packed": lambda: Then(nn.ModuleList([nn.Embedding(9, 2), nn.GRU(2, 2)]), packed, 2),
    "one hot": lambda: Then(nn.Flatten(), lambda flatten, x: flatten(F.one_hot(x, 9)).float(), 36),
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(3)


def fitted(module, rows, **options):
    model = ldpnet.torch_model(module, **options).fitted(rows.shape[1:], 3)
    return model, model.initial(0, RNG), Records(model.prepare(rows.reshape(len(rows), -1)), LABELS)


def by_torch(module, rows):
    gradients = []
    for row, label in zip(torch.tensor(rows), torch.tensor(LABELS), strict=True):
        own = copy.deepcopy(module).eval()
        F.cross_entropy(
            own(row[None].float() if row.is_floating_point() else row[None]), label[None]
        ).backward()
        gradients.append(torch.cat([p.grad.to_dense().ravel() for p in own.parameters() if p.requires_grad]))
    return torch.stack(gradients).double().numpy()


def arguments(model, rows=REALS, **more):
    return SETTINGS | {"model": model, "data": [(rows, LABELS), (rows[::-1], LABELS)]} | more


@pytest.mark.parametrize("name", [*ON_REALS, *ON_TOKENS])
def test_each_record_is_clipped_on_its_own(name):
    module, rows = (ON_REALS[name](), REALS) if name in ON_REALS else (ON_TOKENS[name](), TOKENS)
    before, singles = copy.deepcopy(module.state_dict()), by_torch(module, rows)
    clip, weights = np.median(lengths := np.linalg.norm(singles, axis=1)), np.linspace(0.5, 2, 7)
    model, theta, records = fitted(module, rows, clip=clip)
    expected = (weights * np.minimum(1, clip / lengths)) @ singles
    np.testing.assert_allclose(model.gradient(theta, records, weights), expected, atol=1e-3 * clip)
    assert all(torch.equal(value, before[key]) for key, value in module.state_dict().items())


@pytest.mark.parametrize("mode", ["train", "eval"])
def test_a_frozen_backbone_is_a_fixed_map_without_a_clip_too(mode):
    norms = [
        nn.BatchNorm1d(4),
        nn.BatchNorm1d(4, affine=False),
        nn.InstanceNorm1d(4, track_running_stats=True),
    ]
    layers = [nn.Linear(3, 3), *map(with_statistics, norms), nn.Dropout(0.5 if mode == "eval" else 0)]
    module = Then(nn.Sequential(*layers).requires_grad_(False), flat, 12).train(mode == "train")
    model, theta, records = fitted(module, REALS)
    expected = by_torch(module, REALS).sum(axis=0)
    np.testing.assert_allclose(model.gradient(theta, records, np.ones(7)), expected, atol=1e-5)


@pytest.mark.parametrize("norm", [{}, {"track_running_stats": False}])
def test_a_batch_norm_without_statistics_to_keep_becomes_group_norm(norm):
    module = Then(nn.BatchNorm1d(4, **norm), flat, 12).eval()
    model, theta, records = fitted(module, REALS)
    module.layer = nn.GroupNorm(1, 4)
    expected = by_torch(module, REALS).sum(axis=0)
    np.testing.assert_allclose(model.gradient(theta, records, np.ones(7)), expected, atol=1e-5)


class Remembering(nn.Linear):
    def __init__(self, where):
        super().__init__(12, 3)
        self.where, self.attribute, self.tensor, self.list = where, 0, torch.zeros(12), []
        self.array = np.zeros(12, np.float32)
        self.register_buffer("buffer", torch.zeros(12))
        self.frozen = nn.Parameter(torch.zeros(12), requires_grad=False)

    def forward(self, x):
        x = x.flatten(1)
        past = self.attribute + self.tensor + self.buffer + self.frozen + sum(self.list)
        past = past + torch.tensor(self.array)
        if self.where == "array":
            self.array += x.mean(dim=0).numpy()
        elif self.where == "attribute":
            self.attribute = x.mean(dim=0)
        elif self.where == "list":
            self.list.append(x.mean(dim=0))
        else:
            getattr(self, self.where).data += x.mean(dim=0)
        return super().forward(x + past)


@pytest.mark.parametrize("where", ["attribute", "tensor", "array", "list", "buffer", "frozen"])
def test_a_module_cannot_carry_one_record_to_the_next(where):
    module = Remembering(where)
    model, theta, records = fitted(module, REALS, clip=1000)
    model.losses(theta[None], records)
    for _ in range(2):
        np.testing.assert_allclose(
            model.clipped_gradients(theta, records), by_torch(module, REALS), atol=1e-5
        )


def keep(store, layer, given, output):
    store["seen"] = output.detach()


class Hooked(nn.Module):
    """A hook takes the features out of a backbone."""

    def __init__(self):
        super().__init__()
        self.backbone, self.head, self.store = nn.Linear(3, 3).requires_grad_(False), nn.Linear(12, 3), {}
        self.backbone.register_forward_hook(partial(keep, self.store))

    def forward(self, x):
        self.backbone(x)
        return self.head(self.store["seen"].flatten(1))


def test_a_hook_gives_the_features_of_this_record():
    module = Hooked()
    model, theta, records = fitted(module, REALS, clip=1000)
    np.testing.assert_allclose(model.clipped_gradients(theta, records), by_torch(module, REALS), atol=1e-5)


class Centring(nn.Module):
    def __init__(self):
        super().__init__()
        self.running = SimpleNamespace(mean=np.zeros((4, 3), np.float32))

    def forward(self, x):
        self.running.mean += 0.01 * (x.numpy().mean(axis=0) - self.running.mean)
        return x - torch.tensor(self.running.mean)


def test_draws_from_python_are_not_taken_for_a_state():
    module = Then(nn.Flatten(), lambda flatten, x: flatten(x) * random.random(), 12)
    assert ldpnet.run(**arguments(ldpnet.torch_model(module, clip=1))).status == "complete"


def test_a_module_may_change_its_input_in_place():
    module = Then(nn.Flatten(), lambda flatten, x: flatten(x.div_(4)), 12)
    model, theta, records = fitted(module, REALS)
    expected = F.cross_entropy(module(torch.tensor(REALS).float()), torch.tensor(LABELS), reduction="none")
    np.testing.assert_allclose(model.losses(np.array([theta] * 2), records), [expected.tolist()] * 2, 1e-5)


@pytest.mark.parametrize(
    ("make", "clip", "expected"),
    [
        (lambda: Then(nn.Dropout(0.001), flat, 12), 1, True),
        (lambda: Then(nn.Dropout(), flat, 12).eval(), 1, True),
        (lambda: Then(nn.Flatten(), lambda f, x: F.dropout(f(x), training=f.training), 12), 1, True),
        (lambda: Then(nn.InstanceNorm1d(4, track_running_stats=True), flat, 12), 1, True),
        (ON_REALS["gru"], 1, True),
        (ON_REALS["encoder"], 1, True),
        (ON_REALS["encoder"], None, False),
        (ON_REALS["attention"], 1, False),
        (lambda: Then(encoder().requires_grad_(False).eval(), flat, 12), 1, False),
        (lambda: Then(nn.Sequential(nn.Dropout(0), nn.BatchNorm1d(4)), flat, 12), 1, False),
        (Hooked, 1, False),
    ],
)
def test_check_says_when_a_clip_turns_dropout_off(make, clip, expected):
    warnings = ldpnet.check(**arguments(ldpnet.torch_model(make(), clip=clip)))["warnings"]
    assert any("dropout is off" in warning for warning in warnings) == expected


def checkpointed(layer, x):
    return torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False).flatten(1)


def dropping():
    return Then(nn.GRU(3, 8, batch_first=True), lambda gru, x: F.dropout(last(gru, x)), 8)


def test_the_dropout_of_a_record_does_not_depend_on_the_others():
    model, theta, records = fitted(dropping(), REALS, clip=0.1)
    each = model.clipped_gradients(theta, records)
    np.testing.assert_array_equal(model.clipped_gradients(theta, records[np.array([5, 2])]), each[[5, 2]])
    assert len({tuple(row) for row in each[:, -11:-3] == 0}) > 1


def test_a_run_record_by_record_is_the_same_on_both_engines_and_when_resumed(tmp_path):
    module = dropping()
    module.head = nn.utils.parametrizations.weight_norm(module.head)
    model = ldpnet.torch_model(module, clip=1)
    whole = ldpnet.run(**arguments(model, engine="processes"), out=tmp_path / "whole")
    ldpnet.run(**arguments(model), out=tmp_path / "inline")
    assert trace_bytes(tmp_path / "whole") == trace_bytes(tmp_path / "inline")
    assert ldpnet.verify(tmp_path / "whole", model=model).ok
    ldpnet.run(**arguments(model, rounds=2), out=tmp_path / "half")
    np.testing.assert_array_equal(ldpnet.resume(tmp_path / "half", rounds=4, model=model).theta, whole.theta)


class Wrapped(nn.Module):
    def __init__(self, module, wrap):
        super().__init__()
        self.module, self.wrap = module, wrap

    def forward(self, x):
        return self.wrap(self.module(x))


@pytest.mark.parametrize("clip", [None, 1])
@pytest.mark.parametrize(
    "wrap", [lambda y: (y, None), lambda y: {"hidden": -y, "logits": y}, lambda y: y.squeeze().flatten(1)]
)
def test_scores_may_come_wrapped_or_squeezed(wrap, clip):
    plain = Then(nn.Identity(), flat, 12)
    one_a_round = {"data.stream": {"mode": "resample", "per_round": 1}, "algorithm.gradient": "batch"}
    found, expected = (
        ldpnet.run(**arguments(ldpnet.torch_model(module, clip=clip), grid=1e-7), settings=one_a_round).theta
        for module in (Wrapped(plain, wrap), plain)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "float64"])
def test_any_precision_trains_in_single(precision):
    module = Then(with_statistics(nn.BatchNorm1d(4)).eval(), flat, 12).to(getattr(torch, precision))
    found = ldpnet.run(**arguments(module)).theta
    assert module.head.weight.dtype == getattr(torch, precision)
    np.testing.assert_array_equal(found, ldpnet.run(**arguments(module.float())).theta)


class Activated(nn.BatchNorm1d):
    def __init__(self):
        super().__init__(4)
        self.act = nn.ReLU()


def closed_over():
    dense = nn.Linear(3, 1)
    return Then(dense, lambda _, x: flat(dense, x), 4)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: Then(nn.Identity(), flat, 12).requires_grad_(False), "not frozen"),
        (lambda: Then(nn.LazyLinear(1), flat, 4), "lazy"),
        (lambda: Then(Activated(), flat, 12), "cannot take the place of Activated"),
        (lambda: Wrapped(Then(nn.Identity(), flat, 12), lambda y: y.sigmoid().mul_(2)), "inplace"),
        (lambda: Wrapped(Then(nn.Identity(), flat, 12), lambda y: y.tolist()), "not a tensor"),
        (lambda: Then(nn.Flatten(), lambda f, x: F.batch_norm(f(x), None, None, training=True), 12), "mixes"),
        (closed_over, "through a closure"),
        (lambda: Then(Centring(), flat, 12), "may carry records along"),
        (lambda: Then(nn.Linear(3, 1), checkpointed, 4), "checkpointing"),
    ],
)
def test_check_refuses_what_cannot_train(make, expected):
    with pytest.raises(ldpnet.InputError, match=expected):
        ldpnet.check(**arguments(ldpnet.torch_model(make(), clip=1)))


def test_check_shows_a_module_no_record():
    seen = []
    module = Then(nn.Embedding(9, 2), lambda table, x: seen.append(x.max().item()) or flat(table, x), 8)
    ldpnet.check(**arguments(ldpnet.torch_model(module, clip=1), TOKENS))
    assert max(seen) == 1


@pytest.mark.parametrize(
    ("rows", "settings", "expected"),
    [
        (TOKENS, {"data.bound": 1}, "would change"),
        (TOKENS + 0.5, {}, "from 0 to 8 in column 0"),
        (np.add(TOKENS, [0, 0, 9, 0]), {}, "from 0 to 8 in column 2"),
        (np.add(TOKENS, [0, 0, 0, 2**24]), {}, "to 16777215 in column 3"),
    ],
)
def test_indices_are_never_changed_to_fit(rows, settings, expected):
    module = Then(nn.Embedding(9, 2), lambda table, x: flat(table, x[:, :3]), 6)
    with pytest.raises(ldpnet.InputError, match=expected):
        ldpnet.check(**arguments(module, rows), settings=settings)


class Pairs(torch.utils.data.Dataset):
    def __len__(self):
        return 7

    def __getitem__(self, index):
        return torch.tensor(REALS[index]), int(LABELS[index])


def test_datasets_and_tensors_are_read_as_arrays_are():
    module, x, y = Then(nn.Conv1d(4, 1, 2), flat, 2), torch.tensor(REALS), torch.tensor(LABELS)
    expected = ldpnet.run(
        **arguments(ldpnet.torch_model(module, shape=[4, 3]), data=[(REALS.reshape(7, -1), LABELS)] * 2)
    )
    tensors = torch.utils.data.TensorDataset(x, y)
    for own in (
        Pairs(),
        torch.utils.data.Subset(tensors, range(7)),
        list(tensors),
        (x.clone().requires_grad_(), F.one_hot(y)),
        (x.to_sparse(), list(y)),
        (list(x), y[:, None].bfloat16()),
    ):
        np.testing.assert_array_equal(
            ldpnet.run(**arguments(module, data={0: own, 1: own})).theta, expected.theta
        )
    with pytest.raises(ldpnet.InputError, match="loader's `dataset`"):
        ldpnet.check(**arguments(module, data=[torch.utils.data.DataLoader(tensors)] * 2))
