"""A whole training run: start or resume, step, validate, save."""

from __future__ import annotations

import dataclasses
import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from uw_perception.datasets.dataset import Dataset, spread
from uw_perception.errors import UserError
from uw_perception.evaluation.coco import score
from uw_perception.evaluation.dataset_run import predict
from uw_perception.evaluation.outcomes import analyse
from uw_perception.inference.backends.eager import TorchBackend
from uw_perception.inference.calibration import activation_ranges
from uw_perception.inference.network import Network, input_stage
from uw_perception.inference.pipeline import Pipeline
from uw_perception.media.pictures import read_image
from uw_perception.models.detector import Detector
from uw_perception.models.file import save_model
from uw_perception.models.metadata import ModelInfo, read_info
from uw_perception.process import stop_requests
from uw_perception.settings import updated
from uw_perception.training.batches import Batches
from uw_perception.training.checkpoint import read_description, restore, save_checkpoint
from uw_perception.training.history import SCORES, History
from uw_perception.training.parallel import Team, interleaved
from uw_perception.training.recipe import ADJUSTABLE, Recipe
from uw_perception.training.trainer import Trainer
from uw_perception.training.transfer import transfer

BEST, CHECKPOINT = "best.safetensors", "checkpoint.safetensors"
CHECKPOINT_SECONDS = 60
CALIBRATION = 48  # training images for the INT8 ranges
ROWS = 100  # points on a loss curve
VALIDATION_SHARE = 0.1  # of a time budget, at most, before the last validation


