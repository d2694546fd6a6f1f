"""`torch.compile`, with a message where it cannot work."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch._dynamo.exc import BackendCompilerFailed, ShortenTraceback

from resight.errors import ResightError


@contextmanager
def explain_compile_errors() -> Iterator[None]:
    """Compiling happens inside the first steps, and fails there on a machine with no C++ compiler."""
    try:
        yield
    except (BackendCompilerFailed, ShortenTraceback) as error:
        raise ResightError(
            f"The network could not be compiled: {str(error).partition(chr(10))[0]} "
            "Install a C++ compiler, or train with --set optimizer.compile=false."
        ) from error
