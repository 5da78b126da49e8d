import pytest
import torch
from torchvision.ops import deform_conv2d

from uw_perception.models.sampling import convolve_columns, deformable_columns
from uw_perception.models.ucf_detr.attention import DeformableAttention


@pytest.mark.parametrize("seed", range(8))
def test_deformable_convolution_equals_torchvision_in_values_and_gradients(seed):
    torch.manual_seed(seed)
    stride, (height, width) = 1 + seed % 2, torch.randint(1, 9, (2,)).tolist()
    out = (-(-height // stride), -(-width // stride))
    shapes = ((2, 5, height, width), (2, 18, *out), (2, 9, *out), (3, 5, 3, 3), (3,))
    x, offsets, mask, weight, bias = inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    reach = offsets * (1 + seed)  # many land outside the map
    ours = convolve_columns(deformable_columns(x, reach, mask, stride), weight, bias)
    theirs = deform_conv2d(x, reach, weight, bias, stride, 1, mask=mask)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    direction = torch.randn_like(ours)
    gradients = [torch.autograd.grad(y, inputs, direction, retain_graph=True) for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_a_nan_offset_gives_nan_and_no_crash():
    offsets = torch.full((1, 18, 3, 3), torch.nan)
    assert deformable_columns(torch.ones(1, 2, 3, 3), offsets, torch.ones(1, 9, 3, 3)).isnan().all()


@torch.no_grad()
def test_deformable_attention_equals_a_plain_loop():
    torch.manual_seed(0)
    heads, points, width = 2, 3, 8
    attention = DeformableAttention(width, heads, 2, points)
    for weight in attention.parameters():
        weight.normal_(0, 0.5)
    maps = [torch.randn(2, 5, 7, width), torch.randn(2, 3, 2, width)]
    query, centres, steps = torch.randn(2, 4, width), torch.rand(2, 4, 2), torch.rand(2, 4, 2) / 4

    read = torch.zeros(2, 4, heads, width // heads)
    for b, q, h in torch.cartesian_prod(*map(torch.arange, (2, 4, heads))).tolist():
        offsets = attention.offsets(query[b, q]).view(heads, -1, 2)[h]
        shares = attention.weights(query[b, q]).view(heads, -1)[h].softmax(0)
        for point, (offset, share) in enumerate(zip(offsets, shares, strict=True)):
            values = attention.value(maps[point // points][b]).unflatten(-1, (heads, -1))[:, :, h]
            x, y = (centres[b, q] + offset * steps[b, q]) * torch.tensor(values.shape[1::-1]) - 0.5
            for row, column in torch.cartesian_prod(*map(torch.arange, values.shape[:2])).tolist():
                read[b, q, h] += share * max(1 - abs(x - column), 0) * max(1 - abs(y - row), 0) * values[row, column]
    torch.testing.assert_close(
        attention(query, maps, centres, steps), attention.output(read.flatten(2)), atol=1e-4, rtol=1e-4
    )
