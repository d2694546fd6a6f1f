"""The weighted losses of a recipe, with the layers that only they need."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from resight.errors import ResightError
from resight.formats.model_info import Part
from resight.networks.network import Features
from resight.networks.scorer import Scorer
from resight.recipes.schema import Recipe
from resight.training.data import splicing
from resight.training.losses import metric, p2g
from resight.training.losses.identity import IdentityLoss

CustomLoss = Callable[[Tensor, Tensor], Tensor]
# The keys of a recipe's [loss] table that weigh a loss on labels. A run needs one of them, or a teacher.
LABEL_LOSSES = ("identity", "triplet", "contrastive", "pairwise", "memory")


class Objective(nn.Module):
    """The sum of a recipe's losses. It owns the classifiers, the memory and the pair scorer.

    Args:
        identities: How many people there are to classify.
        custom: A further loss on whole vectors (B, D) and labels (B,). If a module, it is trained too.
        teacher_width: The length of the teacher's vectors that each batch comes with, or 0 for none.
    """

    def __init__(
        self,
        recipe: Recipe,
        parts: Sequence[Part],
        identities: int,
        custom: CustomLoss | None = None,
        teacher_width: int = 0,
    ):
        super().__init__()
        loss = recipe.loss
        self._uses_labels = any(getattr(loss, name) for name in LABEL_LOSSES)
        taught = teacher_width and (loss.teacher or loss.similarity)
        if not (self._uses_labels or recipe.p2g.share or custom or taught):
            raise ResightError(
                "Every loss of the recipe has weight 0. Give --teacher MODEL, "
                "or set one, such as loss.identity = 1."
            )
        self.recipe, self.custom, self._identities = recipe, custom, identities
        self._above = [splicing.ABOVE.get(part.name, 0.5) for part in parts]
        widths = [part.stop - part.start for part in parts]
        # Whole-body parts come first in every network.
        self.globals = sum(part.name.startswith("global") for part in parts)
        classified = widths[: self.globals] if loss.identity_parts == "global" else widths
        self.classifiers = nn.ModuleList(
            IdentityLoss(width, identities, loss) for width in classified if loss.identity
        )
        self.memory = metric.MemoryLoss(sum(widths), loss) if loss.memory else None
        self.similarity = None
        if teacher_width and loss.similarity:
            self.similarity = metric.SimilarityLoss(sum(widths), teacher_width, loss)
        scored = widths if recipe.p2g.groups else widths[:1]
        self.scorer = Scorer(scored, recipe.p2g.dropout) if recipe.p2g.share else None

    def forward(
        self, features: Features, labels: Tensor, stage: int, targets: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Each weighted term by name, computed in float32. Their sum is the loss.

        Args:
            labels: Each picture's identity, shape (B,).
            targets: The teacher's vectors in float32, shape (B, teacher_width).
        """
        # A loss on one part comes before the gate. After it, the part's weight would only be a softmax
        # temperature, or a way to shrink all distances. The parts compete in `vectors`, the model's output.
        loss, parts = self.recipe.loss, [part.float() for part in features.parts]
        global_parts, gated = parts[: self.globals], [part.float() for part in features.gated()]
        vectors, terms = torch.cat(gated, dim=1), {}
        if loss.identity:
            terms["identity"] = loss.identity * self._identity_loss(parts, labels)
        if loss.triplet:
            each = [metric.batch_hard_triplet(part, labels, loss.triplet_margin) for part in global_parts]
            terms["triplet"] = loss.triplet * torch.stack(each).mean()
        if loss.contrastive:
            each = [metric.contrastive(part, labels, loss.contrastive_margin) for part in global_parts]
            terms["contrastive"] = loss.contrastive * torch.stack(each).mean()
        if loss.pairwise:
            terms["pairwise"] = loss.pairwise * metric.pairwise(vectors, labels, loss.pairwise_scale)
        elif loss.gate and features.gate is not None and self._uses_labels:  # Both would be one loss twice.
            terms["gate"] = loss.gate * metric.pairwise(vectors, labels, loss.pairwise_scale)
        if self.memory is not None:
            terms["memory"] = loss.memory * self.memory(vectors, labels)
        if targets is not None and loss.teacher:
            terms["teacher"] = loss.teacher * metric.cosine_distance(vectors, targets)
        if self.similarity is not None:
            terms["similarity"] = loss.similarity * self.similarity(vectors, targets)
        if self.custom is not None:
            real = labels < self._identities if self.recipe.augment.splice else slice(None)
            terms["custom"] = self.custom(vectors[real], labels[real])
            if not isinstance(terms["custom"], Tensor) or terms["custom"].ndim:
                raise ResightError("A custom loss must return one number, as a tensor. End it with .mean().")
        if self.scorer is not None:
            logits = self.scorer(gated)
            terms["pair"] = p2g.pair_loss(logits, labels)
            if stage == 2:
                images = self.recipe.batch.images
                terms |= p2g.walk_losses(logits, labels, images, self.scorer, self.recipe.p2g)
        return terms

    def _identity_loss(self, parts: list[Tensor], labels: Tensor) -> Tensor:
        """The mean over the classified parts. Of a spliced person, each part must name whom it shows."""
        above, below = splicing.sources(labels, self._identities)
        each = []
        for classify, part, share in zip(self.classifiers, parts, self._above, strict=False):
            if self.recipe.augment.splice:
                each.append(share * classify(part, above) + (1 - share) * classify(part, below))
            else:
                each.append(classify(part, labels))
        return torch.stack(each).mean()
