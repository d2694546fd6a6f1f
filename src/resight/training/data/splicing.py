"""New people for a batch, each made of one person's upper body and another's legs.

A small dataset's people are soon known by heart. Spliced ones are new at every step, and each is a
lookalike of both of its sources. With N real people, a spliced one's label is N or more.
"""

import numpy as np
from torch import Tensor

from resight.arrays import IntArray, Pixels
from resight.recipes.schema import Recipe

# Where a picture is cut, as shares of its height.
WAIST = (0.45, 0.6)
# How much of a vector's part shows the person above the cut. Any other part shows both equally.
ABOVE = {
    "upper": 1.0,
    "upper half": 1.0,
    "top third": 1.0,
    "lower": 0.0,
    "lower half": 0.0,
    "bottom third": 0.0,
}


def splice_batch(
    pixels: Pixels, labels: IntArray, people: int, recipe: Recipe, step: int
) -> tuple[Pixels, IntArray]:
    """Give some of a batch's people the legs of others, and return the new pixels and labels.

    Args:
        pixels: This process's share of the batch. Each share is spliced within itself, so that every
            process's batch norm sees both real and spliced people.
        labels: Of the whole batch.
        people: How many real people the dataset has.
    """
    legs = legs_for(np.arange(len(pixels)), recipe)
    below = labels.reshape(-1, len(pixels))[:, legs].ravel()
    random = np.random.default_rng([recipe.seed, step])
    return splice(pixels, pixels[legs], random), spliced_labels(labels, below, people)


def legs_for(batch: IntArray, recipe: Recipe) -> IntArray:
    """For each picture of a batch, the one that gives it legs. That is itself, unless it is spliced."""
    images = recipe.batch.images
    people = len(batch) // images
    spliced = images * min(round(recipe.augment.splice * people), people - 1)
    return np.concatenate([np.roll(batch, -spliced)[:spliced], batch[spliced:]])


def splice(above: Pixels, below: Pixels, random: np.random.Generator) -> Pixels:
    """Two batches (B, H, W, 3), joined at one height."""
    cut = int(random.uniform(*WAIST) * above.shape[1])
    return np.concatenate([above[:, :cut], below[:, cut:]], axis=1)


def spliced_labels(above: IntArray, below: IntArray, people: int) -> IntArray:
    """One label for each ordered pair of people. A person paired with themselves keeps their own."""
    labels: IntArray = above + people * ((below - above) % people)
    return labels


def sources(labels: Tensor, people: int) -> tuple[Tensor, Tensor]:
    """The real people above and below the cut."""
    return labels % people, (labels + labels // people) % people
