#!/usr/bin/env bash
# Runs a program of another platform: run.sh TRIPLE PROGRAM ARGUMENT...
set -eu
triple=$1
shift
case $triple in
  aarch64-linux-gnu) exec qemu-aarch64 -L /usr/aarch64-linux-gnu "$@" ;;
  x86_64-w64-mingw32 | x86_64-pc-windows-msvc)
    export WINEPREFIX=${XDG_CACHE_HOME:-$HOME/.cache}/stridegen/wine WINEDEBUG=-all
    # Starting Wine's servers takes a second, so they stay for the next program. This fails if they
    # are running. They must not hold on to the test's input or output.
    mkdir -p "$WINEPREFIX"
    /usr/lib/wine/wineserver64 -p10 </dev/null >/dev/null 2>&1 || true
    exec /usr/lib/wine/wine64 "$@" 2>/dev/null
    ;;
  wasm32-wasi)
    # Node 20 now and then crashes in a fast call of a WASI function.
    exec node --no-warnings --no-turbo-fast-api-calls --experimental-wasi-unstable-preview1 \
      "${0%/*}/wasi.mjs" "$@"
    ;;
  *)
    echo "run.sh: cannot run programs for $triple" >&2
    exit 2
    ;;
esac
