# Two ways in which the libraries keep their build short.

# Precompiles the headers that nearly every file of the target includes. They are named as in an
# #include, without a path of this checkout, so that ccache serves other checkouts too.
function(stridegen_precompile target)
  foreach(header IN LISTS ARGN)
    target_precompile_headers(${target} PRIVATE "\"${header}\"")
  endforeach()
endfunction()

# Builds the target at -O1, which takes about half as long as -O2, unless the build is for debugging.
# This is for code that runs a few times for each kernel. The compiler spends its time elsewhere:
# in tir, in the reference evaluator and in LLVM.
function(stridegen_optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-O1>)
endfunction()
