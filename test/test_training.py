import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import AS_IN_THE_PAPER, TINY, rows_of

from uw_perception.datasets.reading import read_dataset
from uw_perception.errors import UserError
from uw_perception.models.file import load_model
from uw_perception.models.metadata import find_weights
from uw_perception.settings import merged
from uw_perception.training.batches import Batches
from uw_perception.training.optimizers import _orthogonalised, set_rates
from uw_perception.training.parallel import Team
from uw_perception.training.recipe import load_recipe, parse_changes, shipped_recipes
from uw_perception.training.trainer import Trainer
from uw_perception.training.transfer import transfer

ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}


def recipe_file(folder, name="yolo_dafs_compact", **changes):
    fields = {
        "architecture": name,
        "model": TINY[name],
        "preprocessing": {"size": 256},
        "epochs": 6,
        "batch": 4,
        "validations": 1,
        "augmentation": {"canvas": [96, 96], "mosaic": 0.5, "focus": 1, "water": 0.5, "retinex": 0.2},
        "optimizer": {"warmup_steps": 5, "ema": 0.8},
        "finish": {"share": 0.3, "batch": 2, "augmentation": {"canvas": [128, 96]}},
    }
    (folder / "recipe.yaml").write_text(json.dumps(merged(fields, changes)))
    return folder / "recipe.yaml"


def trainer_of(recipe):
    torch.manual_seed(0)
    return Trainer(recipe.config.build(4), recipe, 16, Team("cpu"), torch.nn.Identity())


