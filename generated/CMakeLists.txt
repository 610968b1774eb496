# The samples' generated code, kept so that a change to the compiler shows in a review.
# `./dev golden` rewrites it. Only what is short enough to read is pinned.

# Pins samples/SAMPLE/STEM.te in SAMPLE/TARGET/. The rest of the arguments start with EMIT's kinds.
function(add_sample_golden sample stem target)
  set(cpu "")
  if(target STREQUAL "cpu")
    set(cpu x86-64-v3)
  endif()
  stridegen_add_golden_test(generated.${stem}_${target}
    SOURCE ../samples/${sample}/${stem}.te GOLDEN ${sample}/${target} TARGET ${target} CPU ${cpu}
    OPTIONS --triple x86_64-linux-gnu EMIT ${ARGN})
endfunction()

# The smallest kernels, all the way down. scale.ll shows the alignment check.
add_sample_golden(demo scale cpu header tir llvm)
add_sample_golden(demo scale opencl opencl)
add_sample_golden(demo scale vulkan glsl spvasm)
add_sample_golden(demo blur cpu header tir)
add_sample_golden(demo blur opencl opencl)
add_sample_golden(demo blur vulkan glsl)

# The entry checks and the stages, with views folded away, before any schedule.
set(stages header tir OPTIONS --tir-after inline_stages)
add_sample_golden(demo matmul cpu ${stages})
add_sample_golden(demo softmax cpu ${stages})
foreach(sample blas lora mapped_weights paged_attention)
  add_sample_golden(${sample} ${sample} cpu ${stages})
endforeach()

# The contracts of the long ones.
add_sample_golden(camera camera vulkan header)
add_sample_golden(decoder decoder cpu header)
add_sample_golden(images images opencl header)
