"""Installs packages of conda-forge, with what they need, in a folder.

Usage: conda_install.py FOLDER PACKAGE...
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def install(folder: str, packages: list[str]) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=system)
    with tempfile.TemporaryDirectory() as downloads:
        await rattler.install(records, folder, cache_dir=Path(downloads), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
