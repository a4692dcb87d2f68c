"""The built-in neural networks. This module needs torch."""

import torch
from torch import nn


class Standardize(nn.Module):
    """By fixed constants that suit handwriting in [0, 1]."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return (images - 0.125) * 3


def _features(layers: list[nn.Module], shape: list[int]) -> int:
    return int(nn.Sequential(*layers)(torch.zeros(1, *shape)).numel())


def small_cnn(shape: list[int], outputs: int) -> nn.Module:
    """Two convolutions and two dense layers. Bounded activations lose less to clipping than ReLU does."""
    layers: list[nn.Module] = [Standardize(), nn.Conv2d(shape[0], 16, 8, 2, 3), nn.Tanh(), nn.MaxPool2d(2, 1)]
    layers += [nn.Conv2d(16, 32, 4, 2), nn.Tanh(), nn.MaxPool2d(2, 1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(_features(layers, shape), 32), nn.Tanh(), nn.Linear(32, outputs))


def lenet(shape: list[int], outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels, stride in ((shape[0], 2), (12, 2), (12, 1)):
        layers += [nn.Conv2d(channels, 12, 5, stride, 2), nn.Sigmoid()]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(_features(layers, shape), outputs))
    for parameter in network.parameters():
        nn.init.uniform_(parameter, -0.5, 0.5)
    return network


class _CappedConv(nn.Conv2d):
    """Max-norm 1, applied where the weights are used, as no optimizer step can apply it."""

    def forward(self, signals: torch.Tensor) -> torch.Tensor:
        return nn.functional.conv2d(signals, _capped(self.weight, 1.0), groups=self.groups)


class _CappedLinear(nn.Linear):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(features, _capped(self.weight, 0.25), self.bias)


def _capped(weight: torch.Tensor, limit: float) -> torch.Tensor:
    norms = weight.square().sum(dim=tuple(range(1, weight.ndim)), keepdim=True).sqrt()
    capped: torch.Tensor = weight / (norms / limit).clamp(min=1)
    return capped


def eegnet(shape: list[int], outputs: int, kernel: int, dropout: float) -> nn.Module:
    """One group in each norm keeps the ratios of band power between filters, which are the signal."""

    def along_time(inputs: int, filters: int, length: int) -> list[nn.Module]:
        padding = nn.ZeroPad2d(((length - 1) // 2, length // 2, 0, 0))
        return [padding, nn.Conv2d(inputs, filters, (1, length), groups=inputs, bias=False)]

    def finish(pool: int) -> list[nn.Module]:
        return [nn.GroupNorm(1, 16), nn.ELU(), nn.AvgPool2d((1, pool)), nn.Dropout(dropout)]

    layers = [
        *along_time(1, 8, kernel),
        nn.GroupNorm(1, 8),
        _CappedConv(8, 16, (shape[1], 1), groups=8, bias=False),
    ]
    layers += [
        *finish(4),
        *along_time(16, 16, 16),
        nn.Conv2d(16, 16, 1, bias=False),
        *finish(8),
        nn.Flatten(),
    ]
    return nn.Sequential(*layers, _CappedLinear(_features(layers, shape), outputs))
