"""The identity loss: a classifier over the training people."""

from torch import Tensor, nn
from torch.nn import functional

from resight.recipes.schema import LossSettings


class IdentityLoss(nn.Module):
    """Cross-entropy over the training identities, through a classifier of its own."""

    def __init__(self, width: int, identities: int, settings: LossSettings):
        super().__init__()
        self.settings = settings
        self.classifier = nn.Linear(width, identities, bias=settings.classifier == "biased")
        if settings.classifier == "biased":
            nn.init.kaiming_normal_(self.classifier.weight, mode="fan_out")
            nn.init.zeros_(self.classifier.bias)
        else:
            nn.init.normal_(self.classifier.weight, std=0.01)

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        settings = self.settings
        if settings.classifier == "cosine":
            cosines = functional.normalize(vectors) @ functional.normalize(self.classifier.weight).T
            logits = settings.scale * (
                cosines - settings.margin * functional.one_hot(labels, cosines.shape[1])
            )
        else:
            logits = self.classifier(vectors)
        return functional.cross_entropy(logits, labels, label_smoothing=settings.smoothing)
