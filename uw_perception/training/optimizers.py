"""Optimisers, their schedule, and the weight average."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from uw_perception.models.detector import Detector
from uw_perception.training.recipe import Optimizer as Settings

NORMS = (nn.modules.batchnorm._BatchNorm, nn.GroupNorm, nn.LayerNorm)
MUON_LEAST_SIDE = 16  # thinner matrices, such as depthwise kernels and class rows, stay with AdamW


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised (Jordan et al., 2024) and scaled to the size of an AdamW step.

    Unlike torch's own, it takes convolution kernels, and works on all matrices of one shape at once.
    """

    def __init__(self, groups: list[dict[str, Any]], momentum: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "momentum": momentum})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                state = self.state[weight]
                if not state:
                    state["velocity"] = torch.zeros_like(weight)
                state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                direction = weight.grad.lerp(state["velocity"], group["momentum"]).flatten(1)
                by_shape[direction.shape].append((weight, direction))
            for shape, members in by_shape.items():
                updates = _orthogonalised(torch.stack([direction for _, direction in members]), self._dtype)
                for (weight, _), update in zip(members, updates, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * 0.2 * math.sqrt(max(shape)))


def _orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype).contiguous()
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT if tall else x).float()


def build_optimizers(objective: nn.Module, settings: Settings, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    members = defaultdict(list)
    for path, module in objective.named_modules():
        for name, weight in module.named_parameters(recurse=False):
            if weight.requires_grad:
                bias = name.endswith("bias")
                decays = not isinstance(module, NORMS) and (settings.decay_biases or not bias)
                matrix = weight.ndim > 1 and min(len(weight), weight[0].numel()) >= MUON_LEAST_SIDE
                muon = settings.name == "muon" and matrix and not isinstance(module, nn.Embedding)
                members[muon, bias, decays, "backbone" in path.split(".")].append(weight)
    groups: dict[bool, list[dict[str, Any]]] = {False: [], True: []}
    for (muon, bias, decays, backbone), weights in members.items():
        groups[muon].append(
            {
                "params": weights,
                "weight_decay": settings.weight_decay * decays,
                "full_lr": settings.lr * (settings.backbone_lr if backbone else 1),
                "first_lr": settings.warmup_bias_lr * bias,
            }
        )
    if settings.name == "sgd":
        return [torch.optim.SGD(groups[False], settings.lr, settings.momentum, nesterov=settings.momentum > 0)]
    adam = torch.optim.AdamW(groups[False], betas=(settings.momentum, 0.99 if groups[True] else 0.999), foreach=True)
    return [adam, Muon(groups[True], settings.momentum, dtype)] if groups[True] else [adam]


def set_rates(optimizers: list[torch.optim.Optimizer], settings: Settings, progress: float, warmth: float) -> float:
    """Set the rates for a run that is ``progress`` done and ``warmth`` through its warm-up; return the main one."""
    fallen = max(progress - settings.hold, 0) / (1 - settings.hold) if settings.hold < 1 else 0
    share = 1 - (1 - settings.final_lr) * min(fallen, 1)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = group["first_lr"] * (1 - warmth) + group["full_lr"] * share * warmth
            if settings.warmup_momentum is not None and "momentum" in group:
                group["momentum"] = settings.warmup_momentum * (1 - warmth) + settings.momentum * warmth
    return settings.lr * share * warmth


class Average:
    """An exponential moving average of a model, its running statistics included."""

    def __init__(self, model: Detector, settings: Settings) -> None:
        self.model = copy.deepcopy(model).eval().requires_grad_(False)
        self._settings = settings
        self._own, self._live = (
            [tensor for tensor in source.state_dict().values() if tensor.is_floating_point()]
            for source in (self.model, model)
        )

    def update(self, step: int) -> None:
        decay = self._settings.ema * (1 - math.exp(-step / self._settings.ema_warmup))
        torch._foreach_lerp_(self._own, self._live, 1 - decay)
