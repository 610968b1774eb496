"""A source with its options, and its way through the disk cache."""

from __future__ import annotations

import hashlib
import os
from typing import NamedTuple

from . import _cache, _core


class Source(NamedTuple):
    """The arguments of `_core.Compiler`."""

    text: bytes
    path: bytes  # for messages, and the first place to look for imports
    import_dirs: list[bytes]
    defines: list[tuple[str, str]]
    target: str
    cpus: list[str]
    relaxed_floats: bool


class Build(NamedTuple):
    source: Source
    imports: list[bytes]  # their texts, as they were compiled
    code: bytes  # the object file
    warnings: list[str]
    requirements: dict[str, list[str]]  # each kernel's `require`s

    def explain(self, kernel: str) -> str:
        imports, text = _core.Compiler(*self.source).explain(kernel)
        self.check_imports(imports)
        return text

    def check_imports(self, imports: list[bytes]) -> None:
        if imports != self.imports:
            path = os.fsdecode(self.source.path)
            raise ValueError(f"an import has changed since {path} was compiled; compile it again")

    def without_code(self) -> Build:
        """For a pickle, which may be opened on another processor."""
        return self._replace(code=b"")


class SharedFile(NamedTuple):
    """A library from `--emit shared`, which stands in place of a source."""

    path: bytes
    digest: bytes

    @staticmethod
    def at(path: bytes) -> SharedFile:
        with open(path, "rb") as file:
            return SharedFile(path, hashlib.file_digest(file, "sha256").digest())

    def without_code(self) -> SharedFile:
        return self


def cache_key(compiler: _core.Compiler, source: Source, imports: list[bytes]) -> str:
    """A hash of all that decides the object's bytes. Paths do not."""
    placeless = source._replace(path=b"", import_dirs=[])
    return hashlib.sha256(repr((compiler.identity(), placeless, imports)).encode()).hexdigest()


def build(source: Source) -> Build:
    """The front end always runs, since it finds the imports and the warnings, and is quick."""
    compiler = _core.Compiler(*source)
    imports, warnings, requirements = compiler.check()
    code = _cache.read(cache_key(compiler, source, imports))
    if code is None:
        # An import may have been edited in between, so the key is that of what this run reads.
        imports, code = compiler.compile()
        _cache.write(cache_key(compiler, source, imports), code)
    return Build(source, imports, code, warnings, requirements)
