import itertools
from dataclasses import replace

import pytest
import torch
from support import AS_IN_THE_PAPER, batch_of, shaken, targets, tiny_model
from torchvision.ops import box_iou, generalized_box_iou

from uw_perception.errors import UserError
from uw_perception.models.architectures import ARCHITECTURES
from uw_perception.models.cost import trainable_parameters
from uw_perception.models.layers import fold
from uw_perception.models.ucf_detr.attention import Attention
from uw_perception.models.ucf_detr.boxes import overlaps, to_corners
from uw_perception.models.ucf_detr.denoising import make_denoising
from uw_perception.models.ucf_detr.encoder import RepVgg
from uw_perception.models.ucf_detr.loss import match, set_loss
from uw_perception.models.ucf_detr.resnet import ResNet

PAPER = ARCHITECTURES["ucf_detr_paper"]
STYLES = pytest.mark.parametrize("style", [{}, AS_IN_THE_PAPER], ids=["compact", "paper"])
TRUTH = targets((0, 1, 0.3, 0.3, 0.2, 0.2), (0, 2, 0.6, 0.7, 0.3, 0.1), (1, 0, 0.5, 0.5, 0.4, 0.4))


def tiny(**changes):
    return tiny_model("ucf_detr_compact", **changes)


@pytest.mark.parametrize(
    ("cfp", "cqi", "count"), [(True, True, 42_968_952), (True, False, 37_036_152), (False, False, 36_409_080)]
)
def test_parameter_counts(cfp, cqi, count):
    assert trainable_parameters(replace(PAPER, cfp=cfp, cqi=cqi).build(4)) == count


def test_the_paper_size_learns_for_a_few_steps_with_its_stem_and_norms_frozen():
    torch.manual_seed(0)
    model = PAPER.build(4)
    objective, batch = model.objective().train(), batch_of((0, 1, 20, 30, 70, 90), size=128, count=1)
    frozen = {
        name: tensor.clone()
        for name, tensor in model.backbone.state_dict().items()
        if "bn" in name or "body.conv1" in name
    }
    optimizer, losses = torch.optim.AdamW(model.parameters(), 1e-4), []
    for _ in range(4):
        torch.manual_seed(0)
        optimizer.zero_grad()
        losses.append(sum(objective(batch).values()))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    assert all(torch.equal(model.backbone.state_dict()[name], tensor) for name, tensor in frozen.items())
    idle = {name.rsplit(".", 1)[0][:31] for name, w in model.named_parameters() if w.requires_grad and w.grad is None}
    assert idle == {"decoder.layers.5.interactions.1"}


def test_a_model_file_cannot_name_a_backbone_to_download():
    with pytest.raises(UserError, match="not one of timm's"):
        ResNet("hf-hub:someone/resnet")


