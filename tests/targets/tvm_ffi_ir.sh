#!/usr/bin/env bash
# Checks that targets/llvm/tvm_ffi.ll is what tvm_ffi.c compiles to. With STRIDEGEN_UPDATE_GOLDEN=1
# in the environment it rewrites tvm_ffi.ll instead. The arguments go to clang.
set -euo pipefail
folder=$(dirname "${BASH_SOURCE[0]}")/../../targets/llvm

"$folder/tvm_ffi.sh" "$@" >tvm_ffi.ll
if cmp -s "$folder/tvm_ffi.ll" tvm_ffi.ll; then
  exit 0
elif [[ ${STRIDEGEN_UPDATE_GOLDEN:-} == 1 ]]; then
  cp tvm_ffi.ll "$folder/tvm_ffi.ll"
  echo "Wrote $folder/tvm_ffi.ll"
else
  diff -u "$folder/tvm_ffi.ll" tvm_ffi.ll || true
  echo "tvm_ffi.ll is out of date. To accept the change, run this test with STRIDEGEN_UPDATE_GOLDEN=1."
  exit 1
fi
