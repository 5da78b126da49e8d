"""``train``."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import torch

from uw_perception.cli.common import Report, print_scores, warn
from uw_perception.datasets.holdout import training_pair
from uw_perception.datasets.reading import read_dataset
from uw_perception.errors import UserError
from uw_perception.inference.backends.choice import choose_device
from uw_perception.models.metadata import named_weights, read_info
from uw_perception.outputs import claim
from uw_perception.process import keep_large_buffers
from uw_perception.training import history
from uw_perception.training.checkpoint import read_description
from uw_perception.training.int8 import record_int8_score
from uw_perception.training.parallel import Team
from uw_perception.training.recipe import load_recipe, parse_changes
from uw_perception.training.run import BEST, CHECKPOINT, Run


def changes_of(arguments: Namespace) -> dict[str, Any]:
    budget = {name: getattr(arguments, name) for name in ("epochs", "minutes") if getattr(arguments, name)}
    return {**parse_changes(arguments.set), **budget}


def team_of(arguments: Namespace) -> Team:
    keep_large_buffers(1 << 30)  # a step's activations
    if arguments.threads:
        torch.set_num_threads(arguments.threads)
    return Team(choose_device(arguments.device))


def train_command(arguments: Namespace) -> Report:
    out, checkpoint = arguments.out, arguments.out / CHECKPOINT
    start_from = [named_weights(name) for name in arguments.start_from]
    if arguments.resume and arguments.overwrite:
        raise UserError("give --resume or --overwrite, not both")
    if arguments.resume and not checkpoint.exists():
        raise UserError(f"there is no {CHECKPOINT} in {out} to resume; to go on from a model file, use --from")
    earlier = read_description(checkpoint)["recipe"] if arguments.resume else None
    recipe = load_recipe(
        arguments.recipe, changes_of(arguments), start_from=next(iter(start_from), None), earlier=earlier
    )
    train, val, divided = training_pair(read_dataset(arguments.data))
    team = team_of(arguments)
    if team.leads:
        warn([*train.problems.lines(), *([divided] if divided else val.problems.lines())])
        if arguments.resume:
            warn(["Resuming with the recipe in the checkpoint, not the file's; --epochs and --minutes can change it."])
        else:
            names = (BEST, CHECKPOINT, history.LOG, history.TABLE, history.PICTURE)
            claim(out, names, overwrite=arguments.overwrite, inputs=start_from)
    team.gather(None)
    if not Run(recipe, train, val, out, team, start_from)():
        warn([f"Stopped. Go on with --resume --out {out}"] * team.leads)
        return {"partial": True}
    if not team.leads:
        return {}
    record_int8_score(out / BEST, val, arguments.threads)
    info = read_info(out / BEST)
    print_scores(info.scores)
    print(f"Best model: {out / BEST}, with the threshold {info.threshold}. To run it in the node:")
    print(f"  ros2 param set /uw_perception {info.detector}.weights {(out / BEST).resolve()}")
    return {**info.scores, "weights": str(out / BEST), "threshold": info.threshold}
