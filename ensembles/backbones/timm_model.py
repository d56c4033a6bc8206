"""backbone=timm: any image model of the timm library, from its pretrained weights or from scratch."""

import difflib
from contextlib import suppress
from typing import Any

import torch
from pydantic import ConfigDict, Field, PositiveInt, field_validator
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import Backbone, Network
from ensembles.backbones.whole import WholeBackbone, WholeNetwork, checked_on_zeros, error_summary
from ensembles.core.errors import UserError, reading, require
from ensembles.core.examples import Shape
from ensembles.frozen import Pretrained, timm_weights
from ensembles.store.resources import Resources

Normalisation = tuple[tuple[float, ...], tuple[float, ...]]
"""The channels' means and standard deviations, for pixels from 0 to 1."""
SMALLEST_SIDE = 32
"""Most models halve the side five times."""
HOW_TO_LIST = 'timm.list_models("resnet*", pretrained=True) lists names.'


class Timm(WholeBackbone):
    model_config = ConfigDict(populate_by_name=True)
    kinds = frozenset({"image"})

    model: str | None
    """A name in timm's registry, with or without the tag of its weights: resnet18, or resnet18.tv_in1k."""
    fine_tune: bool = Field(alias="pretrained")
    """The setting `pretrained`: train all of the pretrained network further, under a new classifier."""
    image_size: PositiveInt | None = None
    """The side to which images are resized. By default it is the model's own if that is pretrained or has a fixed
    size, and otherwise the data's, where the model can take that."""
    given: Normalisation = ((0.0,), (1.0,))
    """The mean and the standard deviation by which the data set has normalised its pixels. A run fills them in."""

    @field_validator("model", mode="before")
    @classmethod
    def _is_registered(cls, name: Any) -> str | None:
        """Only the registry's names are taken, because timm reads any other from the network or from a folder."""
        if name is None:
            return None
        timm = require("timm", "timm")
        name = str(name).removeprefix("hf-hub:").removeprefix("hf_hub:").removeprefix("timm/")
        architecture, _, tag = name.partition(".")
        if not timm.is_model(architecture):
            close = difflib.get_close_matches(architecture, timm.list_models(), n=3)
            hint = f"Did you mean {' or '.join(close)}?" if close else HOW_TO_LIST
            raise UserError(f"backbone.model={name} is not one of timm's models. {hint}")
        try:
            timm.models.get_pretrained_cfg(name)
        except RuntimeError as error:
            choices = ", ".join(timm.list_pretrained(f"{architecture}.*")) or architecture
            raise UserError(f"timm has no weights {tag} for {architecture}. Choose from: {choices}.") from error
        return name

    def model_post_init(self, context: Any) -> None:
        if not self.model or not self.fine_tune:
            return
        published = self._published()
        if not published.hf_hub_id and not published.url:
            raise UserError(f"timm has no pretrained weights for {self.model}. Choose backbone.pretrained=false.")

    def dump(self) -> dict[str, Any]:
        """The settings as the user writes them."""
        settings = {}
        for name, value in super().dump().items():
            if name == "fine_tune":
                settings["pretrained"] = value
            elif name != "given":
                settings[name] = value
        return settings

    def after(self, preprocessor: Any) -> Backbone:
        if hasattr(preprocessor, "mean") and hasattr(preprocessor, "std"):
            return self.replace(given=(preprocessor.mean, preprocessor.std))
        return self

    def build(self, shape: Shape, outputs: int) -> Network:
        published = self._published()
        channels, height, width = published.input_size
        data_channels = shape.size[0]
        if data_channels not in (1, channels):
            raise UserError(f"{self.model} takes images of 1 or {channels} channels, and these have {data_channels}.")
        if self.image_size is not None:
            return self._sized(shape, outputs, (self.image_size, self.image_size))
        if not self.fine_tune and not published.fixed_input_size:
            smallest_side = SMALLEST_SIDE
            if published.min_input_size:
                _, smallest_side, _ = published.min_input_size
            _, data_height, data_width = shape.size
            data_size = (max(data_height, smallest_side), max(data_width, smallest_side))
            with suppress(UserError):  # Some models, such as Inception, need larger images than timm says.
                return self._sized(shape, outputs, data_size)
        return self._sized(shape, outputs, (height, width))

    def load_pretrained(self, network: Any, shape: Shape, resources: Resources) -> None:
        if self.pretrained(resources):
            path = timm_weights.weights_file(self._published(), resources)
            local = {"file": str(path), "custom_load": False}
            with reading(path):
                module = self._create(network.hidden_width, pretrained=True, pretrained_cfg_overlay=local)
                network.module.load_state_dict(module.state_dict())

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        published = self._published()
        if not self.fine_tune or resources.stand_in:
            return []
        return [timm_weights.reference(published, resources)]

    def _published(self) -> Any:
        """What timm knows about this model's inputs and weights, as its `PretrainedCfg`."""
        models = require("timm", "timm").models
        if self.model is None:
            raise UserError(f"backbone=timm needs a model, as in backbone.model=resnet18. {HOW_TO_LIST}")
        return models.get_pretrained_cfg(self.model) or models.PretrainedCfg()

    def _sized(self, shape: Shape, outputs: int, size: tuple[int, int]) -> Network:
        """The network that sees the images at this height and width."""
        published = self._published()
        what = f"backbone.model={self.model}, at {size[0]}x{size[1]} pixels,"
        _, own_side, _ = published.input_size
        remedy = f"Its own size is backbone.image_size={own_side}."
        try:
            module = self._create(outputs)
        except Exception as error:
            raise UserError(f"{what} cannot be built ({error_summary(error)}).\n{remedy}") from error
        front = OwnPixels(self.given, (published.mean, published.std), size, published.interpolation)
        return checked_on_zeros(WholeNetwork(module, outputs, front), shape, what, remedy)

    def _create(self, outputs: int, **options: Any) -> nn.Module:
        if self._published().fixed_input_size and self.image_size is not None:
            options["img_size"] = (self.image_size, self.image_size)
        return require("timm", "timm").create_model(self.model, num_classes=outputs, **options)


class OwnPixels(nn.Module):
    """Gives images the model's own size and normalisation in place of the data set's, and repeats a grey channel."""

    scale: Tensor
    shift: Tensor

    def __init__(self, given: Normalisation, own: Normalisation, size: tuple[int, int], interpolation: str) -> None:
        super().__init__()
        self.size = size
        self.mode = "bicubic" if interpolation == "bicubic" else "bilinear"
        # Each of the four is [channels, 1, 1].
        given_mean, given_std = torch.tensor(given).float()[..., None, None]
        mean, std = torch.tensor(own).float()[..., None, None]
        # One scale and one shift undo the data set's normalisation and apply the model's.
        self.register_buffer("scale", given_std / std)
        self.register_buffer("shift", (given_mean - mean) / std)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2:] != self.size:
            x = F.interpolate(x, self.size, mode=self.mode)
        return x * self.scale + self.shift
