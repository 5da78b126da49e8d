"""``eval`` and ``check-data``."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace

from uw_perception.cli.common import Report, print_scores, print_table, runtime_of, warn
from uw_perception.datasets.audit import audit
from uw_perception.datasets.reading import read_dataset
from uw_perception.errors import UserError
from uw_perception.evaluation.dataset_run import evaluate, evaluate_degraded, write_coco_results
from uw_perception.evaluation.score_page import write_score_page
from uw_perception.inference.pipeline import Pipeline
from uw_perception.outputs import claim

PAGE, RESULTS = "report.html", "detections.json"


def eval_command(arguments: Namespace) -> Report:
    splits = read_dataset(arguments.data)
    dataset, split = splits.get(arguments.split), arguments.split or splits.default
    if arguments.match:
        dataset = replace(dataset, samples=[s for s in dataset.samples if s.path.match(arguments.match)])
    if not dataset.samples:
        raise UserError("; ".join([f"there are no images to score in {split}", *dataset.problems.lines()[:1]]))
    pipeline = Pipeline.load(arguments.detector, arguments.weights, runtime_of(arguments))
    if arguments.out:
        claim(arguments.out, (PAGE, RESULTS), overwrite=arguments.overwrite, inputs=[arguments.data])
    assessment = evaluate(pipeline, dataset, arguments.score_threshold)
    remark = pipeline.info.training.get("remark")
    assessment = replace(assessment, notes=[*assessment.notes, *dataset.problems.lines(), *filter(None, [remark])])
    summary = {**assessment.summary(), "model": pipeline.description, "split": split, "notes": assessment.notes}
    description = f"{pipeline.description}; {len(dataset.samples)} images of {split}"
    warn(assessment.notes)
    print(description)
    print_scores(summary)
    if arguments.out:
        write_score_page(arguments.out / PAGE, f"Scores on {splits.path.name}", description, assessment)
        write_coco_results(arguments.out / RESULTS, assessment)
        print(f"Report: {arguments.out / PAGE}")
    if arguments.degrade:
        summary["degraded"] = degraded = evaluate_degraded(pipeline, dataset)
        rows = (
            [kind, *(f"{s['AP50']:.3f} / {s['AP']:.3f}" for s in (summary, *levels))]
            for kind, levels in degraded.items()
        )
        print_table(["AP50 / AP", "as is", "level 1", "level 2", "level 3"], rows)
    return summary


def check_data_command(arguments: Namespace) -> Report:
    report = audit(read_dataset(arguments.path), arguments.split, pixels=not arguments.no_pixels)
    splits = report["splits"].values()
    rows = [[key.replace("_", " "), *(own[key] for own in splits)] for key in ("images", "background_images", "boxes")]
    rows += [[f"  {name}", *(own["per_class"][name] for own in splits)] for name in report["classes"]]
    sizes = {"small": "under 32 px", "medium": "32 to 96 px", "large": "over 96 px"}
    rows += [[f"  {label}", *(own["box_sizes"][key] for own in splits)] for key, label in sizes.items()]
    print_table(
        [report["format"], *report["splits"]], [*rows, ["crowd regions", *(own["crowd_regions"] for own in splits)]]
    )
    for kind, problem in report["problems"].items():
        print(f"{kind}: {problem['count']}, such as {problem['examples'][0]}")
    if not report["problems"]:
        print("No problems found.")
    if broken := report["problems"].get("images that cannot be decoded"):
        report["error"] = f"training would stop at {broken['examples'][0]}"
    elif not any(own["boxes"] for own in splits):
        report["error"] = f"{arguments.path} has no boxes"
    return report
