"""Training in several processes under `torchrun`. With one process, every function here does nothing."""

import atexit
import os
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor, nn

from resight.embedding.torch_backend import best_device

# The other processes wait this long while the main one validates or exports.
TIMEOUT = timedelta(hours=2)


@dataclass(frozen=True)
class Distributed:
    """This process's place among those that train one run together."""

    rank: int
    world_size: int

    @property
    def is_main(self) -> bool:
        """Whether this is the one process that writes files."""
        return self.rank == 0

    def wrap(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over all processes."""
        if self.world_size == 1 or not any(parameter.requires_grad for parameter in module.parameters()):
            return module
        # Which layers a step uses depends on the recipe and the stage. Only the main process's buffers are
        # ever saved, so they are not sent at each step.
        return nn.parallel.DistributedDataParallel(
            module, find_unused_parameters=True, broadcast_buffers=False
        )

    def all_gather(self, share: Tensor) -> Tensor:
        """Every process's rows, in the order of their ranks.

        Each process takes the same loss over them, and passes back the gradient of its own rows alone.
        That gradient is multiplied by the number of processes, so that their average is the true sum.
        """
        if self.world_size == 1:
            return share
        share = share.float().contiguous()
        shares = [torch.empty_like(share) for _ in range(self.world_size)]
        dist.all_gather(shares, share.detach())
        shares[self.rank] = share.detach() + self.world_size * (share - share.detach())
        return torch.cat(shares)

    def all_reduce_max(self, *values: float) -> list[float]:
        """The largest of each value over all processes."""
        if self.world_size == 1:
            return list(values)
        pooled = torch.tensor(values, dtype=torch.float64, device=best_device())
        dist.all_reduce(pooled, dist.ReduceOp.MAX)
        return pooled.tolist()

    def all_equal(self, value: float) -> bool:
        """Whether every process gave the same value."""
        largest, negated_smallest = self.all_reduce_max(value, -value)
        return largest == -negated_smallest

    def barrier(self) -> None:
        """Wait until every process has come this far."""
        self.all_reduce_max(0)


SINGLE_PROCESS = Distributed(0, 1)


def init_distributed() -> Distributed:
    """Join the process group that `torchrun` describes in the environment, if there is one."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        return SINGLE_PROCESS
    if not dist.is_initialized():
        if on_gpu := best_device().type == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if on_gpu else "gloo", timeout=TIMEOUT)
        atexit.register(dist.destroy_process_group)
    return Distributed(dist.get_rank(), dist.get_world_size())
