"""Usage: python -m schedules halide|tvm THREADS CASE..."""

import importlib
import shutil
import sys
import traceback

from runner.cases import all_cases
from runner.generated_peers import case_folder

generator, threads, *names = sys.argv[1:]
builder = importlib.import_module(f"schedules.{generator}_build")
for case in all_cases():
    if case.name not in names:
        continue
    folder = case_folder(generator, case, int(threads))
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        builder.build(case, int(threads) > 1, partial)
    except Exception:
        print(f"{generator} failed on {case.name}:", file=sys.stderr)
        traceback.print_exc()
    else:
        partial.rename(folder)
