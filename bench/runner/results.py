"""What a run was asked to do and what it measured, and the JSON file that holds both."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .workspace import Failure

OURS = "ours"
BASELINE = "baseline"  # another of stridegen's kernels, in place of peers
SPELLINGS = "spellings"  # the group whose contestants are all stridegen's
PEER_TITLES = {
    "plain": "C++",
    "openblas": "OpenBLAS",
    "onednn": "oneDNN",
    "halide": "Halide",
    "tvm": "TVM",
    "opencv": "OpenCV",
    "onnxruntime": "onnxruntime",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "numba": "Numba",
    "handwritten": "by hand",
    "clblast": "CLBlast",
}


def contestant_of(label: str) -> str:
    """A peer with several schedules has a label for each: halide.0, halide.1 and so on."""
    return label.partition(".")[0]


@dataclass(frozen=True)
class Settings:
    threads: int
    peers: list[str]
    cpu: str | None  # None for the compiler's default
    quick: bool
    with_ours: bool


@dataclass(frozen=True)
class Cost:
    """Of compiling one file."""

    seconds: float
    peak_bytes: int


@dataclass
class Result:
    group: str
    name: str
    seconds: dict[str, float] = field(default_factory=dict)  # by label
    failures: dict[str, str] = field(default_factory=dict)  # by label
    costs: dict[str, Cost] = field(default_factory=dict)  # by source file, for the CPU
    scratch_bytes: int | None = None
    device: str = ""  # its name, unless the case runs on the CPU

    @property
    def path(self) -> str:
        return f"{self.group}/{self.name}"

    def best_seconds(self, contestant: str) -> float | None:
        times = [time for x, time in self.seconds.items() if contestant_of(x) == contestant]
        return min(times, default=None)

    @property
    def ratio(self) -> float | None:
        others = [time for label, time in self.seconds.items() if label != OURS]
        return min(others) / self.seconds[OURS] if others and OURS in self.seconds else None

    @property
    def spread(self) -> float | None:
        """The slowest spelling's time over the fastest's."""
        if self.group != SPELLINGS or len(self.seconds) < 2:
            return None
        return max(self.seconds.values()) / min(self.seconds.values())

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Result":
        result = Result(**fields)
        result.costs = {source: Cost(**cost) for source, cost in fields["costs"].items()}
        return result


@dataclass(frozen=True)
class Host:
    processor: str
    vector_isa: str
    limits: str  # a sentence on the memory bandwidth and the FMA peak
    versions: list[str]  # of the peers


@dataclass
class Run:
    settings: Settings
    host: Host
    results: dict[str, Result] = field(default_factory=dict)  # by path
    compiler_figures: dict[str, str] = field(default_factory=dict)  # by what was measured

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), indent=1) + "\n")


def load_run(file: Path) -> Run:
    try:
        fields = json.loads(file.read_text())
        results = {path: Result.from_json(each) for path, each in fields["results"].items()}
        settings, host = Settings(**fields["settings"]), Host(**fields["host"])
        return Run(settings, host, results, fields["compiler_figures"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Failure(f"cannot read the results in {file}: {error}") from error


def load_runs(files: list[Path]) -> Run:
    """Merges runs that had the same settings. A later file's case replaces an earlier one's."""
    merged = load_run(files[0])
    for file in files[1:]:
        run = load_run(file)
        hosts = {(x.host.processor, x.host.vector_isa) for x in (run, merged)}
        if run.settings != merged.settings or len(hosts) > 1:
            raise Failure(f"{file} and {files[0]} have different options or processors")
        merged.results |= run.results
        merged.compiler_figures |= run.compiler_figures
    return merged
