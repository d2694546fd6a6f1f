"""The stage and the learning rate as functions of progress, from 0 to 1, so any budget keeps their shape."""

import math

from resight.recipes.schema import Recipe, ScheduleSettings

WARMUP_FROM = 0.1


def rate_shape(settings: ScheduleSettings, progress: float) -> float:
    """
    >>> [rate_shape(ScheduleSettings(steps=9, decay="drops", drops=(0.5,)), at) for at in (0.4, 0.5)]
    [1.0, 0.1]
    """
    warmed = min(progress / settings.warmup, 1) if settings.warmup else 1
    decayed = max(progress - settings.hold, 0) / (1 - settings.hold)
    decay = {
        "drops": 0.1 ** sum(progress >= drop for drop in settings.drops),
        "linear": 1 - decayed,
        "cosine": (1 + math.cos(math.pi * decayed)) / 2,
    }
    return (WARMUP_FROM + (1 - WARMUP_FROM) * warmed) * decay[settings.decay]


def stage_and_rate(recipe: Recipe, progress: float) -> tuple[int, float]:
    """The stage, 1 or 2, and the factor on the base rate. Each stage goes through the whole shape."""
    switch = 1 - recipe.p2g.share
    if progress < switch or switch == 1:
        return 1, rate_shape(recipe.schedule, progress / switch)
    return 2, recipe.p2g.rate_factor * rate_shape(recipe.schedule, (progress - switch) / recipe.p2g.share)
