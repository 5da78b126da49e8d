"""Turn an OpenVINO graph's convolutions to INT8, from the ranges in the model file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from uw_perception.inference.backends.intel import ops, ov

# These only move values about, so bytes can pass through them.
_MOVERS = frozenset({"Concat", "MaxPool", "Interpolate", "Slice", "StridedSlice", "VariadicSplit", "Split"})


def quantize(graph: ov.Model, ranges: Mapping[str, Sequence[float]], weight_levels: int) -> None:
    """Quantise, in place, each convolution that has a range.

    A tensor is rounded where it is made, so that the rounding fuses into the layer that makes it. Tensors that
    meet in a concatenation share one range.
    """
    groups: list[tuple[set[ov.Output], float, float]] = []
    for node in graph.get_ordered_ops():
        if node.get_type_name() != "Convolution":
            continue
        kernel = node.input_value(1).get_node()
        name = next((n.removesuffix(".weight") for n in kernel.output(0).get_names() if n.endswith(".weight")), "")
        if name not in ranges:
            continue
        node.input(1).replace_source_output(_rounded_kernel(kernel.get_data(), weight_levels))
        sources, (low, high) = _sources(node.input_value(0)), ranges[name]
        for group in [group for group in groups if group[0] & sources]:
            groups.remove(group)
            sources, low, high = sources | group[0], min(low, group[1]), max(high, group[2])
        groups.append((sources, low, high))
    for sources, low, high in groups:
        step = max(high - min(low, 0), 1e-6) / 255
        first = np.float32(-np.ceil(-min(low, 0) / step) * step)  # zero is one of the levels, for the padding
        ends = [first, np.float32(first + 255 * step)] * 2
        for source in sources:
            readers = source.get_target_inputs()
            rounded = ops.fake_quantize(source, *ends, 256).output(0)
            for reader in readers:
                reader.replace_source_output(rounded)
    graph.validate_nodes_and_infer_types()


def _sources(tensor: ov.Output) -> set[ov.Output]:
    node = tensor.get_node()
    if node.get_type_name() not in _MOVERS:
        return {tensor}
    inputs = node.input_values() if node.get_type_name() == "Concat" else [node.input_value(0)]
    return set().union(*map(_sources, inputs))


def _rounded_kernel(kernel: np.ndarray, levels: int) -> ov.Output:
    scales = np.maximum(np.abs(kernel).max((1, 2, 3), keepdims=True), 1e-12) / levels
    whole = ops.constant(np.round(kernel / scales).astype(np.int8))
    return ops.multiply(ops.convert(whole, np.float32), scales.astype(np.float32)).output(0)
