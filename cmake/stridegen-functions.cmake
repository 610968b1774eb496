# stridegen_add_kernels and stridegen_add_golden_test, for the installed package and for a
# subproject alike. Both provide stridegen::stridegen, stridegen::runtime and stridegen::te.
include_guard(GLOBAL)
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/stridegen-toolchain.cmake")

# stridegen_add_kernels(name [SOURCES file.te...] [GENERATOR file.cc...] [TARGET t] [CPU name...]
#                       [DEFINES NAME=VALUE...] [IMPORT_DIRS folder...] [PREFIX p] [EMIT kind...]
#                       [OPTIONS flag...])
function(stridegen_add_kernels name)
  set(caller "stridegen_add_kernels(${name})")
  if(name MATCHES "^(SOURCES|GENERATOR)$")
    message(FATAL_ERROR "stridegen_add_kernels: the first argument must be the library's name")
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TARGET;PREFIX"
                        "SOURCES;GENERATOR;CPU;DEFINES;IMPORT_DIRS;EMIT;OPTIONS")
  if(NOT arg_SOURCES AND NOT arg_GENERATOR)
    message(FATAL_ERROR "${caller}: needs SOURCES or GENERATOR")
  endif()
  list(PREPEND arg_EMIT obj header)
  list(REMOVE_DUPLICATES arg_EMIT)
  _stridegen_check_arguments()
  _stridegen_compile_options(options)
  if(CMAKE_CROSSCOMPILING AND NOT options MATCHES "(^|;)--triple")
    _stridegen_target_triple(triple)
    list(APPEND options --triple ${triple})
  endif()

  _stridegen_object_suffix(suffix "${options}")
  set(with_linker "")
  if(CMAKE_CROSSCOMPILING AND shared IN_LIST arg_EMIT)
    _stridegen_cross_linker(linker link_options)
    set(with_linker "${CMAKE_COMMAND}" -E env "CC=${linker}")
    list(APPEND options ${link_options})
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.kernels")
  _stridegen_find_files(sources ${arg_SOURCES})
  if(arg_GENERATOR)
    _stridegen_find_files(generator_sources ${arg_GENERATOR})
    _stridegen_add_generator(generated_source ${name} "${folder}" ${generator_sources})
    list(APPEND sources "${generated_source}")
  endif()

  set(scripts "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/scripts")
  set(objects "")
  set(declarations "")
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM LAST_ONLY stem)
    set(output "${folder}/${stem}")
    if("${output}/${stem}${suffix}" IN_LIST objects)
      message(FATAL_ERROR "${caller}: two sources would both make ${stem}.h; "
                          "rename one, or give it a library of its own")
    endif()
    list(APPEND objects "${output}/${stem}${suffix}")
    list(APPEND declarations "${output}/declared.txt")
    # The header is touched only when it changes, so a new kernel body just relinks its users.
    set(header "${folder}/include/${name}/${stem}.h")
    add_custom_command(
      OUTPUT "${output}/${stem}${suffix}" "${output}/declared.txt"
      BYPRODUCTS "${header}"
      COMMAND ${with_linker} "${CMAKE_COMMAND}" "-DCOMPILER=$<TARGET_FILE:stridegen::stridegen>"
              "-DSOURCE=${source}" "-DOUTPUT=${output}" "-DOPTIONS=${options}"
              "-DDEFINES=${arg_DEFINES}" -P "${scripts}/compile.cmake"
      COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${output}/${stem}.h" "${header}"
      DEPENDS "${source}" "$<TARGET_FILE:stridegen::stridegen>" "${scripts}/compile.cmake"
      DEPFILE "${output}/imports.d"
      COMMENT "Generating kernels ${name}/${stem}"
      VERBATIM)
  endforeach()
  file(MAKE_DIRECTORY "${folder}/include/${name}")

  add_library(${name} STATIC ${objects})
  if(arg_DEFINES)
    add_custom_command(
      OUTPUT "${folder}/defines.checked"
      COMMAND "${CMAKE_COMMAND}" "-DCALLER=${caller}" "-DDEFINES=${arg_DEFINES}"
              "-DDECLARATIONS=${declarations}" -P "${scripts}/check_defines.cmake"
      COMMAND "${CMAKE_COMMAND}" -E touch "${folder}/defines.checked"
      DEPENDS ${declarations}
      COMMENT "Checking the DEFINES of ${name}"
      VERBATIM)
    target_sources(${name} PRIVATE "${folder}/defines.checked")
  endif()
  _stridegen_language(language)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ${language})
  # "NAME/STEM.h" tells apart two libraries that are made from one source.
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}/include/${name}>"
                                               "$<BUILD_INTERFACE:${folder}/include>")
  target_link_libraries(${name} INTERFACE stridegen::runtime)
  if(NOT WIN32)
    target_link_libraries(${name} INTERFACE m)
  endif()
