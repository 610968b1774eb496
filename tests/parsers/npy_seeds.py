"""Saves small arrays of each type, order and format version into the given folder."""

import itertools
import sys
from pathlib import Path

import numpy

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
forms = itertools.product(("?", "u1", ">i2", "<f2", ">f4", "<i8"), ((), (0, 2), (2, 3, 2)), "CF")
for number, (dtype, shape, order) in enumerate(forms):
    with (folder / f"{number}.npy").open("wb") as file:
        array = numpy.ones(shape, dtype, order="C" if order == "C" else "F")
        numpy.lib.format.write_array(file, array, version=(number % 3 + 1, 0))
