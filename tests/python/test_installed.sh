#!/usr/bin/env bash
# Installs the package in a fresh environment outside the checkout. Runs the quick tests there with
# no compiler on the path, and then builds a C program with the CMake package.
#   test_installed.sh WHEEL_OR_URL
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
bin="$folder/an environment/bin"

/usr/bin/python3 -m venv "$folder/an environment"
"$bin/pip" install -q --disable-pip-version-check "$1"
cd "$folder"
env -i "$bin/python" -c 'import stridegen'  # with only what the package itself asks for
"$bin/pip" install -q --disable-pip-version-check -r "$here/requirements.txt"
tests=(python -B -m pytest -q -p no:cacheprovider "$here" --ignore "$here/full")
env -i PATH="$bin" HOME="$folder" "${tests[@]}" -k 'not opencl'
# PoCL, the OpenCL driver, itself needs a linker.
mkdir linker
ln -s "$(command -v ld)" linker
env -i PATH="$bin:$folder/linker" HOME="$folder" "${tests[@]}" -k opencl
env -i PATH="$bin" stridegen --version

mkdir project
cat >project/CMakeLists.txt <<'EOF'
cmake_minimum_required(VERSION 3.25)
project(user C CXX)
find_package(stridegen REQUIRED)
stridegen_add_kernels(kernels SOURCES answer.te)
add_executable(user main.cc)
target_link_libraries(user PRIVATE kernels stridegen::te)
EOF
echo 'kernel answer(out Y: i32[1]) { Y[i] = 42 }' >project/answer.te
cat >project/main.cc <<'EOF'
#include <stridegen/array.h>
#include "answer.h"
int main() {
  sg::Context context;
  const sg::Array result(context, {1}, {kDLInt, 32, 1});
  answer(context, result);
  return result.to_vector<int>()[0] == 42 ? 0 : 1;
}
EOF
cmake -S project -B project/build --log-level WARNING -Dstridegen_DIR="$("$bin/python" -m stridegen --cmake-dir)"
cmake --build project/build
project/build/user
echo "The installed package passes."
