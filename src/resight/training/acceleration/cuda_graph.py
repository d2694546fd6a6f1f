"""CUDA graphs: a step's thousands of small kernels, launched at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from resight.errors import ResightError

# Compiling, and the libraries' own setting up, must be over before anything is recorded.
PLAIN_CALLS = 3


class CudaGraphStep:
    """A function whose work on the GPU is recorded after a few plain calls, and from then on replayed.

    The function must get tensors of the same shapes each time, and decide nothing by their values.
    What it returns, and the gradients that it leaves, are overwritten by the next call.
    """

    def __init__(self, function: Callable[..., dict[str, Tensor]]):
        self._function, self._calls = function, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, *tensors: Tensor) -> dict[str, Tensor]:
        self._calls += 1
        if self._calls <= PLAIN_CALLS:
            return self._call_plainly(*tensors)
        if self._calls == PLAIN_CALLS + 1:
            self._record(*tensors)
        for recorded, tensor in zip(self._inputs, tensors, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._outputs

    def _call_plainly(self, *tensors: Tensor) -> dict[str, Tensor]:
        """On the stream that will be recorded, which cannot be the default one."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = self._function(*tensors)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def _record(self, *tensors: Tensor) -> None:
        self._inputs = [tensor.clone() for tensor in tensors]
        try:
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._outputs = self._function(*self._inputs)
        except RuntimeError as error:
            raise ResightError(
                f"The step could not be recorded as a CUDA graph: {str(error).partition(chr(10))[0]} "
                "Train with --set optimizer.cuda_graph=false."
            ) from error
