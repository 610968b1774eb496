#!/usr/bin/env bash
# Builds the source distribution, and from it a wheel for any Linux with glibc 2.28 or later.
#   build_wheel.sh TOOLS TOOLCHAIN FOLDER
# TOOLS is a Python environment with build and auditwheel. TOOLCHAIN is a conda environment with GCC
# and LLVM for that glibc. Both files go to FOLDER/dist.
set -euo pipefail
root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/..
tools=$1 toolchain=$2 folder=$(realpath -m "$3")
max_bytes=35000000

rm -rf "$folder"
mkdir -p "$folder"/{archives,dist,source}
export PATH=$tools/bin:$PATH
python -m build -q --sdist --outdir "$folder/dist" "$root"
tar -xf "$folder"/dist/*.tar.gz -C "$folder/source" --strip-components 1

# The toolchain's C library comes first, and only then the system's headers, such as fmt's. Unless
# vzeroupper is set, this GCC refuses a header that was precompiled at -O2 to a file at -O1.
flags=(-idirafter /usr/include)
[[ $(uname -m) != x86_64 ]] || flags+=(-mno-vzeroupper)
# Debian's glslang asks for SPIRV-Tools by name. Its folder also holds Debian's C library.
multiarch=$(cc -print-multiarch)
ln -s /usr/lib/"$multiarch"/libSPIRV-Tools*.a "$folder/archives"
compilers=$toolchain/bin/$(uname -m)-conda-linux-gnu
CC=$compilers-gcc CXX=$compilers-g++ CXXFLAGS=${flags[*]} \
  LDFLAGS="-static-libstdc++ -L$folder/archives" \
  CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_SLOPPINESS=pch_defines,time_macros \
  python -m build --wheel --outdir "$folder/unrepaired" "$folder/source" \
  -C build-dir="$folder/build" -C cmake.define.LLVM_DIR="$toolchain/lib/cmake/llvm" \
  -C cmake.define.CMAKE_LIBRARY_ARCHITECTURE="$multiarch"

# conda's compiler puts its own folder on each library's search path.
python -m wheel unpack --dest "$folder/unpacked" "$folder"/unrepaired/*.whl
find "$folder/unpacked" -type f \( -name '*.so*' -o -path '*/bin/*' \) | while read -r file; do
  relative=$(patchelf --print-rpath "$file" | tr : '\n' | { grep -v ^/ || true; } | paste -sd:)
  patchelf --remove-rpath "$file"
  [[ -z $relative ]] || patchelf --force-rpath --set-rpath "$relative" "$file"
done
python -m wheel pack --dest-dir "$folder/unrepaired" "$folder"/unpacked/*

auditwheel repair --plat "manylinux_2_28_$(uname -m)" --only-plat --wheel-dir "$folder/dist" \
  "$folder"/unrepaired/*.whl
abi3audit --strict "$folder"/dist/*.whl
bytes=$(stat -c %s "$folder"/dist/*.whl)
if ((bytes >= max_bytes)); then
  echo "build_wheel.sh: the wheel has $bytes bytes, and must have fewer than $max_bytes" >&2
  exit 1
fi
ls -l "$folder/dist"
