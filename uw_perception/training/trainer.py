"""One optimisation step, and all the state that the next one depends on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from uw_perception.errors import UserError
from uw_perception.models.detector import Detector
from uw_perception.models.file import load_model
from uw_perception.models.metadata import named_weights
from uw_perception.process import processor_has
from uw_perception.training.batches import Pixels
from uw_perception.training.optimizers import Average, build_optimizers, set_rates
from uw_perception.training.parallel import Team
from uw_perception.training.recipe import Recipe

MAX_FAILED_STEPS = 30  # in a row; loss scaling needs up to 16 to find its range


@dataclass
class Position:
    """How far a run has come."""

    seen: int = 0  # pictures
    steps: int = 0
    seconds: float = 0.0
    validation_seconds: float = 0.0
    validated: float = 0.0  # the progress at the last validation
    best: float = -1.0


def working_precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    native = processor_has("_bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class Trainer:
    def __init__(self, model: Detector, recipe: Recipe, images: int, team: Team, input_stage: nn.Module) -> None:
        self.recipe, self.position = recipe, Position()
        self._images, self._team, self._input_stage = images, team, input_stage
        self._dtype = working_precision(team.device) if recipe.precision == "auto" else torch.float32
        self._failures = 0
        self.model = model
        teacher = load_model(named_weights(recipe.teacher))[0] if recipe.teacher else None
        self.objective = model.objective(dense=recipe.dense_supervision, teacher=teacher).train()
        self.objective.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if recipe.optimizer.backbone_lr == 0:
            model.get_submodule("backbone").eval().requires_grad_(False)
        self.average = Average(model, recipe.optimizer)
        fast = torch.bfloat16 if self._dtype == torch.bfloat16 else torch.float32
        self.optimizers = build_optimizers(self.objective, recipe.optimizer, fast)
        self.scaler = torch.amp.GradScaler(team.device.type, enabled=self._dtype == torch.float16)
        self._forward = team.wrap(self.objective, joint_norm=recipe.joint_norm)

    @property
    def progress(self) -> float:
        """The share of the run that is done, by its epochs or its time budget."""
        by_time = self.position.seconds / 60 / self.recipe.minutes if self.recipe.minutes else 0
        return min(max(self.position.seen / (self.recipe.epochs * self._images), by_time), 1)

    def step(self, batches: Iterator[Pixels], batch_size: int) -> dict[str, float]:
        """Take one step, and return its losses and rate. A step that is not finite changes no weight."""
        settings, position = self.recipe.optimizer, self.position
        warmup = max(settings.warmup_steps * self.recipe.batch, settings.warmup_epochs * self._images, 1)
        warmth = min((position.seen + batch_size) / warmup, 1)
        progress = self.progress
        if self.recipe.minutes:
            warmth = max(warmth, min(position.seconds / 60 / self.recipe.minutes * 10, 1))
        if settings.by_epoch:
            progress -= position.seen % self._images / (self.recipe.epochs * self._images)
        rate = set_rates(self.optimizers, settings, progress, warmth)

        self.objective.zero_grad()
        for _ in range(max(round(1 + (settings.summed_batch / batch_size - 1) * warmth), 1)):
            losses = self._backward(next(batches), batch_size if settings.summed_batch else 1)
            position.seen += batch_size
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.clip_grad_norm_(self.objective.parameters(), settings.clip, foreach=True)
        *values, size = torch.stack([*losses.values(), norm]).tolist()  # the step's one wait for the device
        if np.isfinite(size):
            for optimizer in self.optimizers:
                optimizer.step()
            position.steps += 1
            self.average.update(position.steps)
            self._failures = 0
        else:
            self._recover()
        self.scaler.update()
        return {"lr": rate, **dict(zip(losses, values, strict=True))} if np.isfinite(size) else {}

    def _backward(self, pixels: Pixels, weight: float) -> dict[str, Tensor]:
        seed = np.random.SeedSequence([self.recipe.seed, self.position.seen, self._team.rank])
        torch.manual_seed(int(seed.generate_state(1)[0]))
        batch = pixels.to(self._team.device)
        batch = batch._replace(images=self._input_stage(batch.images))
        reduced = self._dtype != torch.float32
        with torch.autocast(self._team.device.type, self._dtype if reduced else None, enabled=reduced):
            losses = self._forward(batch)
        losses["class"] = losses["class"] * self.recipe.class_weight
        self.scaler.scale(torch.stack(list(losses.values())).sum() * weight).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def _recover(self) -> None:
        """The forward pass has already updated the running statistics: replace any that it spoiled."""
        self._failures += 1
        if self._failures >= MAX_FAILED_STEPS:
            raise UserError("training diverged: lower optimizer.lr. The saved files hold the last finite state")
        averaged = dict(self.average.model.named_buffers(prefix="model"))
        for name, buffer in self.objective.named_buffers():
            buffer.copy_(buffer.where(buffer.isfinite(), averaged.get(name, 1)))
