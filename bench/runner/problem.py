"""An operation on exact views, described without data so that peers can be compiled for it."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class View:
    """Strides and the offset count elements, from the start of a page-aligned allocation."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    dtype: str = "f32"
    paged: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def storage_size(self) -> int:
        reaches = (max(0, (n - 1) * s) for n, s in zip(self.shape, self.strides, strict=True))
        return self.offset + sum(reaches) + 1


@dataclass(frozen=True)
class Problem:
    """A kernel, the operation that it computes, and its tensors, of which the last is written."""

    kernel: str
    operation: str
    views: tuple[View, ...]
    is_pasted: bool = False  # under the schedule that `stridegen explain` prints for it


def compact(*shape: int, dtype: str = "f32") -> View:
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return View(shape, strides, dtype=dtype)
