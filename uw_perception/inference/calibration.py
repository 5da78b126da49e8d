"""Activation ranges for INT8, measured once after training and stored in the model file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from uw_perception.inference.network import Network
from uw_perception.media.images import Image

TAIL = 2e-5  # the share of a layer's inputs that may be clipped at each end


def activation_ranges(network: Network, canvases: Iterable[Image]) -> dict[str, list[float]]:
    """The range of each dense convolution's input, by the layer's name."""
    seen: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def record(name: str, _layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].float().flatten()
        count = max(int(len(values) * TAIL), 1)
        seen[name].append((float(values.topk(count, largest=False).values[-1]), float(values.topk(count).values[-1])))

    layers = [(name, m) for name, m in network.named_modules() if isinstance(m, nn.Conv2d) and m.groups == 1]
    hooks = [layer.register_forward_pre_hook(partial(record, name)) for name, layer in layers]
    device = next(network.parameters()).device
    with torch.inference_mode():
        for canvas in canvases:
            network(torch.from_numpy(canvas)[None].to(device))
    for hook in hooks:
        hook.remove()
    return {
        name: [float(np.quantile([low for low, _ in ends], 0.1)), float(np.quantile([high for _, high in ends], 0.9))]
        for name, ends in seen.items()
    }
