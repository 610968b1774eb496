#!/usr/bin/env bash
# Prints the LLVM IR of tvm_ffi.c, which is checked in as tvm_ffi.ll. `./dev golden` rewrites that.
#
# Usage: tvm_ffi.sh [CLANG_OPTION...]
#
# All that names a target is removed: the triple, the data layout, the module flags, and the string
# attributes, such as "target-cpu". The functions then take the target of the module that they join.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

echo '; Generated from tvm_ffi.c by tvm_ffi.sh. Do not edit.'
clang-19 --target=x86_64-linux-gnu -std=c11 -ffreestanding -fPIC -O1 -Wall -Wextra -Werror \
  -fno-strict-aliasing -fno-stack-protector -fno-ident -fno-discard-value-names \
  -I../../runtime/include "$@" -S -emit-llvm -o - tvm_ffi.c |
  sed -E -e '/^(; ModuleID|; Function Attrs|source_filename|target |!llvm\.module\.flags)/d' \
    -e '/^![0-9]+ = !\{i32 [0-9]+, !"/d' \
    -e '/^attributes /s/ "[^"]*"(="[^"]*")?//g' \
    -e 's/^(attributes #[0-9]+ = \{) \}/\1 nounwind }/' |
  cat --squeeze-blank