class Run:
    """Train ``recipe`` into the folder ``out``, going on from the checkpoint there if there is one."""

    def __init__(
        self,
        recipe: Recipe,
        train: Dataset,
        val: Dataset,
        out: Path,
        team: Team,
        start_from: Sequence[Path] = (),
        remark: str = "",
    ) -> None:
        """Each of ``start_from`` is laid over the ones before it. ``remark`` goes into the log and the model file."""
        self._remark = remark
        self._started = time.monotonic()
        self._recipe, self._train, self._val, self._out, self._team = recipe, train, val, out, team
        if not sum(train.counts().values()):
            raise UserError("the training images have no boxes")
        if any(recipe.stage(finishing)[0] % team.size for finishing in (False, True)):
            raise UserError(f"the batch must be a multiple of the {team.size} processes: set batch and finish.batch")
        resuming = (out / CHECKPOINT).exists()
        if len(set(team.gather(resuming))) > 1:
            raise UserError(f"only some hosts see the checkpoint in {out}: put it on a shared disk, or copy it")
        self._memory: dict[str, Any] = {"data": _fingerprint(train), "history": [], "started_from": []}
        if resuming:
            self._recall(read_description(out / CHECKPOINT))
        model = _build(recipe, len(train.classes))
        out.mkdir(parents=True, exist_ok=True)
        self._history = History(out if team.leads else None, self._memory["history"])

        if start_from and not resuming:
            for path in start_from:
                self._history.say(transfer(path, model, train.classes))
                earlier = read_info(path)
                self._memory["started_from"].append({"architecture": earlier.architecture, **earlier.training})
        elif recipe.pretrained_backbone and not resuming:
            model.load_pretrained_backbone()
        self.trainer = Trainer(model, recipe, len(train.samples), team, input_stage(recipe.preprocessing))
        if resuming:
            restore(out / CHECKPOINT, self.trainer)
        self._started -= self.trainer.position.seconds

    def __call__(self) -> bool:
        """Train to the end and return True, or to the next step after SIGINT or SIGTERM and return False."""
        recipe, trainer, team = self._recipe, self.trainer, self._team
        on_gpu = team.device.type == "cuda"
        workers = recipe.workers if recipe.workers is not None else min(torch.multiprocessing.cpu_count(), 8) * on_gpu
        batches = Batches(self._train, recipe, recipe.cache_gb * 1e9 / max(workers, 1), team.rank, team.size)
        self._history.say(
            f"{recipe.architecture} on {len(self._train.samples)} images, {len(self._val.samples)} to validate, "
            f"{team.size} × {team.device.type}, from {trainer.progress:.0%}. {self._remark}"
        )
        shape = "{l_bar}{bar}| {elapsed} gone, {remaining} left{postfix}"
        bar = tqdm(
            total=1, initial=trainer.progress, bar_format=shape, disable=None if team.leads else True, smoothing=0
        )
        stage, saved, stopping = None, time.monotonic(), False
        with stop_requests() as stop, bar:
            while not (self._finished() or stopping):
                before = trainer.progress
                finishing = before >= 1 - recipe.finish.share
                if finishing != stage:
                    stage, stream = finishing, batches.stream(trainer.position.seen, finishing, workers, on_gpu)
                if before < 1 or not trainer.position.steps:
                    self._history.add_step(trainer.step(stream, recipe.stage(finishing)[0]))
                clocks, stops = zip(*team.gather((time.monotonic() - self._started, stop.is_set())), strict=True)
                trainer.position.seconds, stopping = clocks[0], any(stops)
                scores = self._validate() if self._validation_is_due() and not stopping else {}
                if scores or int(trainer.progress * ROWS) > int(before * ROWS):
                    self._history.add_row(self._place(), scores)
                if team.leads and (scores or stopping or time.monotonic() - saved > CHECKPOINT_SECONDS):
                    save_checkpoint(self._out / CHECKPOINT, trainer, self._memory)
                    saved = time.monotonic()
                bar.update(trainer.progress - bar.n)
        team.gather(None)  # the files are written before any process goes on
        return self._finished()

    def _finished(self) -> bool:
        return self.trainer.position.validated >= 1 and self.trainer.progress >= 1

    def _recall(self, description: dict[str, Any]) -> None:
        earlier = updated(Recipe(), description["recipe"])
        for field in dataclasses.fields(Recipe):
            if field.name not in ADJUSTABLE and getattr(earlier, field.name) != getattr(self._recipe, field.name):
                raise UserError(f"the run in {self._out} has another '{field.name}': resume it with the same recipe")
        if description["data"] != self._memory["data"]:
            raise UserError(f"the run in {self._out} has other training data: start a new one with --from")
        self._memory = {name: description[name] for name in self._memory}

    def _place(self) -> dict[str, float]:
        position = self.trainer.position
        return {"epoch": position.seen / len(self._train.samples), "minutes": position.seconds / 60}

    def _validation_is_due(self) -> bool:
        position, progress, count = self.trainer.position, self.trainer.progress, self._recipe.validations
        if position.validated > progress:  # the run was lengthened
            position.validated = progress
        affordable = not self._recipe.minutes or position.validation_seconds <= VALIDATION_SHARE * position.seconds
        return progress >= 1 or (affordable and int(progress * count) > int(position.validated * count))

    def _validate(self) -> dict[str, float]:
        """Score the average, each image in one process, and keep it if it is the best so far."""
        started, team, position = time.monotonic(), self._team, self.trainer.position
        recipe, model = self._recipe, self.trainer.average.model
        info = ModelInfo(recipe.architecture, recipe.config, self._train.classes, recipe.preprocessing)
        network = Network(model, info.preprocessing)
        pipeline = Pipeline(info, TorchBackend(network, str(team.device)))
        found = interleaved(team.gather(list(predict(pipeline, self._val.samples[team.rank :: team.size]))))
        scores = score(self._val, found).summary()
        fitness = 0.9 * scores["AP"] + 0.1 * scores["AP50"]
        if fitness >= position.best and team.leads:
            threshold = analyse(self._val, found, info.threshold).best_threshold or info.threshold
            training = {
                "images": len(self._train.samples),
                "boxes": self._train.counts(),
                "category_ids": self._train.category_ids,
                **{name: round(value, 2) for name, value in self._place().items()},
                "recipe": dataclasses.asdict(recipe),
                "started_from": self._memory["started_from"],
                "remark": self._remark,
            }
            canvases = (pipeline.prepare(read_image(s.path)).canvas for s in spread(self._train.samples, CALIBRATION))
            ranges = activation_ranges(network, canvases)
            info = dataclasses.replace(
                info, threshold=threshold, scores=scores, training=training, activation_ranges=ranges
            )
            save_model(self._out / BEST, model, info)
        position.best, position.validated = max(position.best, fitness), self.trainer.progress
        position.validation_seconds += team.gather(time.monotonic() - started)[0]
        return {name: scores[name] for name in SCORES}


def _build(recipe: Recipe, classes: int) -> Detector:
    torch.manual_seed(recipe.seed)
    try:
        model = recipe.config.build(classes)
        with torch.no_grad():
            model.eval().predict(torch.zeros(1, 3, 64, 64))
    except (RuntimeError, ValueError, IndexError, ZeroDivisionError) as error:
        raise UserError(f"a model with these 'model' fields cannot be built: {error}") from None
    return model


def _fingerprint(dataset: Dataset) -> str:
    digest = hashlib.sha256(repr(dataset.classes).encode())
    for sample in dataset.samples:
        digest.update(sample.path.name.encode() + sample.boxes.tobytes() + sample.labels.astype("<i8").tobytes())
    return digest.hexdigest()
