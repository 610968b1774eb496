# The samples' generated code, kept so that a change to the compiler shows in a review.
# `./dev golden` rewrites it. Large kernels pin only what is short enough to read.

# Pins samples/PATH.te in the folder named as the sample's own.
function(add_sample_golden path target)
  cmake_path(GET path PARENT_PATH sample)
  cmake_path(GET path FILENAME stem)
  set(cpu "")
  if(target STREQUAL "cpu")
    set(cpu CPU x86-64-v3)
  endif()
  stridegen_add_golden_test(generated.${stem}_${target} SOURCE ../samples/${path}.te
    GOLDEN ${sample}/${target} TARGET ${target} ${cpu} OPTIONS --triple x86_64-linux-gnu EMIT ${ARGN})
endfunction()

add_sample_golden(demo/scale cpu header tir llvm)
add_sample_golden(demo/scale opencl opencl)
add_sample_golden(demo/scale vulkan glsl spvasm)
