"""The decoder, with cross-domain query interaction (CQI)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from uw_perception.models.ucf_detr.attention import Attention, DeformableAttention, perceptron
from uw_perception.models.ucf_detr.boxes import overlaps, refine
from uw_perception.models.ucf_detr.config import UcfDetrConfig
from uw_perception.models.ucf_detr.encoder import split_streams
from uw_perception.models.ucf_detr.selection import Heads


class Interaction(nn.Module):
    """One direction of CQI: align the other stream's queries, attend to them, and gate what comes back."""

    def __init__(self, config: UcfDetrConfig) -> None:
        super().__init__()
        width = config.width
        self.align = nn.Sequential(perceptron(width, width // 4, width), nn.LayerNorm(width))
        self.attention = Attention(width, config.heads)
        self.gate = perceptron(2 * width, width, width)
        self.norm = nn.LayerNorm(width)
        nn.init.constant_(self.gate[-1].get_parameter("bias"), -4)

    def forward(
        self, own: Tensor, own_place: Tensor, other: Tensor, other_place: Tensor, mask: Tensor | None
    ) -> Tensor:
        aligned = self.align(other)
        heard = self.attention(own + own_place, aligned + other_place, aligned, mask)
        return self.norm(own + self.gate(torch.cat([own, heard], -1)).sigmoid() * heard)


class DecoderLayer(nn.Module):
    def __init__(self, config: UcfDetrConfig, classes: int, *, last: bool) -> None:
        super().__init__()
        width, self.points, self.last = config.width, config.points, last
        self.self_attention = Attention(width, config.heads)
        self.overlap_gains = nn.Parameter(torch.linspace(0, 1, config.heads)) if config.overlap_bias else None
        self.cross_attention = DeformableAttention(width, config.heads, 3, config.points)
        self.interactions = nn.ModuleList(Interaction(config) for _ in range(2 * config.cqi))
        self.feed_forward = perceptron(width, config.feed_forward, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.heads = Heads(config, classes)

    def forward(self, x: Tensor, place: Tensor, boxes: Tensor, memory: list[Tensor], mask: Tensor | None) -> Tensor:
        """Update B×Q×D queries. The last layer returns the raw stream's only."""
        bias = mask
        if self.overlap_gains is not None:
            bias = overlaps(boxes[:, :, None], boxes[:, None])[0][:, None] * (12 * self.overlap_gains[:, None, None])
            bias = bias if mask is None else bias + mask
        x = self.norms[0](x + self.self_attention(x + place, x + place, x, bias))
        steps = boxes[..., 2:] / (2 * self.points)
        x = self.norms[1](x + self.cross_attention(x + place, memory, boxes[..., :2], steps))
        if self.interactions:
            raw, enhanced = zip(split_streams(x), split_streams(place), strict=True)
            x = self.interactions[0](*raw, *enhanced, mask)
            if not self.last:
                x = torch.cat([x, self.interactions[1](*enhanced, *raw, mask)])
        return self.norms[2](x + self.feed_forward(x))


class Decoder(nn.Module):
    def __init__(self, config: UcfDetrConfig, classes: int) -> None:
        super().__init__()
        self.relative, self.streams = config.relative_boxes, 1 + config.cqi
        self.place = perceptron(4, 2 * config.width, config.width)
        self.layers = nn.ModuleList(
            DecoderLayer(config, classes, last=index == config.layers - 1) for index in range(config.layers)
        )

    def forward(
        self, x: Tensor, boxes: Tensor, memory: list[Tensor], mask: Tensor | None
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Return each layer's B×Q×4 boxes and B×Q×K logits for the raw stream."""
        batch = int(x.shape[0]) // self.streams
        all_boxes, all_logits = [], []
        for layer in self.layers:
            assert isinstance(layer, DecoderLayer)
            given = boxes.detach()
            x = layer(x, self.place(given), given, memory, mask)
            change, kept = layer.heads.box(x), int(x.shape[0])
            # The loss sees a box built on the previous layer's undetached one, and so trains that layer too.
            all_boxes.append(refine(boxes[:batch], change[:batch], relative=self.relative))
            all_logits.append(layer.heads.classes(x[:batch]))
            boxes = refine(given[:kept], change, relative=self.relative)
        return all_boxes, all_logits
