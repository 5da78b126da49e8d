"""The checkpoint: one safetensors file from which a run goes on exactly where it stopped."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from uw_perception.errors import UserError
from uw_perception.models.file import write_tensors
from uw_perception.training.trainer import Position, Trainer

FORMAT_VERSION = 1
KEY = "uw_perception_checkpoint"


def save_checkpoint(path: Path, trainer: Trainer, run: dict[str, Any]) -> None:
    """``run`` holds whatever else the run must remember, as JSON."""
    parts = {"objective": trainer.objective.state_dict(), "average": trainer.average.model.state_dict()}
    names: dict[Tensor, str] = {weight: name for name, weight in trainer.objective.named_parameters()}
    for optimizer in trainer.optimizers:
        parts |= {f"optimizer/{names[weight]}": state for weight, state in optimizer.state.items()}
    description = {
        "format_version": FORMAT_VERSION,
        "recipe": dataclasses.asdict(trainer.recipe),
        "position": dataclasses.asdict(trainer.position),
        "scaler": trainer.scaler.state_dict(),
        **run,
    }
    tensors = {f"{part}/{name}": tensor for part, state in parts.items() for name, tensor in state.items()}
    write_tensors(path, tensors, {KEY: json.dumps(description)})


def read_description(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "np") as file:
            description = json.loads((file.metadata() or {})[KEY])
    except (SafetensorError, KeyError, ValueError):
        raise UserError(f"{path} is cut short or is not a checkpoint") from None
    if description["format_version"] != FORMAT_VERSION:
        raise UserError(f"{path} has format version {description['format_version']}: upgrade uw_perception")
    return description


def restore(path: Path, trainer: Trainer) -> None:
    description = read_description(path)
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in safetensors.torch.load_file(path).items():
        part, name = key.rsplit("/", 1)
        parts.setdefault(part, {})[name] = tensor
    trainer.objective.load_state_dict(parts["objective"])
    trainer.average.model.load_state_dict(parts["average"])
    names: dict[Tensor, str] = {weight: name for name, weight in trainer.objective.named_parameters()}
    for optimizer in trainer.optimizers:
        for weight in (weight for group in optimizer.param_groups for weight in group["params"]):
            for name, saved in parts.get(f"optimizer/{names[weight]}", {}).items():
                # In the weight's own memory layout, as the optimiser made it.
                optimizer.state[weight][name] = weight.detach().clone().copy_(saved) if saved.ndim else saved
    if description["scaler"]:
        trainer.scaler.load_state_dict(description["scaler"])
    trainer.position = Position(**description["position"])
