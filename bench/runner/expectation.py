"""The check of an output against its reference."""

from dataclasses import dataclass

import numpy as np

from .native import Array
from .workspace import Failure


def poison(array: Array) -> None:
    """Overwrites an output, so that what one contestant wrote cannot pass for another's."""
    array[...] = np.frombuffer(b"\x7b" * array.itemsize, array.dtype)[0]


@dataclass(frozen=True)
class Expectation:
    output: Array
    reference: Array
    absolute_error: float = 0
    relative_error: float = 0

    def __post_init__(self) -> None:
        if self.output.shape != self.reference.shape:
            raise Failure(f"the reference is {self.reference.shape}, not {self.output.shape}")
        if not np.isfinite(self.reference).all():
            raise Failure("the reference is not finite")

    def verify(self) -> None:
        if self.absolute_error == self.relative_error == 0:
            is_right = self.output == self.reference
        else:  # a NaN fails the comparison
            allowed = self.absolute_error + self.relative_error * np.abs(self.reference)
            is_right = np.abs(self.output.astype(np.float64) - self.reference) <= allowed
        if not is_right.all():
            at = tuple(int(i) for i in np.unravel_index(is_right.argmin(), is_right.shape))
            raise Failure(
                f"{is_right.size - is_right.sum()} wrong elements: "
                f"{list(at)} is {self.output[at]:.9g}, not {self.reference[at]:.9g}"
            )
