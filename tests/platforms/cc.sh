#!/usr/bin/env bash
# A C compiler and linker for another platform: cc.sh TRIPLE ARGUMENT...
set -eu
triple=$1
shift
case $triple in
  x86_64-w64-mingw32) exec x86_64-w64-mingw32-gcc "$@" ;;
  x86_64-pc-windows-msvc)
    # Microsoft's linker and libraries are not free. LLD and MinGW's import library for the UCRT stand
    # in for them, with other names for the stack probe and for the mark of floating-point code.
    libgcc=$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)
    exec clang-19 --target=x86_64-w64-mingw32 -fuse-ld=lld -D_UCRT -L"${libgcc%/*}" \
      "${@/#-llegacy_stdio_definitions/-lucrt}" -lucrt \
      -Wl,-Xlink=-alternatename:__chkstk=___chkstk_ms,-Xlink=-alternatename:_fltused=___chkstk_ms
    ;;
  wasm32-wasi) exec clang-19 --target=wasm32-wasi "$@" ;;
  *)
    echo "cc.sh: no compiler for $triple" >&2
    exit 2
    ;;
esac
