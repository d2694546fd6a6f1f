"""The processes that train one run together under `torchrun`. A lone process is a team of one."""

import atexit
import os
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn

from resight.embedding.torch_backend import best_device
from resight.errors import ResightError

# The others wait this long while the first process validates or exports.
PATIENCE = timedelta(hours=2)


@dataclass(frozen=True)
class Team:
    rank: int
    size: int

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes."""
        return self.rank == 0

    def check_batch(self, identities: int) -> None:
        if identities % self.size:
            raise ResightError(
                f"A batch of {identities} identities cannot be shared among {self.size} processes. "
                "Set batch.identities to a multiple of that."
            )

    def shared(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over the team."""
        # Which layers a step uses depends on the recipe and the stage.
        return (
            module
            if self.size == 1
            else nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)
        )

    def gather(self, share: Tensor) -> Tensor:
        """Everyone's rows, in the order of ranks.

        Each process takes the same loss over them, and passes back the gradient of its own rows alone.
        That gradient is multiplied by the team's size, so that the average over the team is their sum.
        """
        if self.size == 1:
            return share
        share = share.float().contiguous()
        shares = [torch.empty_like(share) for _ in range(self.size)]
        distributed.all_gather(shares, share.detach())
        shares[self.rank] = share.detach() + self.size * (share - share.detach())
        return torch.cat(shares)

    def highest(self, *values: float) -> list[float]:
        """The largest of each value over the team."""
        if self.size == 1:
            return list(values)
        pooled = torch.tensor(values, dtype=torch.float64, device=best_device())
        distributed.all_reduce(pooled, distributed.ReduceOp.MAX)
        return pooled.tolist()

    def wait(self) -> None:
        self.highest(0)


ALONE = Team(0, 1)


def join_team() -> Team:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        return ALONE
    if not distributed.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=PATIENCE)
        atexit.register(distributed.destroy_process_group)
    return Team(distributed.get_rank(), distributed.get_world_size())
