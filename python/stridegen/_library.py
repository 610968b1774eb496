"""Compiles or loads a set of kernels."""

from __future__ import annotations

import contextlib
import keyword
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _core
from ._kernel import Kernel
from ._source import Build, SharedFile, Source, build

AnyPath: TypeAlias = str | os.PathLike[str]
Defines: TypeAlias = Mapping[str, bool | int | float | str]

ELF_MAGIC = b"\x7fELF"


class CompileWarning(UserWarning):
    """Something in a kernel's source that is valid, but probably a mistake."""


class Library:
    """The kernels of one source, as attributes. `library[name]` and iterating over names work too.

    A kernel keeps its code loaded by itself, so it may outlive the library.
    """

    def __init__(self, entries: list[_core.EntryPoint], origin: Build | SharedFile) -> None:
        kernels = (Kernel(entry, origin) for entry in entries)
        self.__kernels = {kernel.__name__: kernel for kernel in kernels}
        self.__origin = origin
        for name, kernel in self.__kernels.items():
            setattr(self, f"{name}_" if keyword.iskeyword(name) else name, kernel)

    if TYPE_CHECKING:  # at run time it would slow the lookup of every kernel

        def __getattr__(self, name: str) -> Kernel: ...

    def __getitem__(self, name: str) -> Kernel:
        return self.__kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.__kernels))

    def __repr__(self) -> str:
        return f"<stridegen.Library of {', '.join(self)}>"

    def __reduce__(self) -> tuple[Callable[..., Library], tuple[object]]:
        return reopen, (self.__origin.without_code(),)


def compile(
    text: str,
    *,
    defines: Defines | None = None,
    target: str = "cpu",
    cpu: str = "native",
    import_dirs: Iterable[AnyPath] = (),
    relaxed_floats: bool = False,
) -> Library:
    """Compiles source text, or takes its object from the disk cache, and loads the kernels.

    `defines` override the source's `const`s and `type`s. `target` is "cpu", "opencl" or "vulkan".
    `cpu` is one or more of LLVM's processor names, with commas between. Imports are searched for
    in the working directory, and then in `import_dirs`. `relaxed_floats` lets a Vulkan device lose
    NaN, infinities and the sign of zero.

    Raises CompileError for an error in the source. Its warnings are CompileWarnings.
    """
    if not isinstance(text, str):
        raise TypeError(
            f"text must be a str, not {type(text).__name__}; stridegen.load takes a path"
        )
    if text.endswith(".te") and "\n" not in text and os.path.exists(text):
        raise ValueError(f"{text} is a file's name, and not its text; stridegen.load takes a path")
    options = options_of(defines, target, cpu, import_dirs, relaxed_floats)
    source = options._replace(text=text.encode(), path=b"<string>")
    # So that `explain` finds the same imports after a change of directory, which may be gone.
    with contextlib.suppress(FileNotFoundError):
        source.import_dirs.insert(0, os.getcwdb())
    return compiled(source)


def load(
    path: AnyPath,
    *,
    defines: Defines | None = None,
    target: str = "cpu",
    cpu: str = "native",
    import_dirs: Iterable[AnyPath] = (),
    relaxed_floats: bool = False,
) -> Library:
    """As `compile`, for a .te file, whose imports are searched for beside it first.

    A library that `stridegen compile --emit shared` made is loaded as it is, and takes no options.
    """
    options = options_of(defines, target, cpu, import_dirs, relaxed_floats)
    with open(path, "rb") as file:
        text = file.read(_core.MAX_SOURCE_BYTES + 1)
    if not text.startswith(ELF_MAGIC):
        if len(text) > _core.MAX_SOURCE_BYTES:
            limit = _core.MAX_SOURCE_BYTES >> 20
            raise _core.CompileError(f"{path}: error: it is larger than the limit of {limit} MiB")
        return compiled(options._replace(text=text, path=absolute(path)))

    library = shared_library(SharedFile.at(absolute(path)))
    targets = {"cpu", *(library[name].target for name in library)}
    if target not in targets or options != options_of(None, target, "native", (), False):
        raise ValueError(f"{path} is already compiled, so these options cannot apply to it")
    return library


def absolute(path: AnyPath) -> bytes:
    """Unlike `os.path.abspath`, it keeps each `..`, which may follow a symbolic link."""
    return os.fsencode(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))


def reopen(origin: Build | SharedFile) -> Library:
    """Unpickles a library. It must be the same one, or a worker would differ from its parent."""
    if isinstance(origin, SharedFile):
        if SharedFile.at(origin.path) != origin:
            raise ValueError(f"{os.fsdecode(origin.path)} has changed since it was loaded")
        return shared_library(origin)
    built = build(origin.source)
    origin.check_imports(built.imports)
    return Library(_core.load_object(built.code), built)


def shared_library(file: SharedFile) -> Library:
    return Library(_core.load_shared(file.path), file)


def compiled(source: Source) -> Library:
    built = build(source)
    for message in built.warnings:
        warnings.warn(message.rstrip(), CompileWarning, stacklevel=3)
    entries = _core.load_object(built.code)
    if not entries:
        raise _core.CompileError(
            f"{os.fsdecode(source.path)}: error: the source defines no kernel; "
            "a template or an imported one needs an export"
        )
    return Library(entries, built)


def options_of(
    defines: Defines | None,
    target: str,
    cpu: str,
    import_dirs: Iterable[AnyPath],
    relaxed_floats: bool,
) -> Source:
    """A Source that still lacks its text and path."""
    for name, value in ("target", target), ("cpu", cpu):
        if not isinstance(value, str):
            raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    folders = [import_dirs] if isinstance(import_dirs, str | os.PathLike) else import_dirs
    return Source(
        text=b"",
        path=b"",
        import_dirs=[absolute(folder) for folder in folders],
        defines=sorted((str(name), spelling(value)) for name, value in dict(defines or {}).items()),
        target=target,
        cpus=cpu.split(","),
        relaxed_floats=bool(relaxed_floats),
    )


def spelling(value: Any) -> str:
    """A define's value as source text. A NumPy scalar keeps its exact value."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(value, bool | int | float | str):
        raise TypeError(f"a define must be a number, a bool or text such as 'f32', not {value!r}")
    return str(value).lower() if isinstance(value, bool) else str(value)
