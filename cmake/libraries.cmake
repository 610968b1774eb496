# How the libraries of the compiler are built.

# The Python package links them into a shared library.
function(stridegen_add_library target)
  add_library(${target} STATIC ${ARGN})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                             VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
endfunction()

# Precompiles the library headers that nearly every file includes, and any others that are given.
# The project's own headers must stay out: when one changes, ccache may keep the stale result.
function(stridegen_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <cmath> <functional> <map> <memory> <optional> <set> <span> <stdexcept>
    <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h> ${ARGN})
endfunction()

# Builds these sources at -O1, which takes about half as long as -O2, unless the build is for
# debugging. This is for code that runs a few times for each kernel. The compiler spends its time
# elsewhere: in tir, in the reference evaluator and in LLVM.
function(stridegen_optimize_lightly)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release,RelWithDebInfo>:-O1>)
endfunction()
