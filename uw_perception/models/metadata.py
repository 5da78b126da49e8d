"""What a model file says about itself. Reading it needs no torch."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from uw_perception.errors import UserError
from uw_perception.models.architectures import DETECTORS, Config, architecture
from uw_perception.models.preprocessing import Preprocessing
from uw_perception.settings import bounded, nearest, updated

FORMAT_VERSION = 1
KEY = "uw_perception"
MAX_AP_LOSS = 0.005  # the most that a faster precision may cost, to be a default


@dataclass(frozen=True)
class ModelInfo:
    architecture: str
    config: Config
    classes: tuple[str, ...]
    preprocessing: Preprocessing = Preprocessing()
    threshold: float = bounded(0.25, 0, 1)
    training: dict[str, Any] = field(default_factory=dict)  # data, recipe and compute
    scores: dict[str, Any] = field(default_factory=dict)  # on the validation split
    activation_ranges: dict[str, Any] = field(default_factory=dict)  # layer: [low, high] of its input, for INT8

    @property
    def detector(self) -> str:
        return self.config.detector

    @property
    def keeps_accuracy_in_int8(self) -> bool:
        """Whether training measured that, on the validation split."""
        return bool(self.activation_ranges) and self.scores.get("int8_AP", -1) >= self.scores.get("AP", 0) - MAX_AP_LOSS

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **dataclasses.asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> ModelInfo:
        fields = json.loads(text)
        version = fields.pop("format_version")
        if version != FORMAT_VERSION:
            raise UserError(f"it has format version {version}, and this release reads {FORMAT_VERSION}: upgrade")
        return updated(cls("", architecture(fields["architecture"]), ()), fields)


def read_info(path: Path) -> ModelInfo:
    """Read a model file's description, having checked that the file is whole."""
    if not path.is_file():
        raise UserError(f"no model file at {path}")
    try:
        with safe_open(path, "np") as file:
            return ModelInfo.from_json((file.metadata() or {})[KEY])
    except (SafetensorError, OSError) as error:
        raise UserError(f"{path} is cut short or is not a safetensors file ({error})") from None
    except (KeyError, ValueError, AttributeError, TypeError):
        raise UserError(f"{path} is not a uw_perception model file") from None
    except UserError as error:
        raise UserError(f"cannot use {path}: {error}") from None


def find_weights(detector: str | None = None, weights: str | Path | None = None) -> Path:
    """The file to run: ``weights``, which must be ``detector``'s if both are given, or the shipped one."""
    if detector is not None and detector not in DETECTORS:
        raise UserError(f"unknown detector '{detector}': {nearest(detector, DETECTORS)}")
    if not weights:
        return Path(__file__).parents[1] / "weights" / f"{detector or DETECTORS[0]}.safetensors"
    path = Path(weights).expanduser()
    found = read_info(path).detector
    if detector not in (None, found):
        raise UserError(f"{path} holds a {found} model, not {detector}")
    return path


def named_weights(name: str) -> Path:
    """A detector's name stands for its shipped weights. Anything else is a file."""
    return find_weights(name) if name in DETECTORS else find_weights(None, name)
