"""A kernel's description. The call itself is in python/native/kernels.cc."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core
from ._arrays import Array
from ._outputs import choose_allocator
from ._source import Build, SharedFile

if TYPE_CHECKING:
    import inspect


class Parameter(NamedTuple):
    """One of a kernel's parameters."""

    name: str  # with an underscore after it if it is a keyword of Python
    kind: str  # "scalar", "in", "out" or "inout"
    type: str  # as the language spells it: "f32"
    rank: int  # of the array that the caller passes; 0 for a scalar
    declaration: str


class Explanation(str):
    """The text of `stridegen explain`. A notebook shows it under `svg`, a picture of the layout."""

    svg: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        import html

        return f"{self.svg}<pre>{html.escape(self)}</pre>"


class Kernel(_core.Kernel):
    """A compiled kernel, from `compile` or `load`. `help(kernel)` gives its parameters.

    Pass the arguments in order or by name. Outputs that are left out are allocated, and a symbol
    that only they have is a keyword. A call returns the `out` buffers: None, one, or a tuple.
    """

    def __init__(self, entry: _core.EntryPoint, origin: Build | SharedFile) -> None:
        super().__init__(entry, Array, choose_allocator)
        self._origin = origin
        self._build = origin if isinstance(origin, Build) else None
        self.__name__ = self.__qualname__ = self._name()
        self.target = self._target()
        self.parameters = tuple(Parameter(*each) for each in self._parameters())
        self.__doc__ = self._contract()

    def explain(self, **sizes: int) -> Explanation:
        """What the kernel stores, how its loops are tiled and why. `sizes` are for the picture."""
        svg = self._draw(sizes)
        if self._build is None:
            explanation = Explanation(
                f"{self.__doc__}\n\nIts schedule is known only from its source."
            )
        else:
            explanation = Explanation(self._build.explain(self.__name__))
        explanation.svg = svg
        return explanation

    def asarray(self, parameter: str, x: object, device: str | None = None) -> Array:
        """Copies an array to memory that suits a parameter: aligned, pitched, paged or an image.

        `x` has the parameter's stored shape. The default device is the target's first.
        """
        buffers = {
            each.name: at for at, each in enumerate(self.parameters) if each.kind != "scalar"
        }
        if parameter not in buffers:
            known = ", ".join(buffers)
            raise ValueError(f"{self.__name__} has no buffer {parameter!r} (it has {known})")
        return Array(self._copy_for(buffers[parameter], x, device or self.target))

    @property
    def __signature__(self) -> inspect.Signature:
        from inspect import Parameter as Named
        from inspect import Signature

        listed: list[Named] = []
        is_optional = True  # Python lets only the last parameters have defaults
        for name, kind, _, _, declaration in reversed(self.parameters):
            is_optional &= kind == "out"
            default = None if is_optional else Named.empty
            annotation = declaration.partition(": ")[2]
            listed.insert(
                0, Named(name, Named.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation)
            )
        for name in self._formulas()[0]:
            listed.append(Named(name, Named.KEYWORD_ONLY, default=None, annotation="i64"))
        return Signature(listed)

    def __get__(self, instance: object, owner: type | None = None) -> Kernel:
        """Binds nothing. Having this makes `help` and `inspect` treat a kernel as a function."""
        return self

    def __repr__(self) -> str:
        declarations = ", ".join(each.declaration for each in self.parameters)
        return f"<{self.target} kernel {self.__name__}({declarations})>"

    def __reduce__(self) -> tuple[Callable[..., Kernel], tuple[Any, ...]]:
        return reopen_kernel, (self._origin.without_code(), self.__name__)

    def _contract(self) -> str:
        lines = [f"A stridegen kernel for the target {self.target}.", ""]
        lines += [f"    {each.declaration}" for each in self.parameters]
        requirements = self._build.requirements.get(self.__name__, []) if self._build else []
        lines += [f"    require {condition}" for condition in requirements]
        lines += ["", "A buffer is compact unless it says otherwise. No argument is copied."]
        if outputs := [each.name for each in self.parameters if each.kind == "out"]:
            lines.append(f"Returns {', '.join(outputs)}. An output that is left out is allocated.")
        return "\n".join(lines)


def reopen_kernel(origin: Build | SharedFile, name: str) -> Kernel:
    from ._library import reopen  # which imports this module

    return reopen(origin)[name]