endfunction()

# stridegen_add_golden_test(name SOURCE file.te GOLDEN folder [TARGET t] [CPU name...]
#                           [DEFINES NAME=VALUE...] [IMPORT_DIRS folder...] [PREFIX p]
#                           [EMIT kind...] [OPTIONS flag...])
function(stridegen_add_golden_test name)
  set(caller "stridegen_add_golden_test(${name})")
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SOURCE;GOLDEN;TARGET;PREFIX"
                        "CPU;DEFINES;IMPORT_DIRS;EMIT;OPTIONS")
  if(NOT arg_SOURCE OR NOT arg_GOLDEN)
    message(FATAL_ERROR "${caller}: needs SOURCE and GOLDEN")
  endif()
  if(NOT arg_EMIT)
    set(arg_EMIT header tir)
  endif()
  _stridegen_check_arguments()
  _stridegen_compile_options(options)
  foreach(define IN LISTS arg_DEFINES)
    list(APPEND options -D "${define}")
  endforeach()
  _stridegen_find_files(source "${arg_SOURCE}")
  cmake_path(ABSOLUTE_PATH arg_GOLDEN NORMALIZE OUTPUT_VARIABLE golden)

  add_test(NAME ${name}
           COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=$<TARGET_FILE:stridegen::stridegen>"
                   "-DSOURCE=${source}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/${name}.golden"
                   "-DOPTIONS=${options}" "-DGOLDEN=${golden}"
                   -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/scripts/compare_golden.cmake")
  set_tests_properties(${name} PROPERTIES LABELS golden)
endfunction()

# The helpers below read `caller` and the parsed arguments, `arg_*`, of the function that calls them.

function(_stridegen_check_arguments)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    list(GET arg_UNPARSED_ARGUMENTS 0 unknown)
    message(FATAL_ERROR "${caller}: unknown argument '${unknown}'")
  endif()
  # An empty list is fine, since it often comes from a variable.
  foreach(keyword TARGET PREFIX)
    if(keyword IN_LIST arg_KEYWORDS_MISSING_VALUES)
      message(FATAL_ERROR "${caller}: ${keyword} needs a value")
    endif()
  endforeach()
  _stridegen_check_choices(TARGET cpu opencl vulkan)
  _stridegen_check_choices(EMIT obj header shared explain loops tir llvm asm json opencl glsl
                           spirv spvasm)
  foreach(define IN LISTS arg_DEFINES)
    if(NOT define MATCHES "^[A-Za-z_][A-Za-z0-9_]*=.")
      message(FATAL_ERROR "${caller}: each of DEFINES must be NAME=VALUE, but one is '${define}'")
    endif()
  endforeach()
endfunction()

function(_stridegen_check_choices keyword)
  foreach(value IN LISTS arg_${keyword})
    if(NOT value IN_LIST ARGN)
      list(JOIN ARGN ", " choices)
      message(FATAL_ERROR "${caller}: ${keyword} takes ${choices}, but not '${value}'")
    endif()
  endforeach()
endfunction()

function(_stridegen_compile_options result)
  set(options "")
  foreach(keyword TARGET CPU PREFIX EMIT)
    if(NOT "${arg_${keyword}}" STREQUAL "")
      string(TOLOWER ${keyword} option)
      list(JOIN arg_${keyword} "," value)
      list(APPEND options --${option} "${value}")
    endif()
  endforeach()
  foreach(folder IN LISTS arg_IMPORT_DIRS)
    cmake_path(ABSOLUTE_PATH folder NORMALIZE)
    list(APPEND options -I "${folder}")
  endforeach()
  set(${result} ${options} ${arg_OPTIONS} PARENT_SCOPE)
endfunction()

# Gives each file's absolute path. A file that another command makes may be missing for now.
function(_stridegen_find_files result)
  set(paths "")
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE OUTPUT_VARIABLE path)
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE
               OUTPUT_VARIABLE built)
    get_source_file_property(is_generated "${built}" GENERATED)
    if(EXISTS "${path}")
      list(APPEND paths "${path}")
    elseif(is_generated OR EXISTS "${built}")
      list(APPEND paths "${built}")
    else()
      message(FATAL_ERROR "${caller}: '${file}' is neither a keyword nor a file in "
                          "${CMAKE_CURRENT_SOURCE_DIR}")
    endif()
  endforeach()
  set(${result} ${paths} PARENT_SCOPE)
