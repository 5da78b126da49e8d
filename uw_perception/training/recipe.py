"""A recipe: everything that decides a training run, read from a short YAML file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from uw_perception.errors import UserError
from uw_perception.files import read_yaml
from uw_perception.models.architectures import Config, architecture
from uw_perception.models.metadata import read_info
from uw_perception.models.preprocessing import Preprocessing
from uw_perception.settings import bounded, merged, nearest, updated

SHIPPED = Path(__file__).parent / "recipes"


@dataclass(frozen=True)
class Augmentation:
    layout: Literal["patches", "mosaic", "crop"] = "patches"
    canvas: tuple[int, int] = bounded((320, 320), 64, 4096)  # width, height
    sides: tuple[int, ...] = bounded((), 64, 4096)  # if given, each batch draws a square canvas from these
    mosaic: float = bounded(0.0, 0, 1)  # this and the other shares are probabilities
    grid: tuple[int, int] = bounded((2, 2), 1, 8)  # patches: the columns and rows of a mosaic
    scale: tuple[float, float] = bounded((1.0, 1.0), 0.05, 20)
    focus: float = bounded(0.0, 0, 1)  # patches: a patch is cut around an object, rare classes first
    zoom_out: float = bounded(0.0, 0, 1)  # crop
    iou_crop: float = bounded(0.0, 0, 1)  # crop
    flip: float = bounded(0.5, 0, 1)  # left to right
    flip_vertical: float = bounded(0.0, 0, 1)
    hsv: tuple[float, float, float] = bounded((0.0, 0.0, 0.0), 0, 1)  # gains of hue, saturation and value
    photometric: float = bounded(0.0, 0, 1)
    water: float = bounded(0.0, 0, 1)  # colour cast, haze and contrast
    recolour: float = bounded(0.0, 0, 1)  # channel mixing or greyscale
    blur: float = bounded(0.0, 0, 1)
    retinex: float = bounded(0.0, 0, 1)  # the enhanced image in place of the raw one


@dataclass(frozen=True)
class Optimizer:
    name: Literal["muon", "adamw", "sgd"] = "muon"
    lr: float = bounded(0.004, 0)
    backbone_lr: float = bounded(1.0, 0)  # as a share of lr; 0 freezes the backbone
    momentum: float = bounded(0.9, 0, 1)
    weight_decay: float = bounded(0.05, 0)
    decay_biases: bool = False
    clip: float = bounded(10.0, 0)  # the gradient's norm
    summed_batch: int = bounded(0, 0)  # if given, gradients are summed over this many images a step
    warmup_steps: int = bounded(100, 0)
    warmup_epochs: float = bounded(0.0, 0)  # the longer of the two holds
    warmup_bias_lr: float = bounded(0.0, 0)
    warmup_momentum: float | None = bounded(None, 0, 1)
    hold: float = bounded(0.3, 0, 1)  # the share of the run before the rate starts to fall, linearly
    final_lr: float = bounded(0.01, 0, 1)  # as a share of lr
    by_epoch: bool = False  # the rate changes only between epochs
    ema: float = bounded(0.998, 0, 1)
    ema_warmup: float = bounded(500.0, 1)  # steps


@dataclass(frozen=True)
class Finish:
    """The last part of a run, on pictures more like the real ones."""

    share: float = bounded(0.0, 0, 1)
    batch: int | None = bounded(None, 1)
    augmentation: dict[str, Any] = field(default_factory=dict)  # changes to the main one


@dataclass(frozen=True)
class Recipe:
    architecture: str = "yolo_dafs_compact"
    model: dict[str, Any] = field(default_factory=dict)  # changes to the architecture's fields
    preprocessing: Preprocessing = Preprocessing()
    pretrained_backbone: bool = False  # downloads ImageNet weights
    dense_supervision: bool = False
    teacher: str | None = None  # a YOLO-DAFS for a UCF-DETR to imitate: a model file, or yolo_dafs for the shipped one
    class_weight: float = bounded(1.0, 0)  # of the class loss, as a multiple of the paper's
    epochs: float = bounded(100.0, 1e-6)
    minutes: float | None = bounded(None, 1e-6)  # the schedule ends at whichever comes first
    batch: int = bounded(16, 1)  # over all processes
    seed: int = bounded(0, 0)
    optimizer: Optimizer = Optimizer()
    augmentation: Augmentation = Augmentation()
    finish: Finish = Finish()
    validations: int = bounded(10, 1)  # spread evenly over the run
    precision: Literal["auto", "float32"] = "auto"
    joint_norm: bool = True  # batch statistics over all processes; false is faster, and keeps each to its own
    workers: int | None = bounded(None, 0)  # loader processes; by default none on a CPU, up to 8 for a GPU
    cache_gb: float = bounded(2.0, 0)  # decoded images kept in memory, over all workers

    @property
    def config(self) -> Config:
        return updated(architecture(self.architecture), self.model, "model.")

    def stage(self, finishing: bool) -> tuple[int, Augmentation]:
        """The batch size and augmentation of the main part or the finish."""
        if not finishing:
            return self.batch, self.augmentation
        changed = updated(self.augmentation, self.finish.augmentation, "finish.augmentation.")
        return self.finish.batch or self.batch, changed


# These change how long a run takes or where it ends, so a resumed run may differ in them.
ADJUSTABLE = frozenset({"epochs", "minutes", "validations", "joint_norm", "workers", "cache_gb"})


def shipped_recipes() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_recipe(
    name: str | Path,
    *changes: Mapping[str, Any],
    start_from: Path | None = None,
    earlier: Mapping[str, Any] | None = None,
) -> Recipe:
    """Read a shipped recipe by name, or a file, and lay ``changes`` over it in order.

    What the file leaves unsaid about the model comes from the model file ``start_from``. A run that resumes
    gives its ``earlier`` recipe, which holds every change that it was started with.
    """
    fields = _fields(str(name), Path(), ())
    if earlier is not None:
        if fields.get("architecture", earlier["architecture"]) != earlier["architecture"]:
            raise UserError(f"the run to resume trains {earlier['architecture']}, not {fields['architecture']}")
        fields = dict(earlier)
    elif (
        start_from is not None
        and fields.get("architecture", (info := read_info(start_from)).architecture) == info.architecture
    ):
        model = {
            "architecture": info.architecture,
            "model": asdict(info.config),
            "preprocessing": asdict(info.preprocessing),
        }
        fields = merged(model, fields)
    for change in changes:
        fields = merged(fields, change)
    recipe = updated(Recipe(), fields)
    _ = recipe.config  # a mistake here or in the finish must not wait for its turn
    for _, augmentation in (recipe.stage(False), recipe.stage(True)):
        if any(side % 32 for side in (*augmentation.canvas, *augmentation.sides)):
            raise UserError("'canvas' and 'sides' must be multiples of 32")
    return recipe


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """Turn ['optimizer.lr=0.01'] into nested fields."""
    fields: dict[str, Any] = {}
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            equals = ""
        if not equals:
            raise UserError(f"cannot read '{assignment}': write field=value, as in optimizer.lr=0.001")
        for key in reversed(path.strip().split(".")):
            value = {key: value}
        fields = merged(fields, value)
    return fields


def _fields(name: str, folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    path = SHIPPED / f"{name}.yaml" if name in shipped_recipes() else (folder / name).resolve()
    if not path.is_file():
        raise UserError(f"'{name}' is neither a file nor a shipped recipe: {nearest(name, shipped_recipes())}")
    if path in children:
        raise UserError(f"{path} extends itself")
    fields = read_yaml(path)
    if "extends" not in fields:
        return fields
    return merged(_fields(str(fields.pop("extends") or ""), path.parent, (*children, path)), fields)
