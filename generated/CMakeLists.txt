# What the compiler makes of the samples, kept so that a change to it shows in a review.
# `./dev golden` rewrites these files. Only what is short enough to read is pinned.

# Pins samples/SAMPLE/STEM.te in SAMPLE/TARGET/. The rest of the arguments are EMIT's kinds.
function(add_sample_golden sample stem target)
  set(cpu "")
  if(target STREQUAL "cpu")
    set(cpu x86-64-v3)
  endif()
  stridegen_add_golden_test(generated.${stem}_${target}
    SOURCE ../samples/${sample}/${stem}.te GOLDEN ${sample}/${target} TARGET ${target} CPU ${cpu}
    OPTIONS --triple x86_64-linux-gnu EMIT ${ARGN})
endfunction()

# The smallest kernels: the header, the loops without the entry checks, and the device code.
add_sample_golden(demo scale cpu header explain loops)
add_sample_golden(demo scale opencl opencl)
add_sample_golden(demo scale vulkan glsl)
add_sample_golden(demo blur cpu header explain loops)
add_sample_golden(demo blur vulkan explain loops)

# The others: what is stored, and how the typical variant is tiled.
foreach(stem matmul softmax)
  add_sample_golden(demo ${stem} cpu explain)
  add_sample_golden(demo ${stem} vulkan explain)
endforeach()
foreach(sample blas camera lora mapped_weights paged_attention)
  add_sample_golden(${sample} ${sample} cpu explain)
endforeach()
add_sample_golden(images images opencl header)
