"""Runs clang-tidy in parallel on a build's source files, except those that have passed unchanged.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER [FILE...]

A pass is remembered under a hash of all that could change it, with the checkout's own path left
out, so that every clone shares one cache.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-19"


@dataclass
class Unit:
    """A source file, and the command that compiles it, without its -o."""

    source: Path
    folder: Path
    command: list[str]


def read_units(build: Path) -> list[Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(ROOT) and not source.is_relative_to(build):
            command = shlex.split(entry["command"])
            output = command.index("-o")
            del command[output : output + 2]
            # Clang cannot read GCC's precompiled header, and each file must build without it.
            if "-Winvalid-pch" in command:
                header = command.index("-include")
                del command[header : header + 2]
            units[source] = Unit(source, Path(entry["directory"]), command)
    return list(units.values())


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content.replace(bytes(ROOT), b"")).digest()


@functools.cache
def file_digest(path: Path) -> bytes:
    return digest(path.read_bytes())


def cache_key(unit: Unit, tidy_version: bytes) -> str:
    rule = subprocess.check_output([*unit.command, "-M"], cwd=unit.folder, text=True)
    inputs = [unit.folder / name for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    inputs += filter(Path.exists, (folder / ".clang-tidy" for folder in unit.source.parents))
    parts = [tidy_version, digest(shlex.join(unit.command).encode()), *map(file_digest, inputs)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def passes(unit: Unit, cache: Path, tidy_version: bytes) -> bool:
    record = cache / cache_key(unit, tidy_version)
    if record.exists():
        return True
    # GCC judges the warnings: Clang's differ, and it does not know all of GCC's flags.
    flags = [flag for flag in unit.command[1:] if not flag.startswith("-W")]
    flags.remove(flags[flags.index("-c") + 1])
    done = subprocess.run(
        [TIDY, "--quiet", unit.source, "--", *flags],
        cwd=unit.folder,
        capture_output=True,
        text=True,
        check=False,
    )
    name = unit.source.relative_to(ROOT)
    if done.returncode != 0:
        print(f"clang-tidy: {name} FAILED\n{done.stdout}{done.stderr}", flush=True)
        return False
    print(f"clang-tidy: {name}", flush=True)
    record.touch()
    return True


def main() -> int:
    build, cache, *chosen = (Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    units = [
        unit
        for unit in read_units(build)
        if not chosen or any(map(unit.source.is_relative_to, chosen))
    ]
    version = subprocess.check_output([TIDY, "--version"]).splitlines()[0]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: passes(unit, cache, version), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
