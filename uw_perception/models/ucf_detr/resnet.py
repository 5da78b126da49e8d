"""The paper's backbone: a timm ResNet whose stem and normalisation are frozen."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from uw_perception.errors import UserError


class ResNet(nn.Module):
    """Map B×3×H×W RGB in [0, 1] to features at strides 8, 16 and 32."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self.body = _create(name, pretrained=False)
        self.widths = tuple(self.body.feature_info.channels())  # type: ignore[union-attr, operator]
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406])[:, None, None])
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225])[:, None, None])
        for module in (self.body.get_submodule("conv1"), *self._norms()):
            module.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.body((images - self.mean) / self.deviation)

    def train(self, mode: bool = True) -> ResNet:
        super().train(mode)
        for norm in self._norms():
            norm.eval()
        return self

    def download(self) -> None:
        try:
            self.body.load_state_dict(_create(self._name, pretrained=True).state_dict())
        except (OSError, RuntimeError) as error:
            reason = str(error).splitlines()[0]
            raise UserError(f"cannot download {self._name} from huggingface.co: {reason}") from None

    def fold(self) -> None:
        for parent in list(self.body.modules()):
            for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                    setattr(parent, second, nn.Identity())

    def _norms(self) -> list[nn.Module]:
        return [module for module in self.body.modules() if isinstance(module, nn.BatchNorm2d)]


def _create(name: str, *, pretrained: bool) -> nn.Module:
    import timm

    # timm would fetch a name such as "hf-hub:…", and opening a model file must never download.
    if not name.startswith("resnet") or ":" in name or not timm.is_model(name):
        raise UserError(f"'{name}' is not one of timm's ResNets")
    return timm.create_model(name, pretrained, features_only=True, out_indices=(2, 3, 4), zero_init_last=False)
