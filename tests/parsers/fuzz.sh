#!/usr/bin/env bash
# Fuzzes one parser. The corpus and any findings are kept in build-libfuzzer/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

kind=${1:-}
if [[ $kind != te && $kind != npy ]]; then
  echo "usage: ./dev fuzz --parser te|npy [SECONDS [LIBFUZZER-OPTION...]]" >&2
  exit 2
fi
cmake --preset libfuzzer --log-level WARNING
cmake --build build-libfuzzer --target "${kind}_fuzzer"

corpus=build-libfuzzer/corpus-$kind
mkdir -p "$corpus"
if [[ $kind == npy ]]; then
  /usr/bin/python3 tests/parsers/npy_seeds.py "$corpus"
else
  cp samples/*/*.te te/std/*.te tests/parsers/*.te "$corpus"
  # shellcheck disable=SC2016  # the backquotes are Markdown's
  awk -v to="$corpus" '/^```/ { on = /te$/; n++; next } on { print >(to "/manual" n) }' docs/*.md
fi
ulimit -s 262144 # as deep as the compiler's own stack
exec "build-libfuzzer/bin/${kind}_fuzzer" "$corpus" -max_total_time="${2:-1800}" -max_len=2048 \
  -timeout=60 -artifact_prefix=build-libfuzzer/ "${@:3}"
