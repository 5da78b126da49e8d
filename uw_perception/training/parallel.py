"""The processes of one run, as torchrun starts them. A lone process is a team of one."""

from __future__ import annotations

import os
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

T = TypeVar("T")


class Team:
    def __init__(self, device: str) -> None:
        self.rank, self.size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self.device = torch.device(device)
        if self.device.type == "cuda":
            if self.size > 1 or self.device.index is None:
                self.device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.cuda.set_device(self.device)
        if self.size > 1:
            if not dist.is_initialized():
                dist.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
            self._hosts: Any = dist.new_group(backend="gloo")  # agreeing on plain values must not wait for a GPU

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes files."""
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Every process's ``value``, by rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, group=self._hosts)
        return values

    def wrap(self, objective: nn.Module, *, joint_norm: bool) -> nn.Module:
        """Make ``objective`` give the gradients of the joint batch, with ``joint_norm`` its statistics too."""
        if self.size == 1:
            return objective
        for module in objective.modules():
            if joint_norm and type(module) is nn.BatchNorm2d:
                module.__class__ = JointBatchNorm
        # Some parameters get no gradient: the enhanced stream's last layer, or denoising in a batch without boxes.
        return nn.parallel.DistributedDataParallel(objective, find_unused_parameters=True)


def interleaved(shares: list[list[T]]) -> list[T]:
    """Undo ``items[rank::size]``."""
    return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]


class JointBatchNorm(nn.BatchNorm2d):
    """Batch normalisation over all processes. torch's SyncBatchNorm does this on GPUs only."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        variance, mean = torch.var_mean(x.float(), (0, 2, 3), correction=0)
        count = torch.full_like(mean, x.numel() / len(mean), dtype=torch.float64)
        sums = _Sum.apply(torch.stack([count, count * mean, count * (variance + mean.double().square())]))
        count, mean = sums[0].detach(), sums[1] / sums[0]
        variance = (sums[2] / count - mean.square()).float()
        with torch.no_grad():
            self.running_mean.lerp_(mean.float(), self.momentum)
            self.running_var.lerp_((variance * count / (count - 1)).float(), self.momentum)
        scale = self.weight * (variance + self.eps).rsqrt()
        return ((x - mean.float()[:, None, None]) * scale[:, None, None] + self.bias[:, None, None]).to(x.dtype)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, part: Tensor) -> Tensor:
        total = part.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return _Sum.forward(context, gradient)