def test_attention_equals_torchs():
    ours, theirs = Attention(16, 4), torch.nn.MultiheadAttention(16, 4, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    q, k, v, bias = *torch.randn(3, 2, 5, 16), torch.randn(5, 5)
    torch.testing.assert_close(ours(q, k, v, bias), theirs(q, k, v, attn_mask=bias)[0])


def test_overlaps_equal_torchvisions():
    a, b = torch.rand(2, 30, 4)
    expected = [measure(to_corners(a), to_corners(b)) for measure in (box_iou, generalized_box_iou)]
    torch.testing.assert_close(list(overlaps(a[:, None], b)), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_matcher_equals_brute_force(seed):
    torch.manual_seed(seed)
    boxes, logits = torch.rand(2, 2, 5, 4), torch.randn(2, 2, 5, 3)

    def cost(layer, box, query):
        own, true = boxes[layer, TRUTH.images[box], query], TRUTH.boxes[box]
        p = logits[layer, TRUTH.images[box], query, TRUTH.labels[box]].sigmoid()
        focal = -0.25 * (1 - p) ** 2 * p.log() + 0.75 * p**2 * (1 - p).log()
        return (
            2 * focal
            + 5 * (own - true).abs().sum()
            - 2 * generalized_box_iou(to_corners(own[None]), to_corners(true[None]))
        )

    expected = set()
    for layer, own in itertools.product(range(2), ([0, 1], [2])):
        choices = [list(zip(own, queries, strict=True)) for queries in itertools.permutations(range(5), len(own))]
        best = min(choices, key=lambda pairs: sum(cost(layer, *pair) for pair in pairs))
        expected |= {(layer, *pair) for pair in best}
    assert set(map(tuple, match(boxes, logits, TRUTH).T.tolist())) == expected


def test_varifocal_loss_and_crowds_by_hand():
    boxes = torch.tensor([[[[0.3, 0.3, 0.2, 0.1], [0.8, 0.8, 0.1, 0.1]]]])
    truth, pairs = targets((0, 0, 0.3, 0.3, 0.2, 0.2)), torch.zeros(3, 1, dtype=torch.long)
    each = torch.tensor(2.0).log()  # the cross-entropy of any target at a score of 0.5
    for crowds, negatives in ((targets(), 3), (targets((0, 1, 0.5, 0.5, 1, 1)), 2)):
        losses = set_loss(boxes, torch.zeros(1, 1, 2, 2), pairs, truth, crowds)
        expected = {"class": each * (0.5 + negatives * 0.75 * 0.25), "l1": torch.tensor(0.5), "giou": torch.tensor(1.0)}
        torch.testing.assert_close(losses, expected)


def test_denoising_copies_lie_within_their_bounds():
    torch.manual_seed(0)
    truth = targets((0, 1, 0.5, 0.5, 0.2, 0.2))
    noise = make_denoising(truth, 2, 2, 4, 100)
    moved = (to_corners(noise.boxes[0]) - to_corners(truth.boxes)).abs() / 0.1
    assert noise.positives.flatten().tolist() == list(range(0, 200, 2))
    assert moved[::2].max() < 1 and moved.max() < 2
    assert (moved[1::2].amin(1) >= 1).float().mean() > 0.4  # the others' edges have crossed, and changed places
    assert 0.7 < (noise.labels[0] == 1).float().mean() < 0.9 and (noise.labels[1] == 4).all()
    assert not torch.equal(noise.boxes[0], noise.boxes[2])  # each stream draws its own


@STYLES
@torch.no_grad()
def test_denoising_groups_reach_neither_the_ordinary_queries_nor_each_other(style):
    model, images = shaken(tiny(**style)), torch.rand(2, 3, 64, 64)
    for layer in model.decoder.layers:
        for interaction in layer.interactions:
            interaction.gate[-1].bias.zero_()  # so that a leak through CQI would show
    noise = make_denoising(TRUTH, 2, 2, 4, 6)
    plain, noisy = model(images), model(images, noise)
    torch.testing.assert_close(noisy.logits[-1][:, 12:], plain.logits[-1], atol=1e-4, rtol=0)
    torch.testing.assert_close(noisy.boxes[-1][:, 12:], plain.boxes[-1], atol=1e-4, rtol=0)
    noise.boxes[:, :4] = 0.4
    torch.testing.assert_close(model(images, noise).logits[-1][:, 4:], noisy.logits[-1][:, 4:], atol=1e-4, rtol=0)


@pytest.mark.parametrize(("cfp", "cqi"), list(itertools.product([True, False], repeat=2)))
@torch.no_grad()
def test_the_enhanced_stream_matters_only_through_cfp_or_cqi(cfp, cqi):
    model, images = shaken(tiny(cfp=cfp, cqi=cqi)), torch.rand(1, 3, 64, 64)
    before = model.predict(images)[1]
    model.enhancer.register_forward_hook(lambda _module, _inputs, output: 1 - output)
    assert torch.equal(model.predict(images)[1], before) == (not cfp and not cqi)


@STYLES
@torch.no_grad()
def test_a_batch_equals_its_images_one_by_one(style):
    model, images = shaken(tiny(**style)), torch.rand(3, 3, 64, 96)
    singles = [torch.cat(parts) for parts in zip(*(model.predict(image[None]) for image in images), strict=True)]
    torch.testing.assert_close(list(model.predict(images)), singles, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("build", [lambda: RepVgg(3), lambda: ResNet("resnet18d")])
@torch.no_grad()
def test_folded_blocks_equal_unfolded_ones(build):
    block, x = build().eval(), torch.rand(1, 3, 32, 32)
    for norm in (module for module in block.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            tensor.uniform_(0.5, 1)
    before = block(x)
    fold(block)
    assert sum(isinstance(module, torch.nn.BatchNorm2d) for module in block.modules()) <= 1
    torch.testing.assert_close(block(x), before, atol=1e-3, rtol=1e-3)


def test_the_encoder_learns_to_imitate_a_teacher_that_stays_as_it_is():
    teacher, model, batch = shaken(tiny_model("yolo_dafs_compact")), tiny(), batch_of()
    before = {name: tensor.clone() for name, tensor in teacher.state_dict().items()}
    objective = model.objective(teacher=teacher).train()
    optimizer, losses = torch.optim.Adam(objective.parameters(), 0.01), []
    for _ in range(30):
        optimizer.zero_grad()
        losses.append(objective(batch)["imitation"])
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2 and model.encoder.project[0].conv.weight.grad.any()
    torch.testing.assert_close(teacher.state_dict(), before, atol=0, rtol=0)
    with pytest.raises(UserError, match="must be a YOLO-DAFS"):
        model.objective(teacher=tiny())
    with pytest.raises(UserError, match="takes no teacher"):
        teacher.objective(teacher=teacher)


def test_the_matchability_loss_equals_its_formula():
    truth, logits = targets((0, 1, 0.5, 0.5, 0.4, 0.4)), torch.tensor([[[[0.3, -1.0], [-2.0, 0.5]]]])
    boxes, pairs = torch.tensor([[[[0.5, 0.5, 0.4, 0.1], [0.1, 0.1, 0.1, 0.1]]]]), torch.zeros(3, 1, dtype=torch.long)
    p, q = logits.sigmoid().flatten(), 0.25**1.5
    matched = -q * p[1].log() - (1 - q) * (1 - p[1]).log()
    expected = matched + sum(-(p[index] ** 1.5) * (1 - p[index]).log() for index in (0, 2, 3))
    assert set_loss(boxes, logits, pairs, truth, targets(), matchability=True)["class"] == pytest.approx(expected)


@STYLES
@pytest.mark.parametrize("dense", [False, True])
def test_a_batch_without_boxes_has_a_finite_loss(style, dense):
    model = tiny(**style)
    sum(model.objective(dense=dense)(batch_of()).values()).backward()
    gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
    assert all(gradient.isfinite().all() for gradient in gradients) and any(gradient.any() for gradient in gradients)
