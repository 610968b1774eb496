"""Where the programs are, and how they are run."""

import os
import subprocess
from pathlib import Path

BUILD = Path(os.environ.get("STRIDEGEN_BUILD", Path(__file__).parents[2] / "build")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stridegen"


class Failure(Exception):
    """A count could not be made."""


def downloaded(pattern: str) -> Path:
    for path in CACHE.glob(pattern):
        return path
    raise Failure(f"{CACHE / pattern} is missing: ./dev bench --counts installs it")


def run(*command: str | Path, **environment: str) -> str:
    """Returns the output and the messages together."""
    try:
        done = subprocess.run(
            command,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError as error:
        raise Failure(f"{command[0]} is missing") from error
    if done.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout
