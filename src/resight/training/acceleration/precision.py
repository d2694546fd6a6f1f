"""Mixed precision, where the hardware has it."""

import torch

from resight.recipes.schema import Recipe


def fast_precision(device: torch.device) -> torch.dtype:
    """The 16-bit type that this hardware multiplies natively, or float32. Emulated bf16 is far slower."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def training_precision(recipe: Recipe, device: torch.device) -> torch.dtype:
    return fast_precision(device) if recipe.optimizer.mixed_precision else torch.float32
