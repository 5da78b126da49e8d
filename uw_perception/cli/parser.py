"""The commands and their options. Nothing heavy is imported here, so that --help is instant."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, get_args

from uw_perception import __version__
from uw_perception.inference.runtime import BACKENDS, PRECISIONS, Runtime
from uw_perception.models.architectures import DETECTORS
from uw_perception.models.preprocessing import Tone

Parser = argparse.ArgumentParser
_SOURCE = "an image, a folder of images, a video or a bag"
_DATA = "a COCO, YOLO or VOC folder, or its .json or .yaml"


class _OneLineParser(Parser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _number(kind: Callable[[str], Any], low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            raise argparse.ArgumentTypeError(
                f"{text} is not " + (f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}")
            )
        return value

    return number


def size(text: str) -> tuple[int, int]:
    width, height = map(_number(int, 1, 8192), text.lower().split("x"))
    return width, height


def _out(parser: Parser, what: str, *, required: bool = True, default: Path | None = None) -> None:
    parser.add_argument("--out", type=Path, required=required and default is None, default=default, help=what)
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result there")


def _runtime(parser: Parser) -> None:
    parser.add_argument("--backend", choices=BACKENDS, default=Runtime.backend, help="default: the fastest installed")
    parser.add_argument("--precision", choices=PRECISIONS, default=Runtime.precision)
    _device(parser)


def _device(parser: Parser) -> None:
    parser.add_argument("--device", default=Runtime.device, help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--threads", type=_number(int, 0, 1024), default=Runtime.threads, help="default: every core")


def _model(parser: Parser, *, several: bool = False) -> None:
    how: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []} if several else {}
    parser.add_argument("--detector", choices=DETECTORS, help=f"shipped weights (default: {DETECTORS[0]})", **how)
    parser.add_argument("--weights", type=Path, metavar="FILE", help="a model file", **how)


def _threshold(parser: Parser) -> None:
    parser.add_argument("--score-threshold", type=_number(float, 0, 1), metavar="X", help="default: the model's own")


def _source(parser: Parser, *, folders: bool = True) -> None:
    parser.add_argument("--topic", help="a bag's camera, if it has several")
    parser.add_argument(
        "--bit-depth", type=int, choices=range(8, 17), default=0, metavar="N", help="of a bag's 16-bit camera"
    )
    if folders:
        parser.add_argument(
            "--fps", type=_number(float, 0.01), default=0, help="take a folder as a sequence at this rate"
        )


def _view(parser: Parser) -> None:
    _threshold(parser)
    parser.add_argument("--classes", nargs="+", default=[], metavar="NAME", help="report only these")
    parser.add_argument(
        "--rotation", type=int, choices=(0, 90, 180, 270), default=0, help="clockwise, to make frames upright"
    )
    parser.add_argument(
        "--ignore",
        type=_number(float, 0, 1),
        nargs=4,
        action="extend",
        default=[],
        metavar=("X0", "Y0", "X1", "Y1"),
        help="a region to ignore, as shares of the frame; may be repeated",
    )


def _split(parser: Parser) -> None:
    parser.add_argument("--split", help="train, val, test or all (default: val, else test, else all)")


def _schedule(parser: Parser) -> None:
    parser.add_argument("--epochs", type=_number(float, 1e-6))
    parser.add_argument("--minutes", type=_number(float, 1e-6), help="a time budget; the schedule shrinks to fit it")
    parser.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="FIELD=VALUE", help="change the recipe"
    )
    _device(parser)


def build_parser() -> Parser:
    parser = _OneLineParser(prog="uw-perception", description="Underwater image enhancement and object detection.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, *groups: Callable[[Parser], None]) -> Parser:
        own = commands.add_parser(name, help=summary, description=summary)
        own.set_defaults(run=(module, name.replace("-", "_") + "_command"))
        own.add_argument("--json", type=Path, metavar="FILE", help="write the result for programs")
        for add in groups:
            add(own)
        return own

    demo = command(
        "demo",
        "demo",
        "Play a source through the real node, and write an annotated video.",
        _model,
        _runtime,
        _source,
        _threshold,
    )
    demo.add_argument("source", type=Path, nargs="?", help=f"{_SOURCE} (default: a drawn dive)")
    _out(demo, "the video or its folder (default: a new file in out/)", required=False)

    detect = command("detect", "footage", "Detect, without ROS.", _model, _runtime, _source, _view)
    detect.add_argument("source", type=Path, help=_SOURCE)
    detect.add_argument("--no-media", action="store_true", help="write no annotated pictures")
    _out(detect, "the folder for detections.csv, summary.json and the pictures")

    enhance = command("enhance", "footage", "Enhance images or video.", _runtime, _source)
    enhance.add_argument("source", type=Path, help=_SOURCE)
    enhance.add_argument("--tone", choices=get_args(Tone), default=get_args(Tone)[0])
    _out(enhance, "the folder for the results")

    train = command("train", "train", "Train or fine-tune a detector.", _schedule)
    train.add_argument("recipe", help="a YAML file, or a shipped recipe such as finetune or yolo_dafs_compact")
    train.add_argument("--data", type=Path, required=True, help=_DATA)
    train.add_argument(
        "--from",
        dest="start_from",
        action="append",
        default=[],
        metavar="FILE",
        help="start from a model file, or a detector's shipped weights; a second one is laid over the first",
    )
    train.add_argument("--resume", action="store_true", help="go on with the run in --out")
    _out(train, "the folder for best.safetensors, the checkpoint, the log and the curves")

    evaluate = command("eval", "data", "Score a model on a dataset.", _model, _runtime, _split, _threshold)
    evaluate.add_argument("--data", type=Path, required=True, help=_DATA)
    evaluate.add_argument("--match", metavar="PATTERN", help="only images whose names match, as in 'uodd_*'")
    evaluate.add_argument("--degrade", action="store_true", help="also score in ever worse water")
    _out(evaluate, "a folder for report.html and detections.json", required=False)

    replay = command("replay", "replay", "Score, count and time a bag.", _runtime, _view)
    replay.add_argument("bag", type=Path)
    _model(replay, several=True)
    _source(replay, folders=False)
    replay.add_argument("--labels", type=Path, help="a dataset whose images are named by stamp or frame number")
    replay.add_argument(
        "--first-frame", type=int, choices=(0, 1), default=0, help="the first frame's number in --labels"
    )
    replay.add_argument("--truth-topic", help="the Detection2DArray topic of true boxes")
    replay.add_argument("--position-topic", help="a pose, odometry or NavSatFix topic, for the CSV")
    replay.add_argument("--live", action="store_true", help="play it through the real node over DDS")
    replay.add_argument("--rate", type=_number(float, 0.001), help="with --live, times the recorded pace (default: 1)")
    replay.add_argument("--video", action="store_true", help="write an annotated video")
    _out(replay, "the folder for report.html, the detections bag and the CSV")

    reproduce = command("reproduce", "reproduce", "Train and score a paper's table.", _schedule)
    reproduce.add_argument("table", nargs="?", help="leave out to list the tables")
    reproduce.add_argument("--data", type=Path, nargs="+", action="extend", default=[], help=f"each {_DATA}")
    reproduce.add_argument("--out", type=Path, default=Path("runs/reproduce"), help="runs here are resumed or reused")
    reproduce.add_argument("--seeds", type=_number(int, 1), default=1, help="how many runs of each row")
    reproduce.add_argument(
        "--limit", type=_number(int, 1), metavar="N", help="use N images of each split, as a rehearsal"
    )

    check = command("check-data", "data", "Read a dataset and report its problems.", _split)
    check.add_argument("path", type=Path, help=_DATA)
    check.add_argument(
        "--no-pixels", action="store_true", help="read only labels and headers: no search for duplicates"
    )

    pack = command("pack", "replay", "Turn a dataset or a video into a bag.", _split)
    pack.add_argument("path", type=Path, help=f"a video, or {_DATA}")
    pack.add_argument(
        "--fps", type=_number(float, 0.01), default=10, help="the pace of a dataset's images (default: 10)"
    )
    _out(pack, "the bag's folder")

    info = command("info", "model", "Describe a model.")
    info.add_argument("model", help="a model file, a detector's name for its shipped weights, or an architecture")

    export = command("export", "model", "Export to ONNX or OpenVINO.", _model)
    export.add_argument("--format", choices=("onnx", "openvino"), help="default: by the name of --out, else onnx")
    export.add_argument("--size", type=size, default=(1920, 1080), metavar="WxH", help="of the camera's frames")
    _out(export, "a .onnx or .xml file, or a folder")

    bench = command("bench", "model", "Time each detector, back end and stage on this machine.", _runtime)
    _model(bench, several=True)
    bench.add_argument("--size", type=size, default=(1920, 1080), metavar="WxH", help="of the frames")
    bench.add_argument("--seconds", type=_number(float, 0), default=1, help="for each measurement")
    return parser
