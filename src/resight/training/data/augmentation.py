"""Augmentation of a whole batch at once, on the device that it lies on."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from resight.formats.model_info import IMAGENET_MEAN, IMAGENET_STD, ModelInfo
from resight.recipes.schema import AugmentSettings

ERASED_AREA = (0.02, 0.4)
ERASED_ASPECT = 3.33
# The range of the share of a picture's height that an occluder hides.
OCCLUDED_HEIGHT = (0.25, 0.55)
# How many pixels tall a far-away person is.
BLURRED_HEIGHT = (40, 96)


class Normalisation(NamedTuple):
    """The mean and standard deviation, for each channel in 0–1, by which a network's input is scaled."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


IMAGENET = Normalisation(IMAGENET_MEAN, IMAGENET_STD)


def augment(pixels: Tensor, settings: AugmentSettings, normalisation: Normalisation = IMAGENET) -> Tensor:
    """From uint8 RGB (B, H, W, 3) to normalised, channels-last network input (B, 3, H, W)."""
    images = pixels / 255
    if settings.tone:  # Every other picture, so that each identity is seen both ways in a batch.
        images[::2] = _retone(images[::2], settings.tone)
    if settings.blur:
        images = _blur(images, settings.blur)
    if settings.colour:
        images = _relight(images, settings.colour)
    images = (images - images.new_tensor(normalisation.mean)) / images.new_tensor(normalisation.std)
    images = flip(images.permute(0, 3, 1, 2), settings.flip)
    if settings.shift or settings.zoom:
        images = _move(images, settings.shift, settings.zoom)
    if settings.occlude:
        images = _occlude(images, settings.occlude)
    if settings.blend:
        images = _blend(images, settings.blend)
    return _erase(images, settings.erase).contiguous(memory_format=torch.channels_last)


def recolour(pixels: Tensor, info: ModelInfo) -> Tensor:
    """`augment`, with nothing changed but the tone of every other picture."""
    return augment(pixels, AugmentSettings(tone=0.3, flip=0, erase=0), Normalisation(info.mean, info.std))


def flip(images: Tensor, chance: float) -> Tensor:
    """Each picture (B, 3, H, W), or by that chance its mirror image."""
    return torch.where(_uniform(images, 0, 1, 1, 1, 1) < chance, images.flip(3), images)


def _uniform(images: Tensor, low: float, high: float, *shape: int) -> Tensor:
    return images.new_empty(len(images), *shape).uniform_(low, high)


def _relight(images: Tensor, strength: float) -> Tensor:
    """Another camera's exposure, contrast and white balance. Hue stays, since it tells people apart."""
    exposure, contrast = (_uniform(images, 1 - strength, 1 + strength, 1, 1, 1) for _ in range(2))
    balance = _uniform(images, 1 - strength / 4, 1 + strength / 4, 1, 1, 3)
    grey = images.mean(dim=(1, 2, 3), keepdim=True)
    return (torch.lerp(grey, images, contrast) * (exposure * balance)).clamp(0, 1)


def _retone(images: Tensor, strength: float) -> Tensor:
    """Another make of camera: saturation, gamma and exposure change by a factor of up to exp(`strength`)."""
    saturation, gamma, exposure = (_uniform(images, -strength, strength, 1, 1, 1).exp() for _ in range(3))
    cast = _uniform(images, -0.4 * strength, 0.4 * strength, 1, 1, 3).exp()
    images = torch.lerp(images.mean(dim=3, keepdim=True), images, saturation).clamp(1e-4, 1)
    return ((images.log() * gamma).exp() * (exposure * cast)).clamp(max=1)


def _blur(images: Tensor, chance: float) -> Tensor:
    """Some pictures lose their detail, as if taken from afar and enlarged."""
    count, height, width, _ = images.shape
    chosen, rows = (torch.rand(count) < chance).nonzero()[:, 0], int(torch.randint(*BLURRED_HEIGHT, ()))
    if not len(chosen) or rows >= height:
        return images
    small = functional.interpolate(
        images[chosen].permute(0, 3, 1, 2), (rows, rows * width // height), mode="bilinear", antialias=True
    )
    images[chosen] = functional.interpolate(small, (height, width), mode="bilinear").permute(0, 2, 3, 1)
    return images


def _move(images: Tensor, shift: float, zoom: float) -> Tensor:
    """A looser or tighter detection, off centre by up to `shift` of the width each way."""
    count, _, height, width = images.shape
    affine = images.new_zeros(count, 2, 3)
    affine[:, 0, 0] = affine[:, 1, 1] = _uniform(images, 1 - zoom, 1 + zoom)
    affine[:, :, 2] = _uniform(images, -2 * shift, 2 * shift, 2) * images.new_tensor([1, width / height])
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def _blend(images: Tensor, chance: float) -> Tensor:
    """Mixup (Zhang et al., 2018). The other picture makes up at most half, so that the label holds."""
    share = _uniform(images, 0, 0.5, 1, 1, 1) * (_uniform(images, 0, 1, 1, 1, 1) < chance)
    return images.lerp(images[torch.randperm(len(images), device=images.device)], share)


def _occlude(images: Tensor, chance: float) -> Tensor:
    """Hide the top or the bottom of some pictures behind enlarged background from another picture's edge."""
    count, _, height, width = images.shape
    top = int(torch.randint(height - height // 8, ()))
    edges = images[torch.randperm(count, device=images.device), :, top : top + height // 4, : width // 5]
    occluders = functional.interpolate(edges, (height, width), mode="bilinear")
    share = _uniform(images, *OCCLUDED_HEIGHT, 1) * (_uniform(images, 0, 1, 1) < chance)
    hidden = torch.arange(height, device=images.device) < share * height
    hidden = torch.where(_uniform(images, 0, 1, 1) < 0.5, hidden, hidden.flip(1))
    return torch.where(hidden[:, None, :, None], occluders, images)


def _erase(images: Tensor, chance: float) -> Tensor:
    """Random erasing: one rectangle becomes zero, which after normalisation is the mean colour."""
    height, width = images.shape[2:]
    area = _uniform(images, *ERASED_AREA) * height * width * (_uniform(images, 0, 1) < chance)
    aspect = _uniform(images, -math.log(ERASED_ASPECT), math.log(ERASED_ASPECT)).exp()

    def span(length: Tensor, side: int) -> Tensor:
        length = length.clamp(max=side)[:, None]
        offset = torch.arange(side, device=images.device) - _uniform(images, 0, 1, 1) * (side - length)
        return (offset >= 0) & (offset < length)

    rows, columns = span((area * aspect).sqrt(), height), span((area / aspect).sqrt(), width)
    return images.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], 0)
