import pytest
import torch
import torch.nn.functional as F
from support import batch_of, shaken, targets, tiny_model
from torchvision.ops import complete_box_iou, deform_conv2d

from uw_perception.models.architectures import ARCHITECTURES
from uw_perception.models.cost import gigaflops, trainable_parameters
from uw_perception.models.layers import cell_centres, fold
from uw_perception.models.yolo_dafs.blocks import DualConv
from uw_perception.models.yolo_dafs.head import DenseOutput, DynamicBlock
from uw_perception.models.yolo_dafs.loss import assign, complete_iou, task_aligned_loss
from uw_perception.settings import updated
from uw_perception.training.tables import RUNGS

FIXED_BINS = 16  # the paper's counts include them
COUNTS = {
    "YOLO11n": 2_590_620,
    "+A": 2_531_356,
    "+A+B": 3_676_496,
    "+A+B+C": 3_167_312,
    "+A+B+C+C2PSF": 3_186_771,
    "+A+B+C+SCSA": 3_173_456,
    "YOLO-DAFS": 3_192_915,
}


def rung(name, **more):
    return updated(ARCHITECTURES["yolo_dafs_paper"], {**RUNGS[name][0], **more}).build(4)


@pytest.mark.parametrize("name", COUNTS)
def test_each_rung_has_its_count_and_runs(name):
    model = rung(name).eval()
    assert trainable_parameters(model) == COUNTS[name] - FIXED_BINS
    assert model.predict(torch.rand(1, 3, 64, 96))[1].shape == (1, 96 + 24 + 6, 4)


def test_the_cost_of_the_paper_and_compact_sizes():
    assert trainable_parameters(rung("+A+B", ghost=False)) == 3_882_800 - FIXED_BINS
    assert gigaflops(rung("YOLO-DAFS")) == pytest.approx(17.89, abs=0.02)
    compact = ARCHITECTURES["yolo_dafs_compact"].build(4)
    assert gigaflops(compact) < gigaflops(rung("YOLO11n"))
    assert {"DualConv", "ADown", "FocalModulation", "SCSA", "DynamicBlock", "GDConv"} <= {
        type(m).__name__ for m in compact.modules()
    }


def test_dual_convolution_is_the_sum_of_its_two():
    layer, x = DualConv(16), torch.randn(2, 16, 5, 6)
    torch.testing.assert_close(layer(x), layer.grouped(x) + layer.pointwise(x), atol=1e-5, rtol=1e-5)


@torch.no_grad()
def test_the_dynamic_block_follows_its_equations():
    torch.manual_seed(0)
    block, xs = DynamicBlock(32, 8), [torch.randn(2, 32, side, 2 * side) for side in (8, 4, 2)]
    block.scale.weight.normal_()
    block.same.norm.bias.normal_()

    def deform(part, x, level, stride=1):
        field = block.field(xs[level])
        return part.norm(
            deform_conv2d(x, field[:, :18], part.conv.weight, part.conv.bias, stride, 1, mask=field[:, 18:].sigmoid())
        )

    for level, actual in enumerate(block(xs)):
        terms = [deform(block.same, xs[level], level)]
        if level > 0:
            terms.append(deform(block.fine, xs[level - 1], level, 2))
        if level < 2:
            terms.append(F.interpolate(deform(block.coarse, xs[level + 1], level + 1), scale_factor=2))
        u = sum(F.hardsigmoid(block.scale(t.mean((2, 3))).relu())[..., None, None] * t for t in terms) / len(terms)
        t1, t2, t3, t4 = (F.hardsigmoid(block.task(u.mean((2, 3)))) - 0.5)[..., None, None].chunk(4, 1)
        torch.testing.assert_close(actual, torch.maximum((1 + 2 * t1) * u + t2, 2 * t3 * u + t4), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_folding_changes_nothing():
    model, images = shaken(tiny_model("yolo_dafs_compact")), torch.rand(1, 3, 64, 96)
    before = model.predict(images)
    fold(model)
    torch.testing.assert_close(model.predict(images), before, atol=1e-2, rtol=1e-3)


def random_boxes(count):
    corners = torch.rand(count, 2) * 40
    return torch.cat([corners, corners + 4 + torch.rand(count, 2) * 40], 1)


def test_complete_iou_equals_torchvisions():
    a, b = random_boxes(50), random_boxes(50)
    torch.testing.assert_close(complete_iou(a, b), complete_box_iou(a, b).diagonal(), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_assignment_equals_a_plain_loop(seed):
    torch.manual_seed(seed)
    points = cell_centres(10, 10, "cpu") * 8
    predicted = torch.cat([points - 3 - 20 * torch.rand(100, 2), points + 3 + 20 * torch.rand(100, 2)], 1)
    truth, labels, logits = random_boxes(5), torch.randint(3, (5,)), torch.randn(1, 100, 3)
    inside = ((points > truth[:, None, :2]) & (points < truth[:, None, 2:])).all(2)
    overlap = complete_box_iou(truth, predicted).clamp(min=0) * inside
    metric = logits[0].sigmoid().T[labels].sqrt() * overlap**6
    owners = {}
    for box in range(5):
        for cell in metric[box].topk(10).indices.tolist():
            if metric[box, cell] > 0:
                owners[cell] = int(overlap[:, cell].argmax()) if cell in owners else box
    expected = torch.zeros(5, 100)
    for cell, box in owners.items():
        own = [other for other in owners if owners[other] == box]
        expected[box, cell] = metric[box, cell] * overlap[box, own].max() / (metric[box, own].max() + 1e-9)

    objects = targets(*((0, label, *box) for label, box in zip(labels.tolist(), truth.tolist(), strict=True)))
    box, cell, weights = assign(lambda _, cell: predicted[cell], logits, points, objects, 10)
    torch.testing.assert_close(torch.zeros(5, 100).index_put((box, cell), weights), expected, atol=1e-4, rtol=1e-3)


def test_a_crowd_region_spares_only_its_class_and_place():
    logits = torch.zeros(2, 16, 3, requires_grad=True)
    output = DenseOutput(torch.zeros(2, 16, 4, 16), logits, cell_centres(4, 4, "cpu") * 8, torch.full((16, 1), 8.0), [])
    task_aligned_loss(output, targets(), targets((1, 2, 0, 0, 32, 16)))["class"].backward()
    spared = torch.zeros(2, 16, 3, dtype=torch.bool)
    spared[1, :8, 2] = True
    assert torch.equal(logits.grad == 0, spared)


def test_a_batch_without_boxes_has_a_finite_loss():
    losses = tiny_model("yolo_dafs_compact").objective()(batch_of())
    assert losses["box"] == losses["dfl"] == 0 < losses["class"] < torch.inf
