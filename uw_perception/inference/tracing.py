"""A program as an ONNX graph of standard operators."""

from __future__ import annotations

import io
import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Sequence

from uw_perception.errors import UserError
from uw_perception.inference import cache
from uw_perception.inference.programs import Program
from uw_perception.media.images import Array

OPSET = 17
_REFUSED = 2
_exporting = threading.Lock()  # the exporter keeps its state in globals


def trace(program: Program, example: Sequence[Array] | None = None) -> bytes:
    """Trace for the shapes of ``example``, or for any."""
    import torch

    file = io.BytesIO()
    with _exporting, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of every constant that it keeps
        torch.onnx.export(
            program.module(),
            tuple(map(torch.from_numpy, example or program.example())),
            file,  # type: ignore[arg-type]
            input_names=list(program.inputs),
            output_names=list(program.outputs),
            dynamic_axes=None if example else program.inputs,
            opset_version=OPSET,
            **({"dynamo": False} if torch.__version__ >= "2.5" else {}),  # type: ignore[arg-type]
        )
    return file.getvalue()


def onnx_graph(program: Program) -> bytes:
    """The graph for any shape, from the cache if it is there."""
    name = cache.key(program.identity()) + ".onnx"
    graph = cache.read(name)
    if graph is None:
        graph = trace(program) if "torch" in sys.modules else _trace_in_child(program)
        cache.write(name, graph)
    return graph


def _trace_in_child(program: Program) -> bytes:
    """Importing torch here would stall a running node's frames for seconds, and keep 300 MB for good."""
    child = subprocess.run(
        [sys.executable, "-m", __name__],
        input=pickle.dumps(program),
        capture_output=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
        check=False,
    )
    if child.returncode:
        reason = (child.stderr.decode(errors="replace").strip() or f"status {child.returncode}").splitlines()[-1]
        raise UserError(reason if child.returncode == _REFUSED else f"cannot export the model: {reason}")
    return child.stdout


if __name__ == "__main__":
    from uw_perception.errors import explain

    try:
        sys.stdout.buffer.write(trace(pickle.load(sys.stdin.buffer)))  # from the parent, never from a file
    except (UserError, ImportError) as error:
        print(explain(error), file=sys.stderr)
        sys.exit(_REFUSED)
