"""Checks that each #include follows the table of folders in docs/architecture.md, and that
lower/autoschedule and lower/loops, which meet only in lower/schedule, do not include each other.

Usage: check_layering.py SOURCE_ROOT
"""

import re
import sys
from pathlib import Path

ABI_HEADER = "runtime/include/stridegen/abi.h"
INDEPENDENT = {"lower/autoschedule", "lower/loops"}


def read_layers(root: Path) -> dict[str, list[str]]:
    """For each folder of the table, the prefixes of the paths that it may include."""
    manual = (root / "docs/architecture.md").read_text()
    rows = dict(re.findall(r"^\| `(\w+)/` \|.*\| ([^|]+) \|$", manual, re.MULTILINE))
    layers = {}
    for folder, cell in rows.items():
        allowed = list(rows) if cell == "all" else re.findall(r"`(\w+)/?`", cell)
        layers[folder] = [f"{name}/" for name in [folder, *allowed]]
        if "ABI header" in cell:
            layers[folder].append(ABI_HEADER)
    return layers


def project_includes(root: Path, file: Path) -> list[Path]:
    """The project's own files that `file` includes, relative to the root."""
    search_path = [file.parent, root, *root.glob("*/include")]
    return [
        (folder / name).resolve().relative_to(root)
        for name in re.findall(r'^\s*#\s*include [<"](.+?)[>"]', file.read_text(), re.MULTILINE)
        for folder in search_path
        if (folder / name).is_file()
    ]


def main() -> int:
    root = Path(sys.argv[1]).resolve()
    layers = read_layers(root)
    errors = [] if "lower" in layers else ["docs/architecture.md has no table of folders"]
    for folder, allowed in layers.items():
        for file in sorted((root / folder).rglob("*")):
            if file.suffix not in {".c", ".cc", ".h"}:
                continue
            source = file.relative_to(root)
            for header in project_includes(root, file):
                crosses = {str(source.parent), str(header.parent)} == INDEPENDENT
                if crosses or not str(header).startswith(tuple(allowed)):
                    errors.append(f"{source} may not include {header}")
    print(*errors, sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
