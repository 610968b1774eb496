"""Builds one case's libraries. Usage: python -m schedules halide|tvm THREADS MODULE CASE"""

import importlib
import shutil
import sys

from runner.case import find_case
from runner.generated_peers import case_folder

generator, threads, module, path = sys.argv[1:]
case = find_case(module, path)
folder = case_folder(generator, case, int(threads))
partial = folder.with_suffix(".partial")
shutil.rmtree(partial, ignore_errors=True)
partial.mkdir(parents=True)
builder = importlib.import_module(f"schedules.{generator}_build")
builder.build(case.problem, int(threads) > 1, partial)
if any(partial.glob("*.so")):
    partial.rename(folder)