endfunction()

function(_stridegen_language result)
  if(CMAKE_C_COMPILER_LOADED)
    set(${result} C PARENT_SCOPE)
  elseif(CMAKE_CXX_COMPILER_LOADED)
    set(${result} CXX PARENT_SCOPE)
  else()
    message(FATAL_ERROR "${caller}: the project must enable C or CXX")
  endif()
endfunction()

# Builds the program in ARGN for the host, and gives the .te file that its output goes to.
function(_stridegen_add_generator result name folder)
  list(GET ARGN 0 main_source)
  cmake_path(GET main_source STEM LAST_ONLY stem)
  if(CMAKE_CROSSCOMPILING)
    set(program "${folder}/${name}_generator")
    _stridegen_build_for_host("${program}" ${ARGN})
  elseif(CMAKE_CXX_COMPILER_LOADED)
    set(program ${name}_generator)
    add_executable(${program} ${ARGN})
    target_link_libraries(${program} PRIVATE stridegen::te)
    target_compile_features(${program} PRIVATE cxx_std_20)
  else()
    message(FATAL_ERROR "${caller}: GENERATOR needs a project that enables CXX")
  endif()
  set(text "${folder}/${stem}.te")
  add_custom_command(
    OUTPUT "${text}"
    COMMAND "${program}" > "${text}.part"
    COMMAND "${CMAKE_COMMAND}" -E rename "${text}.part" "${text}"
    DEPENDS "${program}"
    COMMENT "Running the generator of ${name}"
    VERBATIM)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# A build has one toolchain, which is the target's, so these commands are spelled out.
function(_stridegen_build_for_host program)
  find_program(STRIDEGEN_HOST_CXX NAMES c++ g++ clang++ NO_CMAKE_FIND_ROOT_PATH
               DOC "The host's C++20 compiler, which builds a GENERATOR when cross-compiling")
  if(NOT STRIDEGEN_HOST_CXX)
    message(FATAL_ERROR "${caller}: GENERATOR needs the host's compiler; set STRIDEGEN_HOST_CXX")
  endif()
  get_target_property(headers stridegen::te INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(libraries stridegen::te INTERFACE_LINK_LIBRARIES)
  set(objects "")
  foreach(source IN LISTS ARGN)
    list(LENGTH objects number)
    set(object "${program}.${number}.o")
    add_custom_command(
      OUTPUT "${object}"
      COMMAND "${STRIDEGEN_HOST_CXX}" -std=c++20 "-I${headers}" -MD -MF "${object}.d"
              -c "${source}" -o "${object}"
      DEPENDS "${source}"
      DEPFILE "${object}.d"
      VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  add_custom_command(
    OUTPUT "${program}"
    COMMAND "${STRIDEGEN_HOST_CXX}" ${objects} ${libraries} -o "${program}"
    DEPENDS ${objects} ${libraries}
    VERBATIM)
endfunction()
