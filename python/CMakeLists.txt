# The Python package. `pip` builds it through pyproject.toml. In a build of the whole project it is
# laid out in this folder's binary directory, for the tests and the benchmark.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The compiler and the command line, which the module and a wheel's command share. Its build ID is
# part of the disk cache's keys.
add_library(stridegen_compiler SHARED $<TARGET_OBJECTS:stridegen_cli>)
target_include_directories(stridegen_compiler PUBLIC
  $<TARGET_PROPERTY:stridegen_driver,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(stridegen_compiler PRIVATE stridegen_driver stridegen_runtime)
target_link_options(stridegen_compiler PRIVATE
  LINKER:--build-id,-Bsymbolic,--gc-sections,--no-undefined
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

# nanobind's split mode gives one module for every Python from 3.11 on.
file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
nanobind_add_module(_core BACKEND_MODULE nanobind_backend STABLE_ABI_VERSION 3.11
                    NB_DOMAIN stridegen NOMINSIZE PROTECT_STACK NB_SUPPRESS_WARNINGS ${sources})
target_compile_definitions(_core PRIVATE STRIDEGEN_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE stridegen_compiler stridegen_runtime ${CMAKE_DL_LIBS})
# A RUNPATH would hide the interpreter's own search path. In a conda environment the module would
# then load the system's older libstdc++, and PyTorch could not be imported after it.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/module.map")

if(SKBUILD)
  set_target_properties(stridegen_compiler PROPERTIES INSTALL_RPATH "$ORIGIN")
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
  install(TARGETS stridegen_compiler)
  install(TARGETS _core DESTINATION .)
  # The licences of the libraries that are linked in, where the system has them as files.
  foreach(package glslang-dev libcli11-dev libdlpack-dev libfmt-dev libxxhash-dev libzstd-dev
                  llvm-19-dev nlohmann-json3-dev spirv-tools zlib1g-dev)
    file(REAL_PATH /usr/share/doc/${package}/copyright licence)
    install(FILES "${licence}" DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences RENAME ${package} OPTIONAL)
  endforeach()
else()
  set(package "${CMAKE_CURRENT_BINARY_DIR}/stridegen")
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
  file(MAKE_DIRECTORY "${package}")
  file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/stridegen" stridegen/*.*)
  foreach(file IN LISTS files)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/stridegen/${file}" "${package}/${file}" SYMBOLIC)
  endforeach()
  file(CREATE_LINK "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${package}/bin" SYMBOLIC)
endif()
