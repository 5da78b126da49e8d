"""OpenVINO, imported so that it sends nothing."""

from __future__ import annotations

import sys

# Importing openvino reports to Intel, unless its telemetry package cannot be imported: then it uses a stub.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

__all__ = ["ops", "ov"]
