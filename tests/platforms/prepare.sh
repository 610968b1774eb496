#!/usr/bin/env bash
# Builds what the kernel tests and the fuzzer run under Wine and Node: prepare.sh BUILD_FOLDER
set -euo pipefail
here=$(cd "${0%/*}" && pwd)
root=$here/../..
build=$(cd "$1" && pwd)
folder=$build/platforms

# A cross compiler must not see the rest of /usr/include.
mkdir -p "$folder/include"
cp -pr "$root/runtime/include/stridegen" /usr/include/{CL,vulkan,vk_video} "$folder/include"
cp -p /usr/include/dlpack/dlpack.h "$folder/include/stridegen"

cmake -S "$root/runtime" -B "$folder/windows" -G Ninja --toolchain "$here/mingw.cmake" \
  --log-level WARNING -DCMAKE_BUILD_TYPE=Release -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$build/bin" \
  -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror -isystem '$folder/include'" -DSTRIDEGEN_DEVICES=ON \
  -DSTRIDEGEN_RUNTIME_INCLUDE_DIR="$folder/include"
cmake --build "$folder/windows"

emulated=(-O1 -Wall -Werror -I "$folder/include" "$root/tests/support/emulated.c")
"$here/cc.sh" x86_64-w64-mingw32 "${emulated[@]}" -L "$folder/windows" -lstridegen_runtime \
  -o "$build/bin/emulated_windows.exe"
"$here/cc.sh" wasm32-wasi "${emulated[@]}" -c -o "$build/bin/emulated_wasm.o"

# The first program makes Wine's prefix, which takes a while.
"$here/run.sh" x86_64-w64-mingw32 cmd /c exit >/dev/null
