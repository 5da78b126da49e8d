"""The model file: one safetensors file with the weights and their description."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from uw_perception.errors import UserError
from uw_perception.files import write_bytes
from uw_perception.models.detector import Detector
from uw_perception.models.metadata import KEY, ModelInfo, read_info


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(plain, metadata))


def save_model(path: Path, model: Detector, info: ModelInfo) -> None:
    state = model.state_dict()
    _require_finite(state, f"refusing to write {path}")
    write_tensors(path, state, {KEY: info.to_json()})


def load_model(path: Path) -> tuple[Detector, ModelInfo]:
    """Build the model that a file describes, on the CPU and in evaluation mode."""
    info = read_info(path)
    return build_model(info, path.read_bytes(), str(path)), info


def build_model(info: ModelInfo, content: bytes, name: str) -> Detector:
    """As :func:`load_model`, from a file's bytes."""
    state = safetensors.torch.load(content)
    _require_finite(state, f"cannot use {name}")
    try:
        model = info.config.build(len(info.classes))
        model.load_state_dict(state)
    except (RuntimeError, ValueError):
        raise UserError(f"the tensors in {name} do not fit the {info.architecture} that it describes") from None
    return model.eval()


def _require_finite(state: Mapping[str, Tensor], context: str) -> None:
    for name, tensor in state.items():
        if not tensor.isfinite().all():
            raise UserError(f"{context}: {name} is not finite")
