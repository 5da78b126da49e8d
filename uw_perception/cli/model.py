"""``info``, ``export`` and ``bench``."""

from __future__ import annotations

import dataclasses
from argparse import Namespace
from pathlib import Path

from uw_perception.cli.common import Report, print_scores, print_table, runtime_of, weights_of
from uw_perception.errors import UserError
from uw_perception.models.architectures import ARCHITECTURES, DETECTORS
from uw_perception.models.metadata import FORMAT_VERSION, find_weights, named_weights
from uw_perception.outputs import claim
from uw_perception.settings import nearest

_SUFFIXES = {"onnx": ".onnx", "openvino": ".xml"}


def info_command(arguments: Namespace) -> Report:
    name = arguments.model
    if name.isidentifier() and name not in (*ARCHITECTURES, *DETECTORS) and not Path(name).exists():
        raise UserError(
            f"'{name}' is neither a model file nor a known name: {nearest(name, (*ARCHITECTURES, *DETECTORS))}"
        )

    from uw_perception.models.cost import gigaflops, trainable_parameters
    from uw_perception.models.file import load_model

    report: Report
    if name in ARCHITECTURES:
        config = ARCHITECTURES[name]
        model, report = config.build(4), {"architecture": name, "config": dataclasses.asdict(config)}
    else:
        model, info = load_model(path := named_weights(name))
        config, report = info.config, {"file": str(path), "format_version": FORMAT_VERSION, **dataclasses.asdict(info)}
    report |= {
        "detector": config.detector,
        "parameters": trainable_parameters(model),
        "gflops": round(gigaflops(model), 2),
    }
    print(
        f"{report['architecture']}: {report['parameters']:,} trainable parameters, {report['gflops']} GFLOPs at 640×640"
    )
    if "file" in report:
        print(f"File: {path}\nClasses: {', '.join(info.classes)}\nThreshold: {info.threshold}")
        print("Input: " + ", ".join(f"{key} {value}" for key, value in report["preprocessing"].items()))
        if info.scores:
            print("Trained for {epoch:g} epochs on {images} images. On their validation split:".format(**info.training))
            print_scores(info.scores)
        print(*filter(None, [info.training.get("remark")]), end="")
    return report


def export_command(arguments: Namespace) -> Report:
    from uw_perception.inference.export import export

    weights, out = find_weights(arguments.detector, arguments.weights), arguments.out
    if out.suffix not in _SUFFIXES.values():
        out = out / (weights.stem + _SUFFIXES[arguments.format or "onnx"])
    if arguments.format and out.suffix != _SUFFIXES[arguments.format]:
        raise UserError(f"a file of the {arguments.format} format ends in {_SUFFIXES[arguments.format]}")
    claim(out.parent, [out.name, *[f"{out.stem}.bin"] * (out.suffix == ".xml")], overwrite=arguments.overwrite)
    shape, difference = export(weights, out, arguments.size)
    print(f"Wrote {out}, for uint8 RGB of shape {shape}. It differs from torch by {difference:.1e}.")
    return {"file": str(out), "input_shape": shape, "difference": difference}


def bench_command(arguments: Namespace) -> Report:
    from uw_perception.datasets.dive import Dive
    from uw_perception.inference.backends.choice import choose_device, installed_backends
    from uw_perception.inference.enhancement import Enhancement
    from uw_perception.inference.pipeline import Pipeline
    from uw_perception.inference.timing import processor, time_stages

    runtimes = [asked := runtime_of(arguments)]
    if asked.backend == asked.precision == "auto" and choose_device(asked.device) == "cpu":
        runtimes = [dataclasses.replace(asked, backend=name) for name in installed_backends()]
    dive = Dive(size=arguments.size)
    images, rows = [dive.frame(index)[0] for index in range(8)], {}
    for weights in weights_of(arguments) or map(find_weights, DETECTORS):
        for runtime in runtimes:
            pipeline = Pipeline.load(weights=weights, runtime=runtime)
            name = pipeline.description if pipeline.description not in rows else f"{weights}: {pipeline.description}"
            rows[name] = time_stages(pipeline, Enhancement(runtime=runtime), images, arguments.seconds)
    print("Median ms for a {}×{} frame on {}".format(*arguments.size, processor()))
    print_table(
        ["", *next(iter(rows.values()))], ([name, *(f"{ms:.1f}" for ms in own.values())] for name, own in rows.items())
    )
    return {"processor": processor(), "size": arguments.size, "milliseconds": rows}
