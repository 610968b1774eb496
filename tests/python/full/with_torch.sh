#!/usr/bin/env bash
# Runs the Python of a conda environment that has PyTorch.
#   with_torch.sh ENVIRONMENT ARGUMENT...
set -euo pipefail
environment=${1:?run ./dev test --full, which installs PyTorch}
# conda's PyTorch cannot find Sleef when it probes for vector instructions, and torch.compile then
# makes scalar code without a word.
export LD_PRELOAD=$environment/lib/libsleef.so
export TORCHINDUCTOR_CACHE_DIR=$environment/inductor TORCHINDUCTOR_COMPILE_THREADS=1
export TVM_FFI_DISABLE_TORCH_C_DLPACK=1 JAX_PLATFORMS=cpu
exec "$environment/bin/python" "${@:2}"
