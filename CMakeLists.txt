cmake_minimum_required(VERSION 3.25)
if(SKBUILD)
  include(cmake/prerequisites.cmake)
endif()
project(stridegen VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "An ahead-of-time kernel generator for strided and aligned buffers")

option(STRIDEGEN_BUILD_TESTS "Build the tests and the samples" ${PROJECT_IS_TOP_LEVEL})
option(STRIDEGEN_BUILD_PYTHON "Build the Python package, for a Python that has nanobind" OFF)
option(STRIDEGEN_STATIC_LLVM "Link LLVM into the compiler" OFF)
option(STRIDEGEN_INSTALL "Install stridegen along with this build" ${PROJECT_IS_TOP_LEVEL})

if(CMAKE_CROSSCOMPILING AND NOT PROJECT_IS_TOP_LEVEL)
  message(FATAL_ERROR "The compiler must run on the host, so it cannot be a subproject of a cross "
                      "build. Install stridegen for the host and use find_package(stridegen).")
endif()

# Only this folder and those below it see these settings, so a parent project keeps its own.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/development.cmake)
endif()

include(cmake/libraries.cmake)
include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
find_package(dlpack CONFIG REQUIRED)

# Each folder may use only those above it.
add_subdirectory(runtime)
add_subdirectory(tir)
add_subdirectory(te)
add_subdirectory(lower)
add_subdirectory(targets)
add_subdirectory(driver)
if(STRIDEGEN_BUILD_PYTHON)
  add_subdirectory(python)
endif()

# The same names and functions as the installed package gives.
add_executable(stridegen::stridegen ALIAS stridegen)
add_library(stridegen::te ALIAS stridegen_te)
include(cmake/stridegen-functions.cmake)

if(STRIDEGEN_INSTALL)
  include(cmake/package.cmake)
endif()

if(STRIDEGEN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(samples)
  add_subdirectory(generated)
  add_subdirectory(bench)
endif()
