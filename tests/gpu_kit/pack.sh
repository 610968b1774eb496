#!/usr/bin/env bash
# Packs the device tests, the compiler and every library that they load into one archive, for a
# machine that has a GPU driver and nothing else.
#   pack.sh BUILD_FOLDER ARCHIVE
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
build=$(realpath "$1")
archive=$(realpath "$2")
max_bytes=$((60 << 20))

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
kit=$staging/gpu-kit
mkdir -p "$kit"/{bin,lib,libc,shaders}

for program in stridegen kernels_test runtime_test; do
  strip -o "$kit/bin/$program" "$build/bin/$program"
done
cp "$(realpath "$(command -v ld.bfd)")" "$kit/bin/ld"
cp "$here"/{run.sh,link.sh,checked_calls.txt} "$here"/../../bench/gpu/*.{te,txt,py} "$kit"
cp "$build"/tests/runtime/{*.spv,kernels.cl} "$kit/shaders"

# The Python package, with nanobind's back end for each version that the other machine may have.
mkdir -p "$kit/python/stridegen"
cp -L "$build"/python/stridegen/*.{py,so} "$kit/python/stridegen"
strip -o "$kit/lib/libstridegen_compiler.so" "$build/lib/libstridegen_compiler.so"
python=$(sed -n 's/^Python_EXECUTABLE:[A-Z]*=//p' "$build/CMakeCache.txt")
for version in 3.11 3.12 3.13 3.14; do
  "$python" -m pip download -q --disable-pip-version-check --only-binary :all: --no-deps \
    --python-version "$version" --dest "$staging/$version" nanobind-backend
  "$python" -m zipfile -e "$staging/$version"/*.whl "$kit/python"
done
git -C "$here" describe --always --dirty >"$kit/revision.txt" 2>/dev/null ||
  echo unknown >"$kit/revision.txt"

# The C and C++ libraries go apart, since a driver may need a newer version of them than ours.
# The test program that links the Vulkan and OpenCL loaders brings those along.
ldd "$kit"/bin/* | grep -o '/[^ ]*\.so[^ :]*' | sort -u | while read -r library; do
  case ${library##*/} in
    ld-linux* | libc.so* | libm.so* | libstdc++.so* | libgcc_s.so*) cp -L "$library" "$kit/libc" ;;
    *) cp -L "$library" "$kit/lib" ;;
  esac
done
# Drivers that were built for an older C library ask for these parts of it by name.
for part in libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1; do
  cp -L "$(cc -print-file-name=$part)" "$kit/libc"
done

tar -C "$staging" -c gpu-kit | xz -6 --threads 0 >"$staging/archive"
bytes=$(stat -c %s "$staging/archive")
if ((bytes >= max_bytes)); then
  echo "pack.sh: the kit has $bytes bytes, and must have fewer than $max_bytes" >&2
  exit 1
fi
mv "$staging/archive" "$archive"
echo "$archive: $((bytes >> 20)) MiB. Unpack it with tar -xf, and run gpu-kit/run.sh."
