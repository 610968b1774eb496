"""The process that measures one case, or the host. measure.py starts it.

Usage: python -m runner.worker SETTINGS_AS_JSON OUTPUT_FILE [MODULE CASE]
"""

import importlib.metadata
import json
import sys
from dataclasses import asdict
from pathlib import Path

from .case import find_case
from .contest import Contest
from .native import query
from .results import PEER_TITLES, Host, Result, Settings
from .workspace import cpu_info

PYPI_NAMES = {
    "halide": "halide",
    "tvm": "apache-tvm",
    "opencv": "opencv-python-headless",
    "onnxruntime": "onnxruntime",
    "numpy": "numpy",
    "scipy": "scipy",
    "numba": "numba",
}


def peer_version(peer: str) -> str:
    if peer in PYPI_NAMES:
        return f"{PEER_TITLES[peer]} {importlib.metadata.version(PYPI_NAMES[peer])}"
    if peer in ("openblas", "onednn"):
        return query("peer_version", PEER_TITLES[peer])
    return PEER_TITLES[peer]


def describe_host(settings: Settings) -> Host:
    versions = [peer_version(peer) for peer in settings.peers if peer != "handwritten"]
    return Host(cpu_info("model name"), query("vector_isa"), query("host_limits"), versions)


def main(settings_text: str, output: str, *case: str) -> None:
    settings = Settings(**json.loads(settings_text))
    measured: Result | Host
    measured = Contest(find_case(*case), settings).run() if case else describe_host(settings)
    Path(output).write_text(json.dumps(asdict(measured)))


if __name__ == "__main__":
    main(*sys.argv[1:])
