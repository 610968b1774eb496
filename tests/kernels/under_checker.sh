#!/bin/sh
# Runs a command under Oclgrind or the Vulkan validation layer, and fails on any message from it.
# Both leave the exit status at 0, whatever they find.
#   under_checker.sh oclgrind|validation COMMAND...
set -eu
checker=$1
shift
log=$(mktemp)
trap 'rm -f "$log" "$log.out"' EXIT
status=0

if [ "$checker" = oclgrind ]; then
  # Unoptimised, since Oclgrind 21.10 cannot run all that its own optimiser makes, such as llvm.abs.
  oclgrind --build-options -cl-opt-disable --check-api --data-races --log "$log" "$@" || status=$?
else
  # The loader passes over a layer that it cannot find, so its report must name this one.
  VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LOADER_DEBUG=layer \
    VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT \
    "$@" >"$log.out" 2>&1 || status=$?
  grep -v 'LAYER:' "$log.out" || true
  grep -E 'Validation (Error|Warning|Performance Warning)' "$log.out" >"$log" || true
  grep -q 'Insert instance layer.*VK_LAYER_KHRONOS_validation' "$log.out" ||
    echo "the validation layer was not loaded" >>"$log"
fi

if [ -s "$log" ]; then
  head -n 100 "$log"
  exit 1
fi
exit "$status"
