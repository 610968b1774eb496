#!/usr/bin/env bash
# Links two objects that were compiled with --tvm-ffi into one library, against libc and libm alone.
#
# Usage: tvm_ffi_link.sh STRIDEGEN TRIPLE
set -euo pipefail
stridegen=$1 triple=$2
mkdir -p "$triple"
cd "$triple"

for name in first second; do
  echo "kernel $name(X: f32[n], out Y: f32[n]) { Y[i] = X[i] + 1 }" >$name.te
  "$stridegen" compile $name.te --triple "$triple" --tvm-ffi
done
"$triple-gcc" -shared -nostdlib -Wl,--no-undefined first.o second.o -lm -lc -o both.so

# The support code must stay internal to each object.
"$triple-nm" -D --defined-only --format=just-symbols both.so | LC_ALL=C sort | diff - <(
  printf '%s\n' __tvm_ffi_first __tvm_ffi_second first first_signature second second_signature
)
