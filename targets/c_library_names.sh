#!/usr/bin/env bash
# Prints the names that glibc's libc and libm export on x86-64 or AArch64, one on each line. The
# result for glibc 2.36 (Debian 12, with g++-aarch64-linux-gnu) is checked in:
#
#   targets/c_library_names.sh > targets/c_library_names.txt
#
# Two kinds of symbol are left out: those that start with _, which C reserves anyway, and those
# without a default version (NAME@VERSION, not NAME@@VERSION), which no new program can link to.
set -euo pipefail

for triple in x86_64-linux-gnu aarch64-linux-gnu; do
  for library in libc.so.6 libm.so.6; do
    "$triple-nm" -D --defined-only "$("$triple-gcc" -print-file-name=$library)"
  done
done | sed -nE 's/^[0-9a-f]+ . ([A-Za-z][A-Za-z0-9_]*)@@.*/\1/p' | LC_ALL=C sort -u
