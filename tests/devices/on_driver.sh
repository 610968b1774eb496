#!/usr/bin/env bash
# Runs a command with another driver in place of the system's.
#   on_driver.sh BUILD_FOLDER swiftshader|new_lavapipe|least_vulkan|small_pocl COMMAND...
set -eu
build=$(realpath "$1")
driver=$2
shift 2
cache=${XDG_CACHE_HOME:-$HOME/.cache}/stridegen

use_vulkan_driver() {
  if [ ! -f "$1" ]; then
    echo "$1 is missing: ./dev test --full installs it" >&2
    exit 1
  fi
  export VK_DRIVER_FILES="$1"
}

case $driver in
  swiftshader)
    use_vulkan_driver "$cache/chromium-common/usr/lib/chromium/vk_swiftshader_icd.json"
    # Its compiler can take all of a machine's memory for a shader with many branches in a row.
    ulimit -d $((2 << 20)) # KiB
    ;;
  new_lavapipe) use_vulkan_driver "$cache/lavapipe/share/vulkan/icd.d/lvp_icd.$(uname -m).json" ;;
  least_vulkan)
    use_vulkan_driver "/usr/share/vulkan/icd.d/lvp_icd.$(uname -m).json"
    limits="invocations shared_bytes buffers range_bytes push_bytes"
    export STRIDEGEN_LOWER="${STRIDEGEN_LOWER:-$limits int64 float64 storage_8bit storage_16bit}"
    export LD_PRELOAD="$build/lib/liblowered_vulkan.so"
    ;;
  small_pocl) export OCL_ICD_VENDORS=pocl.icd POCL_MAX_WORK_GROUP_SIZE=32 ;;
  *)
    echo "on_driver.sh: there is no driver '$driver'" >&2
    exit 2
    ;;
esac
exec "$@"
