#!/usr/bin/env bash
# Stands in for `cc -shared`, so that the machine needs no C compiler. The calls that an object
# makes into the C library are left for the dynamic loader to resolve.
set -euo pipefail
arguments=()
for argument; do
  case $argument in
    -Wl,* | -fPIC | -nodefaultlibs | -lc | -lm) ;;
    *) arguments+=("$argument") ;;
  esac
done
exec "$GPU_KIT_LAUNCHERS/ld" -Bsymbolic "${arguments[@]}"
