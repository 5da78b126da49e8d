"""Starting from a trained model file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from uw_perception.datasets.dataset import match_classes
from uw_perception.errors import UserError
from uw_perception.models.detector import Detector
from uw_perception.models.file import load_model


def transfer(source: Path, model: Detector, classes: Sequence[str]) -> str:
    """Copy every tensor that fits, and the rows of the classes whose names match. Returns what was done."""
    trained, info = load_model(source)
    theirs, ours = trained.state_dict(), model.state_dict()
    kept = [(new, old) for new, old in enumerate(match_classes(classes, info.classes)) if old >= 0]
    by_class = set(model.class_rows())
    fitting = [
        name
        for name, tensor in ours.items()
        if name in theirs and theirs[name].shape[name in by_class :] == tensor.shape[name in by_class :]
    ]
    if not {name for name in ours if name.startswith("backbone.")} <= set(fitting):
        raise UserError(f"{source} is a {info.architecture}, whose backbone does not fit this recipe's architecture")
    for name in fitting:
        if name in by_class:
            for new, old in kept:
                ours[name][new] = theirs[name][old]
        else:
            ours[name].copy_(theirs[name])
    names = ", ".join(classes[new] for new, _ in kept) if by_class & set(fitting) else ""
    return f"Took {len(fitting)} of {len(ours)} tensors from {source}; classes kept: {names or 'none'}"
