"""The node's parameters: each with its default, range and description, stated once. Needs no ROS."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from uw_perception.errors import UserError
from uw_perception.inference.runtime import BACKENDS, PRECISIONS, Runtime
from uw_perception.inference.stream import Policy
from uw_perception.media.messages import TRANSPORTS
from uw_perception.models.architectures import DETECTORS
from uw_perception.models.preprocessing import Tone
from uw_perception.settings import nearest

T = TypeVar("T")


@dataclass(frozen=True)
class Spec:
    description: str
    name: str = ""  # in ROS, where that differs from the field's
    live: bool = False  # it can change while the node runs
    choices: tuple[Any, ...] = ()
    range: tuple[float, float] | None = None
    items: type | None = None  # of a list
    default: Any = None

    @property
    def allowed(self) -> str:
        if self.choices:
            return ", ".join(map(str, self.choices))
        span = f"{self.range[0]:g} to {self.range[1]:g}" if self.range else ""
        if self.items:
            return f"a list of numbers, {span}" if span else "a list of names"
        return span or ("true or false" if isinstance(self.default, bool) else "text")

    def checked(self, value: Any) -> Any:
        """The value as the node uses it. ``ros2 param set`` sends 1 for 1.0, and [] as any kind of list."""
        if self.items is None:
            return self._one(value, type(self.default))
        if value is None or isinstance(value, (str, int, float)):
            raise UserError(f"{self.name} must be {self.allowed}, not {value!r}")
        return tuple(self._one(item, self.items) for item in value if item != "")  # a YAML file cannot hold []

    def _one(self, value: Any, kind: Any) -> Any:
        if kind is float and type(value) is int:
            value = float(value)
        if type(value) is kind and self.choices and value not in self.choices and kind is str:
            raise UserError(f"{self.name} cannot be '{value}': {nearest(value, self.choices)}")
        if (
            type(value) is not kind
            or (self.choices and value not in self.choices)
            or (self.range and not self.range[0] <= value <= self.range[1])
        ):
            whole = "a whole number, " * (kind is int and not self.choices)
            raise UserError(f"{self.name} must be {'one of ' * bool(self.choices)}{whole}{self.allowed}, not {value!r}")
        return value


def _parameter(default: T, description: str, **more: Any) -> T:
    return dataclasses.field(default=default, metadata={"spec": Spec(description, default=default, **more)})


@dataclass(frozen=True)
class Parameters:
    detector: str = _parameter(DETECTORS[0], "The detector in use.", live=True, choices=DETECTORS)
    yolo_dafs_weights: str = _parameter(
        "", "YOLO-DAFS's model file; empty for the shipped one.", name="yolo_dafs.weights", live=True
    )
    ucf_detr_weights: str = _parameter(
        "", "UCF-DETR's model file; empty for the shipped one.", name="ucf_detr.weights", live=True
    )
    score_threshold: float = _parameter(
        -1.0, "The score that a detection must exceed; negative for the model's own.", live=True, range=(-1, 1)
    )
    classes: tuple[str, ...] = _parameter((), "The classes to report; empty for all.", live=True, items=str)
    tracking: bool = _parameter(True, "Give each detection the id of its track.", live=True)
    max_rate: float = _parameter(
        0.0, "The most frames a second to answer for each camera; 0 for no limit.", live=True, range=(0, 1000)
    )
    tone: Tone = _parameter(
        "restore",
        "The look of image_enhanced. It never changes a detector's input.",
        name="enhancer.tone",
        live=True,
        choices=get_args(Tone),
    )
    jpeg_quality: int = _parameter(80, "Of the compressed image topics.", live=True, range=(1, 100))
    backend: str = _parameter(Runtime.backend, "The runtime; auto is the fastest installed.", choices=BACKENDS)
    device: str = _parameter(Runtime.device, "auto, cpu, cuda or cuda:N; auto takes a GPU if torch can use one.")
    precision: str = _parameter(
        Runtime.precision, "The arithmetic; auto is the fastest that keeps the accuracy.", choices=PRECISIONS
    )
    threads: int = _parameter(Runtime.threads, "Threads for inference on the CPU; 0 for every core.", range=(0, 1024))
    cameras: tuple[str, ...] = _parameter(
        (), "Each name prefixes one camera's topics; empty for one without a prefix.", items=str
    )
    image_transport: str = _parameter("raw", "The form in which frames arrive.", choices=tuple(TRANSPORTS))
    input_reliability: str = _parameter(
        "auto", "Of the image subscription; auto follows the camera.", choices=("auto", "reliable", "best_effort")
    )
    preload: bool = _parameter(True, "Prepare the other detector in the background, so that a switch is immediate.")
    autostart: bool = _parameter(True, "Configure and activate at start; false leaves it to a lifecycle manager.")

    def __post_init__(self) -> None:
        for name in self.cameras:
            if not re.fullmatch(r"[A-Za-z]\w*(/[A-Za-z]\w*)*", name, re.ASCII) or self.cameras.count(name) > 1:
                raise UserError(f"cameras must be distinct names of letters, digits and _, not '{name}'")

    def weights(self, detector: str) -> str:
        return str(getattr(self, f"{detector}_weights"))

    @property
    def runtime(self) -> Runtime:
        return Runtime(self.backend, self.device, self.precision, self.threads)

    @property
    def policy(self) -> Policy:
        return Policy(self.score_threshold if self.score_threshold >= 0 else None, self.classes, self.tracking)


@dataclass(frozen=True)
class CameraParameters:
    """With ``cameras``, ``front.rotation`` is one camera's, and ``rotation`` is the default of all."""

    rotation: int = _parameter(
        0,
        "Clockwise degrees that make the picture upright. Boxes stay in the source's pixels.",
        choices=(0, 90, 180, 270),
    )
    ignore_regions: tuple[float, ...] = _parameter(
        (),
        "x0, y0, x1, y1 of each region, as shares of the frame. A box half inside one is dropped.",
        items=float,
        range=(0, 1),
    )
    bit_depth: int = _parameter(
        0, "The bits that a 16-bit camera uses; 0 for an estimate that only rises.", choices=(0, *range(8, 17))
    )
    rectified: str = _parameter(
        "auto",
        "Whether bearings use P; auto says yes if the topic's name has 'rect' as a word.",
        choices=("auto", "rectified", "distorted"),
    )
    refractive_index: float = _parameter(
        1.0, "The water's, about 1.34, for a flat port calibrated in air; otherwise 1.", range=(1, 2)
    )

    def __post_init__(self) -> None:
        edges = self.ignore_regions
        if len(edges) % 4 or any(edges[i] >= edges[i + 2] for i in range(len(edges)) if i % 4 < 2):
            raise UserError("ignore_regions must hold x0, y0, x1, y1 for each region, with x0 < x1 and y0 < y1")


def specs(section: Any, prefix: str = "") -> dict[str, Spec]:
    """Each field's spec under its ROS name, with the value in ``section`` as its default."""
    return {
        field.name: dataclasses.replace(
            spec := field.metadata["spec"],
            name=prefix + (spec.name or field.name),
            default=getattr(section, field.name),
        )
        for field in dataclasses.fields(section)
    }


def with_values(section: T, values: Mapping[str, Any], prefix: str = "") -> T:
    """Copy ``section`` with those of ``values``, by ROS name, that are its own."""
    changes = {
        field: spec.checked(values[spec.name]) for field, spec in specs(section, prefix).items() if spec.name in values
    }
    return dataclasses.replace(section, **changes)  # type: ignore[type-var]
