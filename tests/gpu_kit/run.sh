#!/usr/bin/env bash
# Runs stridegen's device tests and times its kernels on this machine's GPU, and writes a report.
set -euo pipefail

usage() {
  cat <<'EOF'
usage: run.sh [OPTION...]

  --api vulkan|opencl   only this API (default: each one that has a device)
  --only tests|bench    only this half
  --kernel NAME         of the kernels in kernels.te, check and time only this one
  --small               time the small calls that the tests use, which suits a software driver
  --own-libc            use the kit's C library, as happens anyway where the machine's is too old
  --report FILE         where the report goes (default: gpu-kit-report.txt)

Device 0 of each API is used, which is a GPU if there is one. The exit status is 1 if anything failed.
EOF
}

kit=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
apis=(vulkan opencl)
halves=(tests bench)
timed_calls=$kit/timed_calls.txt
only_kernel=
own_libc=false
report=gpu-kit-report.txt
while (($#)); do
  case $1:${2:-} in
    --api:vulkan | --api:opencl) apis=("$2") && shift ;;
    --only:tests | --only:bench) halves=("$2") && shift ;;
    --report:?*) report=$2 && shift ;;
    --kernel:?*) only_kernel=$2 && shift ;;
    --small:*) timed_calls=$kit/checked_calls.txt ;;
    --own-libc:*) own_libc=true ;;
    -h:* | --help:*) usage && exit ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done
if [[ -n $only_kernel ]] && ! cut -d' ' -f1 "$timed_calls" | grep -Fx -- "$only_kernel" >/dev/null; then
  echo "run.sh: ${timed_calls##*/} has no call of $only_kernel" >&2
  exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work"/{bin,lib}

# The machine's own copy of a library wins, since its driver was built against that one.
installed=$(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null || true)
for library in "$kit"/lib/*; do
  name=${library##*/}
  if [[ $name == libstridegen* || $name == libLLVM* || $installed != *"$name ("* ]]; then
    ln -s "$library" "$work/lib"
  fi
done
libraries=$work/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# One script for each program, so that the kit's libraries reach no other process.
write_launchers() {
  local program prefix=(env "LD_LIBRARY_PATH=$libraries")
  ! $own_libc || prefix=("$kit"/libc/ld-linux* --library-path "$kit/libc:$kit/lib:$libraries")
  for program in "$kit"/bin/*; do
    printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "${prefix[@]}" "$program")" \
      >"$work/bin/${program##*/}"
  done
  chmod +x "$work"/bin/*
}
write_launchers
if ! "$work/bin/stridegen" --version &>/dev/null; then
  own_libc=true
  write_launchers
fi
ln -s "$kit/link.sh" "$work/bin/cc"
export GPU_KIT_LAUNCHERS=$work/bin PATH=$work/bin:$PATH CC=cc STRIDEGEN_TEST_SHADERS=$kit/shaders

failures=0
# Runs a command, and adds its verdict to the report, after what it prints through $filter.
step() {
  local title=$1
  shift
  echo "== $title"
  if timeout 900 "$@" </dev/null 2>&1 | "${filter:-cat}"; then
    echo "PASS $title"
  else
    echo "FAIL $title (exit status $?)"
    failures=$((failures + 1))
  fi
}

# `stridegen run` ends by printing each output, from a line such as `Y: f32[3, 5] =` on.
without_arrays() { sed -E '/^[[:alnum:]_]+: [[:alnum:]]+\[[0-9, ]*\] =/,$d'; }

# Runs `stridegen COMMAND` once for each line of a file of calls.
for_each_call() {
  local command=$1 calls=$2 api=$3 kernel sizes
  shift 3
  while read -r kernel sizes; do
    [[ $kernel != '#'* && $kernel == "${only_kernel:-$kernel}" ]] || continue
    # shellcheck disable=SC2086 # the sizes are several words
    step "$api $command $kernel $sizes" \
      stridegen "$command" "$kit/kernels.te" --kernel "$kernel" $sizes --target "$api" "$@"
  done <"$calls"
}

run_tests() {
  local api=$1 suites='*Vulkan.*' shards
  [[ $api == vulkan ]] || suites='*OpenCl.*'
  step "$api runtime tests" runtime_test --gtest_brief=1 --gtest_filter="*/$api:$suites"
  # Most of the time goes to compiling, so each core takes a share of the tests.
  shards=$(nproc)
  ((shards <= 8)) || shards=8
  seq 0 $((shards - 1)) >"$work/shards"
  step "$api kernel tests" xargs -a "$work/shards" -P "$shards" -I{} \
    env GTEST_TOTAL_SHARDS="$shards" GTEST_SHARD_INDEX={} kernels_test --gtest_brief=1 --target="$api"
  filter=without_arrays for_each_call run "$kit/checked_calls.txt" "$api" --verify
}

# Beside PyTorch, if the machine has one that sees a GPU.
run_bench() {
  local api=$1
  local python=(env "LD_LIBRARY_PATH=$libraries" "PYTHONPATH=$kit/python" "STRIDEGEN_CACHE=$work/cache" python3 -B)
  if ! "${python[@]}" -c 'import sys, stridegen, torch; sys.exit(not torch.cuda.is_available())' &>/dev/null; then
    echo "No python3 here imports both the kit's package and a PyTorch that sees a GPU."
    for_each_call bench "$timed_calls" "$api" --seconds 0.3
    return
  fi
  step "$api bench beside PyTorch" "${python[@]}" "$kit/race.py" "$api" --calls "$timed_calls" \
    ${only_kernel:+--kernel "$only_kernel"}
}

main() {
  local api half devices found=false
  echo "$(stridegen --version), revision $(<"$kit/revision.txt"), on $(uname -srm), $(date -u +%F)"
  devices=$(stridegen devices)
  echo "$devices"
  for api in "${apis[@]}"; do
    if [[ $devices != *"$api:0"* ]]; then
      echo "SKIP $api: it has no device here"
      continue
    fi
    found=true
    for half in "${halves[@]}"; do "run_$half" "$api"; done
  done
  if ! $found; then
    echo "FAIL no device was found; VK_DRIVER_FILES or OCL_ICD_VENDORS can name the driver"
    failures=1
  fi
  echo "$failures failed"
  ((failures == 0))
}

main | tee "$report"
