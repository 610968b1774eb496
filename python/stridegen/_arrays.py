"""Arrays on a device, with NumPy's basic indexing."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from . import _core
from ._types import numpy_dtype

if TYPE_CHECKING:
    import numpy as np

DLPACK_DEVICE_TYPES = {"cpu": 1, "opencl": 4, "vulkan": 7}


class Array(_core.Array):
    """An array in stridegen's own memory, from `asarray` or from a kernel.

    Slices, transposes and reshapes are views, which share the memory and keep it alive.
    `array[index] = values` copies into it, and `.numpy()` out of it.
    """

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._shape())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._type())

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes, as NumPy's."""
        return tuple(stride * self.dtype.itemsize for stride in self._strides())

    @property
    def device(self) -> str:
        """Such as "cpu" or "vulkan:0"."""
        return self._device()

    @property
    def T(self) -> Array:
        return self.transpose()

    def numpy(self) -> np.ndarray:
        """A copy on the host, made when the calls that write this array have ended."""
        import numpy as np

        result = np.empty(self.shape, self.dtype)
        self._copy_to(result)
        return result

    def transpose(self, *axes: SupportsIndex | Sequence[SupportsIndex]) -> Array:
        """A view with the axes in this order, or reversed."""
        order = integers(axes) or list(range(self.ndim))[::-1]
        positive = [axis + self.ndim if axis < 0 else axis for axis in order]
        if sorted(positive) != list(range(self.ndim)):
            raise ValueError(f"the axes {tuple(order)} do not name each of {self.ndim} axes once")
        return Array(self._permute(positive))

    def reshape(self, *shape: SupportsIndex | Sequence[SupportsIndex]) -> Array:
        """A view with this shape, where one extent may be -1. It raises if that needs a copy."""
        extents = integers(shape)
        if extents.count(-1) == 1 and (known := -math.prod(extents)) > 0:
            extents[extents.index(-1)] = self.size // known
        if math.prod(extents) != self.size or not all(0 <= n < 2**63 for n in extents):
            raise ValueError(f"an array of shape {self.shape} cannot become {integers(shape)}")
        try:
            return Array(self._reshape(extents))
        except ValueError:
            raise ValueError(
                f"{self!r} has no view of shape {extents}; that needs a copy"
            ) from None

    def __getitem__(self, index: Any) -> Array:
        view: _core.Array = self
        axis = 0
        for item in without_ellipsis(index, self.ndim):
            shape = view._shape()
            if item is None:
                view = view._reshape([*shape[:axis], 1, *shape[axis:]])
            elif isinstance(item, slice):
                view = sliced(view, axis, range(shape[axis])[item])
            elif -shape[axis] <= item < shape[axis]:
                view = view._at(axis, item % shape[axis])
                continue
            else:
                raise IndexError(f"index {item} is outside an axis of extent {shape[axis]}")
            axis += 1
        return Array(view)

    def __setitem__(self, index: Any, values: object) -> None:
        """Takes an array of the view's shape and type, or one number for every element."""
        import numpy as np

        view = self[index]
        if isinstance(values, np.generic):
            values = np.broadcast_to(values, view.shape)
        elif isinstance(values, int | float):
            kinds = (
                "biufV" if isinstance(values, bool) else "iufV" if isinstance(values, int) else "fV"
            )
            if self.dtype.kind not in kinds:  # bfloat16's is V
                raise TypeError(f"an array of {self._type()} cannot hold {values!r}")
            values = np.broadcast_to(np.array(values, self.dtype), view.shape)
        view._copy_from(values)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __eq__(self, other: object) -> bool:
        raise TypeError("an Array has no operators; compare its .numpy()")

    def __repr__(self) -> str:
        return f"<stridegen.Array {self._type()}{list(self.shape)} on {self.device}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Shares an array on the CPU, and refuses one on a device."""
        import numpy as np

        try:
            shared = np.asarray(self._share(True)).view(self.dtype)
        except BufferError as error:
            raise TypeError(str(error)) from None
        return np.array(shared, dtype) if copy else shared

    def __dlpack__(self, **options: Any) -> Any:
        return self._share(False).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        api, _, number = self.device.partition(":")
        return DLPACK_DEVICE_TYPES[api], int(number or 0)


def asarray(x: object, device: str = "cpu") -> Array:
    """Copies an array to a device: "cpu", "opencl", "vulkan", or a name from `devices()`.

    The copy is compact, and keeps the element type. An `Array` that is already there is returned
    as it is. For a parameter that needs an image, a page table or a pitch, use `Kernel.asarray`.
    """
    if not isinstance(device, str):
        raise TypeError(f"device must be a name such as 'vulkan', but it is {device!r}")
    if isinstance(x, Array) and x.device == _core.device_name(device):
        return x
    return Array(_core.copy_to_device(x, device))


def integers(arguments: tuple[Any, ...]) -> list[int]:
    """Those that were passed one by one, or as one sequence."""
    is_sequence = len(arguments) == 1 and isinstance(arguments[0], Sequence)
    return [operator.index(each) for each in (arguments[0] if is_sequence else arguments)]


def without_ellipsis(index: Any, rank: int) -> list[slice | int | None]:
    """An index as a list, with whole slices in place of its `...`."""
    items = index if isinstance(index, tuple) else (index,)
    ellipses = sum(item is Ellipsis for item in items)
    spare = rank - (sum(item is not None for item in items) - ellipses)
    if ellipses > 1 or spare < 0:
        raise IndexError(f"too many indices for an array of rank {rank}")
    expanded: list[slice | int | None] = []
    for item in items:
        if item is Ellipsis:
            expanded += [slice(None)] * spare
        elif item is None or isinstance(item, slice):
            expanded.append(item)
        elif hasattr(item, "__index__") and not isinstance(item, bool):
            expanded.append(operator.index(item))
        else:
            raise IndexError("only integers, slices, ... and None give views of an Array")
    return expanded


def sliced(array: _core.Array, axis: int, indices: range) -> _core.Array:
    if not indices:
        return array._slice(axis, 0, 0, 1)
    low, high = sorted((indices[0], indices[-1]))
    view = array._slice(axis, low, high + 1, abs(indices.step) if low < high else 1)
    return view._reverse(axis) if indices.step < 0 else view
