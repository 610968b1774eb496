"""Reports how often the kernel tests reached each schedule variant, and fails on an untested one.

A variant is untested if the tests build it but no call reaches it, or if lower/autoschedule names
it but no test builds it. The CPU levels count together, and so do OpenCL and Vulkan.

Usage: check_variants.py AUTOSCHEDULE_FOLDER RECORDS_FOLDER TEST...

Each TEST, such as kernels.vulkan.Strides, has left a file of that name in RECORDS_FOLDER. Its lines
are a variant's label and a number of calls: "elementwise/dense 12".
"""

import re
import sys
from collections import Counter
from pathlib import Path

# Its condition tests the processor's vendor, which a test cannot choose.
INTEL_ONLY = {"elementwise/transposed_short"}
# Comments, and the literals that name a variable or the detail of a variant.
NO_VARIANT_NAMES = r'//.*|\b(make_var\(|named\(\s*(variant,\s*)?|detail = )\s*"\w+"'


def names_in_rules(folder: Path, kind: str) -> set[str]:
    """The names of the variants that the rules for "cpu" or "gpu" can make.

    Each literal that is a lower-case identifier counts, unless it names a variable. So a literal
    with another purpose causes a false alarm, but a variant is never overlooked.
    """
    names: set[str] = set()
    tiler = folder.glob("tiler/*.cc") if kind == "cpu" else ()
    for file in (*folder.glob(f"{kind}_*.cc"), *tiler):
        code = re.sub(NO_VARIANT_NAMES, "", file.read_text())
        names.update(re.findall(r'"([a-z]\w*)"', code))
    return names


def main() -> int:
    rules, records = Path(sys.argv[1]), Path(sys.argv[2])
    calls: dict[str, Counter[str]] = {"cpu": Counter(), "gpu": Counter()}
    built_on = set()
    for test in sys.argv[3:]:
        if not (records / test).exists():
            print(f"{test} left no record: this check needs a run of all the kernel tests")
            return 1
        target = test.split(".")[1]
        for line in (records / test).read_text().splitlines():
            label, count = line.split()
            calls["gpu" if target in {"opencl", "vulkan"} else "cpu"][label] += int(count)
            built_on.add(target)

    is_intel = "GenuineIntel" in Path("/proc/cpuinfo").read_text()
    exempt = set() if is_intel else INTEL_ONLY
    errors = []
    for kind, counts in calls.items():
        for label, total in sorted(counts.items()):
            is_exempt = kind == "cpu" and label in exempt
            note = "  (only for Intel processors)" if is_exempt else ""
            print(f"{kind} {label:36} {total:9}{note}")
            if total == 0 and not is_exempt:
                errors.append(f"no call reaches the {kind} variant {label}")
        # Some CPU variants are made only for AVX-512, whose tests a processor may have skipped.
        if kind == "gpu" or "x86-64-v4" in built_on:
            unbuilt = names_in_rules(rules, kind) - {label.split("/")[1] for label in counts}
            errors += [f"no test builds a {kind} variant named {name}" for name in sorted(unbuilt)]
    print(*errors, sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
