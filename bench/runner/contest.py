"""The harness of one case: checks each contestant against the reference, then times them all.

A case's function first says what the outputs must hold, and then enters the contestants:

    contest.expect(y, reference)
    contest.kernel(x, y)
    contest.peer("opencv", lambda: cv2.dilate(x, square, y))
"""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import stridegen

from . import native
from .case import Case
from .compiler import compile_library, compile_pasted_library
from .expectation import Expectation, poison
from .generated_peers import peer_libraries
from .native import Argument, Array, NativeCall, Platform
from .results import OURS, PEER_TITLES, Result, Settings, contestant_of
from .timing import Call, min_times
from .workspace import KERNELS, Failure, progress

DEFAULT_FLOAT_TOLERANCE = 1e-4
load = functools.cache(stridegen.load)


class Contest:
    def __init__(self, case: Case, settings: Settings) -> None:
        self.case, self.settings = case, settings
        self.result = Result(case.group, case.name)
        self.platform = Platform("cpu", settings.threads)
        stridegen.set_threads(settings.threads)
        self.expectations: list[Expectation] = []
        self.calls: dict[str, Call] = {}

    def use_device(self, device: str, arrays: Sequence[Array], launches: int) -> None:
        self.platform = Platform(device, self.settings.threads, arrays, launches)
        self.result.device = self.platform.name()

    def expect(self, output: Array, reference: Array, tolerance: float | None = None) -> None:
        """For integers the tolerance is absolute, and 0 by default. For floats it is a fraction
        of the reference's largest magnitude."""
        if output.dtype.kind == "f":
            fraction = DEFAULT_FLOAT_TOLERANCE if tolerance is None else tolerance
            tolerance = fraction * float(np.abs(reference).max())
        self.expectations.append(Expectation(output, reference, tolerance or 0))

    def wants(self, label: str) -> bool:
        name = contestant_of(label)
        return name in self.settings.peers if name in PEER_TITLES else self.settings.with_ours

    def enter(self, label: str, prepare: Callable[[], Call | None], returns: bool = False) -> None:
        """Admits the call that `prepare` gives, if the options ask for it and its result is right.

        The call writes the expected outputs; or, with `returns`, it returns the only one.
        """
        if not self.wants(label):
            return
        progress(f"checking {label}")  # names the contestant if the process crashes
        try:
            if call := prepare():
                self.verify(call, returns)
                self.calls[label] = call
        except Exception as error:  # each library has exceptions of its own
            self.result.failures[label] = str(error) or repr(error)

    def verify(self, call: Call, returns: bool) -> None:
        if not self.expectations:
            raise Failure("the case has no reference")
        for each in self.expectations:
            poison(each.output)
        self.platform.upload()
        value = call()
        self.platform.download()
        if returns:
            (only,) = self.expectations
            only.output[...] = np.asarray(value).reshape(only.output.shape)
        for each in self.expectations:
            each.verify()

    def library(self, source: Path) -> Path:
        file, cost = compile_library(source, self.platform.device, self.settings.cpu)
        if self.platform.device == "cpu":
            self.result.costs[str(source.relative_to(KERNELS))] = cost
        return file

    def bound_kernel(self, source: Path, name: str, *arguments: Array | float) -> Call:
        """A call through the Python package, of a library that the command line has compiled."""
        return functools.partial(load(self.library(source))[name], *arguments)

    def kernel(self, *arguments: Array | float, source: Path | None = None) -> None:
        """Enters the kernel that is named like its file, by default kernels/GROUP/CASE.te."""
        source = source or KERNELS / Path(self.case.group).name / f"{self.case.name}.te"
        self.enter(OURS, lambda: self.bound_kernel(source, source.stem, *arguments))
        if OURS in self.calls:
            self.result.scratch_bytes = stridegen.scratch_bytes()

    def native_kernel(
        self, label: str, source: Path, arguments: Sequence[Argument], is_pasted: bool
    ) -> None:
        """The same, called from C++ on the platform that the compiled peers use."""

        def prepare() -> NativeCall:
            cpu = self.settings.cpu
            file = compile_pasted_library(source, cpu) if is_pasted else self.library(source)
            return self.platform.kernel(file, source.stem, *arguments)

        self.enter(label, prepare)
        if label == OURS and OURS in self.calls and self.platform.device == "cpu":
            self.result.scratch_bytes = self.platform.scratch_bytes()

    def peer(self, name: str, call: Call, returns: bool = False) -> None:
        self.enter(name, lambda: call, returns)

    def built_in_peer(self, name: str, operation: str, *arrays: Array) -> None:
        """Enters a peer of bench/peers, unless it lacks the operation."""
        self.enter(name, lambda: self.platform.built_in_peer(PEER_TITLES[name], operation, *arrays))

    def plain_peer(self, *arrays: Array) -> None:
        """Enters the loops in bench/peers/everyday that are named like the case."""

        def prepare() -> NativeCall:
            if call := self.platform.built_in_peer(PEER_TITLES["plain"], self.case.name, *arrays):
                return call
            raise Failure(f"bench/peers/everyday has no {self.case.name}")

        self.enter("plain", prepare)

    def generated_peers(self, storage: Sequence[Array]) -> None:
        """Enters each schedule of Halide and TVM, on the allocations behind the case's views."""
        for generator in filter(self.wants, self.case.generators):
            files = peer_libraries(generator, self.case, self.settings.threads)
            if not files:
                self.result.failures[generator] = "it could not be built"
            for file in files:
                prepare = functools.partial(native.generated_peer, file, storage)
                self.enter(f"{generator}.{file.stem}", prepare)

    def run(self) -> Result:
        self.case.set_up(self)
        self.expectations.clear()
        progress("timing")
        peers = [label for label in self.calls if contestant_of(label) in PEER_TITLES]
        self.result.seconds = min_times(self.calls, peers, self.settings.quick)
        return self.result
