"""``python3 -m uw_perception.dependencies``: install what is missing, and upgrade nothing that ROS relies on.

pip cannot see apt's OpenCV, and to suit a new library it would replace NumPy, which breaks cv_bridge, or a
Jetson's own torch. So these libraries are not plain requirements of the package.
"""

from __future__ import annotations

import platform
import subprocess
import sys
import tempfile
from importlib import metadata
from importlib.util import find_spec

PROTECTED = ("numpy", "torch", "torchvision", "opencv-python", "opencv-python-headless", "opencv-contrib-python")
LIBRARIES = {  # by the name that is imported
    "numpy": "numpy",
    "scipy": "scipy",
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "yaml": "PyYAML",
    "tqdm": "tqdm",
    "safetensors": "safetensors>=0.4",
    "torch": "torch",
    "torchvision": "torchvision",
    "timm": "timm>=1.0",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "openvino": "openvino>=2025.0; platform_machine == 'x86_64'",
    "faster_coco_eval": "faster-coco-eval>=1.6",
    "rosbags": "rosbags>=0.11.11",
    "av": "av",
}


def constraints() -> list[str]:
    """The installed version of each protected library."""
    installed = {(d.metadata["Name"] or "").lower(): d.version for d in reversed(list(metadata.distributions()))}
    return [f"{name}==={installed[name]}" for name in PROTECTED if name in installed]


def missing() -> list[str]:
    absent = [name for name in LIBRARIES if find_spec(name) is None]
    if platform.machine() == "aarch64" and "torchvision" in absent and "torch" not in absent:
        # No torchvision on PyPI fits NVIDIA's torch. Only the paper-size UCF-DETR needs these two.
        absent = [name for name in absent if name not in ("torchvision", "timm")]
    return [LIBRARIES[name] for name in absent]


def main(more: list[str]) -> int:
    """``more`` goes to pip, as --break-system-packages must on Ubuntu 24.04."""
    if not missing() and not more:
        return 0
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        print(*constraints(), sep="\n", file=file, flush=True)
        return subprocess.call([sys.executable, "-m", "pip", "install", "-c", file.name, "numpy", *missing(), *more])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