def test_a_recipe_extends_another_and_the_command_line_wins(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: ucf_detr_paper\noptimizer: {lr: 1e-3}\nbatch: 2")
    (tmp_path / "own.yaml").write_bytes("\ufeffextends: base.yaml\r\nmodel: {cqi: false}\r\n".encode())
    recipe = load_recipe(tmp_path / "own.yaml", parse_changes(["batch=6", "augmentation.flip=0"]))
    assert (recipe.optimizer.lr, recipe.optimizer.clip, recipe.batch, recipe.augmentation.flip) == (1e-3, 0.1, 6, 0)
    assert recipe.config.cfp and not recipe.config.cqi
    assert len({load_recipe(name).architecture for name in shipped_recipes()}) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("epoch=3", "did you mean 'epochs'"),
        ("optimiser.lr=1", "did you mean 'optimizer"),
        ("lr=1", "optimizer.lr"),
        ("model.scas=false", "did you mean 'model.scsa'"),
        ("finish.augmentation.mosiac=0", "finish.augmentation.mosaic"),
        ("batch=0", "at least 1"),
        ("batch=big", "a whole number"),
        ("optimizer.lr=0,01", "a number"),
        ("optimizer.name=adam", "did you mean 'adamw'"),
        ("augmentation.canvas=[100,100]", "multiples of 32"),
        ("batch", "field=value"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(change, message):
    with pytest.raises(UserError, match=message):
        load_recipe("yolo_dafs_compact", parse_changes([change]))


@pytest.mark.parametrize("name", ["yolo_dafs_compact", "ucf_detr_compact", "yolo_dafs_paper", "ucf_detr_paper"])
def test_boxes_and_crowd_regions_follow_their_pixels_through_every_layout(tmp_path, name):
    from uw_perception.datasets.dataset import Dataset, Problems, clean_sample
    from uw_perception.media.images import encode

    image = np.zeros((200, 320, 3), np.uint8)
    image[40:90, 60:150, 0] = image[120:, :, 2] = 255
    (tmp_path / "a.png").write_bytes(encode(image, ".png"))
    sample = clean_sample(
        tmp_path / "a.png", (320, 200), [(60, 40, 150, 90, 0, 0, 0), (0, 120, 320, 200, 1, 1, 0)], Problems()
    )
    plain = {"hsv": [0, 0, 0], "photometric": 0, "water": 0, "recolour": 0, "blur": 0, "flip_vertical": 0.5}
    recipe = load_recipe(name, {"augmentation": plain, "batch": 24})
    batch = Batches(Dataset(("a", "b"), [sample]), recipe, 1e6)[0]
    assert (
        len(batch.objects.boxes) > 8
        and set(batch.objects.labels.tolist()) == {0}
        and set(batch.crowds.labels.tolist()) == {1}
    )
    for channel, targets in ((0, batch.objects), (2, batch.crowds)):
        painted = batch.images[..., channel].numpy() > 200
        covered, boxed = np.zeros_like(painted), np.zeros_like(painted)
        for (x0, y0, x1, y1), index in zip(targets.boxes.round().int().tolist(), targets.images, strict=True):
            covered[index, max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = True
            boxed[index, y0 + 3 : max(y1 - 3, 0), x0 + 3 : max(x1 - 3, 0)] = True
        assert painted[boxed].all()
        assert covered[painted].mean() > (0.9999 if channel else 0.85)  # slivers of objects are let go


def test_the_papers_schedule_for_yolo_dafs():
    recipe = load_recipe("yolo_dafs_paper", {"model": TINY["yolo_dafs_compact"] | {"backbone": {}}})
    [optimizer] = trainer_of(recipe).optimizers

    def groups(progress, warmth):
        set_rates([optimizer], recipe.optimizer, progress, warmth)
        return {(round(g["lr"], 6), round(g["momentum"], 6), g["weight_decay"]) for g in optimizer.param_groups}

    assert groups(0, 0) == {(0, 0.8, 0.0005), (0, 0.8, 0), (0.1, 0.8, 0)}
    assert groups(0.5, 1) == {(0.00505, 0.937, 0.0005), (0.00505, 0.937, 0)}


def test_muon_keeps_the_directions_and_levels_the_singular_values():
    matrix = torch.randn(1, 40, 16) * torch.logspace(0, -1, 16)
    u, _, v = torch.linalg.svd(matrix[0], full_matrices=False)
    inner = u.T @ _orthogonalised(matrix, torch.float32)[0] @ v.T
    assert (inner - torch.eye(16)).abs().max() < 0.35


def test_a_step_that_is_not_finite_changes_nothing(tmp_path, dive_set):
    recipe = load_recipe(recipe_file(tmp_path))
    trainer, stream = (
        trainer_of(recipe),
        Batches(read_dataset(dive_set).get("train"), recipe, 0).stream(0, False, 0, False),
    )
    assert trainer.step(stream, 4)
    before = [weight.clone() for weight in trainer.model.parameters()]
    hook = trainer.model.backbone.stem.register_forward_hook(lambda _module, _inputs, x: x * torch.inf)
    assert not trainer.step(stream, 4)
    hook.remove()
    assert all(map(torch.equal, before, trainer.model.parameters()))
    assert trainer.step(stream, 4) and all(t.isfinite().all() for t in trainer.average.model.state_dict().values())


@pytest.mark.parametrize(
    ("name", "changes"),
    [("yolo_dafs_compact", {}), ("ucf_detr_compact", {}), ("ucf_detr_compact", AS_IN_THE_PAPER)],
    ids=["yolo_dafs", "ucf_detr", "ucf_detr as in the paper"],
)
def test_a_small_model_overfits_a_few_images(cli, tmp_path, name, changes):
    from support import write_coco

    from uw_perception.datasets.dive import Dive

    for split in ("train", "val"):
        write_coco(tmp_path / "data", split, Dive(size=(224, 224), animals=14), [10, 45])
    still = {"canvas": [224, 224], "mosaic": 0, "water": 0, "retinex": 0, "flip": 0}
    recipe = recipe_file(
        tmp_path, name, model=changes, preprocessing={"size": 224}, augmentation=still, finish={"share": 0}
    )
    result = cli(
        "train",
        recipe,
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
        "--epochs",
        300,
        "--set",
        "batch=2",
        "optimizer.lr=0.006",
        f"dense_supervision={not changes}",
    )
    assert result["AP50"] > 0.7
    assert cli("eval", "--weights", result["weights"], "--data", tmp_path / "data", "--backend", "torch")[
        "AP"
    ] == pytest.approx(result["AP"])
    assert (
        "polyline" in (tmp_path / "run/curves.svg").read_text()
        and float(rows_of(tmp_path / "run/curves.csv")[-1]["AP50"]) > 0.7
    )


@pytest.mark.parametrize(
    ("name", "optimizer"), [("yolo_dafs_compact", {"name": "sgd", "summed_batch": 8}), ("ucf_detr_compact", {})]
)
def test_a_killed_run_resumes_to_where_an_unbroken_one_ends(tmp_path, dive_set, name, optimizer):
    recipe = recipe_file(tmp_path, name, optimizer=optimizer, epochs=12, validations=3)

    def start(out, *more):
        command = [
            sys.executable,
            "-m",
            "uw_perception.cli",
            "train",
            recipe,
            "--data",
            dive_set,
            "--out",
            tmp_path / out,
        ]
        return subprocess.Popen([*command, *more], env=ONE_THREAD, stdout=subprocess.DEVNULL)

    whole, broken = start("whole"), start("broken")
    while broken.poll() is None and not (tmp_path / "broken/checkpoint.safetensors").exists():
        time.sleep(0.005)
    broken.kill()
    assert broken.wait() == -signal.SIGKILL
    assert start("broken", "--resume", "--set", "workers=2").wait() == 0 == whole.wait()
    expected, actual = (load_file(tmp_path / out / "checkpoint.safetensors") for out in ("whole", "broken"))
    assert expected.keys() == actual.keys() and all(torch.equal(expected[key], actual[key]) for key in expected)


def test_an_earlier_run_is_never_lost_by_mistake(cli, tmp_path, dive_set):
    command = ["train", recipe_file(tmp_path), "--data", dive_set, "--out", tmp_path / "run"]
    cli(*command, "--resume", fails="no checkpoint")
    cli(*command, "--epochs", 1e5, "--minutes", 0.03)
    last = rows_of(tmp_path / "run/curves.csv")[-1]
    assert float(last["epoch"]) < 1e3 and float(last["minutes"]) >= 0.03
    best = (tmp_path / "run/best.safetensors").read_bytes()
    cli(*command, fails="exists already")
    cli(*command, "--resume", "--set", "batch=2", fails="another 'batch'")
    cli(*command, "--overwrite", "--from", tmp_path / "run/best.safetensors", fails="is an input")
    assert (tmp_path / "run/best.safetensors").read_bytes() == best


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path):
    path = tmp_path / "checkpoint"
    path.write_bytes(b"whole")
    program = f"""
import pathlib, resource
from uw_perception.files import write_bytes
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
write_bytes(pathlib.Path({str(path)!r}), bytes(5000))
"""
    assert b"OSError" in subprocess.run([sys.executable, "-c", program], capture_output=True).stderr
    assert path.read_bytes() == b"whole" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("detector", ["yolo_dafs", "ucf_detr"])
@torch.no_grad()
def test_fine_tuning_keeps_the_classes_whose_names_match(detector):
    shipped, info = load_model(find_weights(detector))
    names = ["Starfish", "crab", "echinus", "scallop", "holothurian"]
    model, images = info.config.build(5).eval(), torch.rand(1, 3, 64, 64)
    transfer(find_weights(detector), model, names)
    best = [m.predict(images)[1][0].sort(0).values for m in (model, shipped)]
    torch.testing.assert_close(best[0][:, [4, 2, 3, 0]], best[1], atol=1e-3, rtol=0)


def test_fine_tuning_takes_its_architecture_from_the_file_and_records_a_threshold(cli, tmp_path, dive_set):
    shutil.copytree(dive_set, tmp_path / "data", ignore=shutil.ignore_patterns("*val*"))
    result = cli(
        "train",
        "finetune",
        "--from",
        "ucf_detr",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
        "--epochs",
        0.3,
        "--set",
        "batch=2",
        "finish.batch=1",
        "validations=1",
    )
    assert "holding out 2" in cli.err and "ucf_detr.weights" in cli.out
    info = cli("info", result["weights"])
    assert info["architecture"] == "ucf_detr_compact" and info["threshold"] == result["threshold"]
    assert info["training"]["category_ids"]["scallop"] == 5


@pytest.mark.parametrize("name", ["yolo_dafs_compact", "ucf_detr_compact"])
def test_two_processes_take_the_step_of_one_with_the_joint_batch(tmp_path, dive_set, name):
    one_step = {"name": "sgd", "lr": 1, "momentum": 0, "weight_decay": 0, "warmup_steps": 0, "ema": 0, "clip": 1e9}
    model = {"denoising": 0} if name == "ucf_detr_compact" else {}  # its noise is drawn by each process
    recipe = recipe_file(
        tmp_path,
        name,
        model=model,
        optimizer=one_step | {"lr": 1e-3},
        epochs=0.25,
        precision="float32",
        dense_supervision=True,
    )
    command = ["-m", "uw_perception.cli", "train", recipe, "--data", dive_set, "--out"]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    for launcher, out in (([], "one"), (torchrun, "two")):
        subprocess.run(
            [sys.executable, *launcher, *command, tmp_path / out, "--json", tmp_path / f"{out}.json"],
            env=ONE_THREAD,
            check=True,
            timeout=200,
        )

    start = trainer_of(load_recipe(recipe)).model.state_dict()
    one, two = (load_file(tmp_path / out / "best.safetensors") for out in ("one", "two"))
    steps = [
        torch.cat([(state[key] - start[key]).flatten() for key in start if "running" not in key])
        for state in (one, two)
    ]
    assert (steps[0] - steps[1]).norm() < 0.01 * steps[0].norm()
    torch.testing.assert_close(one, two, atol=1e-3, rtol=1e-3, check_dtype=False)
    assert len(rows_of(tmp_path / "two/curves.csv")) == (tmp_path / "two/train.log").read_text().count("AP50") == 1


def test_each_image_is_scored_once_and_in_place_whatever_the_team(dive_set):
    from uw_perception.training.parallel import interleaved

    for count, size in ((7, 2), (2, 3), (6, 3)):
        assert interleaved([list(range(count))[rank::size] for rank in range(size)]) == list(range(count))


def test_files_of_format_version_1_still_open(cli, tmp_path):
    from uw_perception.settings import updated
    from uw_perception.training.checkpoint import read_description, restore
    from uw_perception.training.recipe import Recipe

    folder = Path(__file__).parent / "fixtures"
    model, info = load_model(folder / "model_v1.safetensors")
    trainer = trainer_of(updated(Recipe(), read_description(folder / "checkpoint_v1.safetensors")["recipe"]))
    restore(folder / "checkpoint_v1.safetensors", trainer)
    assert info.classes[1] == "echinus" and trainer.position.steps > 0
    assert all(len(o.state) for o in trainer.optimizers)
    torch.testing.assert_close(dict(trainer.average.model.state_dict()), dict(model.state_dict()), check_stride=False)
    images = torch.linspace(0, 1, 3 * 64 * 64).reshape(1, 3, 64, 64)
    expected = json.loads((folder / "model_v1_outputs.json").read_text())
    for actual, recorded in zip(model.predict(images), expected, strict=True):
        torch.testing.assert_close(actual[0, ::9], torch.tensor(recorded), atol=1e-2, rtol=1e-3)
