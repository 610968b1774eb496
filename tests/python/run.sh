#!/usr/bin/env bash
# Calls kernels through the real tvm-ffi and NumPy, in an environment in the current folder.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")

[[ -x environment/bin/pip ]] || /usr/bin/python3 -m venv environment
environment/bin/pip install -q --disable-pip-version-check 'numpy>=2,<3' \
  -r "$here/../../samples/language_model/requirements.txt"
"$1" compile "$here/kernels.te" --tvm-ffi --emit shared --prefix my_
STRIDEGEN=$1 environment/bin/python "$here/tvm_ffi_test.py"
STRIDEGEN=$1 environment/bin/python "$here/language_model_test.py"
