#!/usr/bin/env bash
# Stands in for tests/support/emulated.c on the library $1, which it sends to with_bochs.py's guest.
set -eu
exec socat - "UNIX-CONNECT:$STRIDEGEN_X86_EMULATOR" < <(
  printf '%15d\0' "$(stat -c %s "$1")"
  cat "$1" -
)
