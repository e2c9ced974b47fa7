"""Standard output that is written whole, or else says that it was not."""

import io
import os
import sys
from typing import TYPE_CHECKING

from doctor.model.errors import BadInput

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Descriptor(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            # What is still buffered would fail once more at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            raise BadInput(f"standard output: {error.strerror}") from None


def guard_standard_output() -> None:
    """With PYTHONUNBUFFERED, Python's own drops whatever a full disk did not take, and reports nothing."""
    if sys.stdout and not sys.stdout.isatty():
        whole = io.BufferedWriter(_Descriptor(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(whole, sys.stdout.encoding, line_buffering=True)
