# Settings for working on stridegen itself. A parent project never gets them.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)  # `cmake --compile-no-warning-as-error` lifts this
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# Clang reports a deprecated call inside std::stable_sort of libstdc++ 12.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)

# With paths made relative to the checkout, a clone in another folder hits the same cache. The
# sloppiness is what ccache needs in order to work with precompiled headers. The last two settings
# spare each miss a run of the preprocessor, and the hashing of those headers.
find_program(STRIDEGEN_CCACHE ccache)
if(STRIDEGEN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
          CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 CCACHE_INODECACHE=1
          ${STRIDEGEN_CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
