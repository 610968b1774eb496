#!/usr/bin/env bash
# Packs the kit and runs it on lavapipe from another folder, on a machine that is made to look bare:
# the checkout, the build, LLVM and the C compiler are hidden in a mount namespace.
#   check.sh BUILD_FOLDER
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
build=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$here/pack.sh" "$build" "$folder/kit.tar.xz"
mkdir "$folder/another folder"
cd "$folder/another folder"
tar -xf ../kit.tar.xz

# shellcheck disable=SC2016 # the inner shell expands these
unshare --map-root-user --mount bash -ec '
  for hidden; do mount -t tmpfs none "$hidden"; done
  for hidden in /usr/lib/*/libLLVM.so.19.1 /usr/bin/cc /usr/bin/ld; do
    mount --bind /dev/null "$hidden"
  done
  gpu-kit/run.sh --api vulkan --small
  gpu-kit/run.sh --api vulkan --small --only bench --kernel matmul --own-libc --report own-libc.txt
' hide "$build" "$here/../.." /usr/lib/llvm-19

grep -q '^PASS vulkan kernel tests' gpu-kit-report.txt
grep -q '^PASS vulkan bench matmul' own-libc.txt
if grep -q '^Y: f32\[' gpu-kit-report.txt; then
  echo "check.sh: the report holds arrays" >&2
  exit 1
fi
