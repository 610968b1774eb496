# cmake -P toolchain_test.cmake
# The triple and the object's name for the settings of toolchains that are not at hand.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/stridegen-functions.cmake)

function(expect wanted)
  set(CMAKE_C_COMPILER_LOADED TRUE)
  foreach(setting IN LISTS ARGN)
    string(REGEX MATCH "([^=]+)=(.*)" _ "${setting}")
    set(${CMAKE_MATCH_1} "${CMAKE_MATCH_2}")
  endforeach()
  _stridegen_target_triple(triple)
  _stridegen_object_suffix(suffix "--triple;${triple}")
  if(NOT "${triple} ${suffix}" STREQUAL wanted)
    message(SEND_ERROR "${ARGN} gives ${triple} ${suffix}, and not ${wanted}")
  endif()
endfunction()

expect("aarch64-none-linux-android24 .o" CMAKE_C_COMPILER_TARGET=aarch64-none-linux-android24)
expect("x86_64-w64-windows-gnu .o" CMAKE_C_COMPILER_TARGET=x86_64-w64-windows-gnu)
expect("x86_64-pc-windows-msvc .obj" MSVC=1 CMAKE_C_COMPILER_ARCHITECTURE_ID=x64)
expect("x86_64-pc-windows-msvc19.33.0 .obj" CMAKE_C_COMPILER_TARGET=x86_64-pc-windows-msvc19.33.0)
expect("wasm32-unknown-wasi .o" CMAKE_C_COMPILER=clang-19 CMAKE_C_FLAGS=--target=wasm32-wasi)
expect("x86_64-apple-macos .o" APPLE=1 CMAKE_SYSTEM_NAME=Darwin CMAKE_SYSTEM_PROCESSOR=x86_64)
expect("arm64-apple-macos12 .o" APPLE=1 CMAKE_SYSTEM_NAME=Darwin
       CMAKE_C_COMPILER_TARGET=arm64-apple-macos12)
expect("arm64-apple-macos .o" APPLE=1 CMAKE_SYSTEM_NAME=Darwin
       CMAKE_C_COMPILER_TARGET=arm64-apple-darwin23)
expect("arm64-apple-ios15.0 .o" APPLE=1 IOS=1 CMAKE_SYSTEM_NAME=iOS CMAKE_OSX_ARCHITECTURES=arm64
       CMAKE_OSX_DEPLOYMENT_TARGET=15.0)
expect("arm64-apple-ios-simulator .o" APPLE=1 IOS=1 CMAKE_SYSTEM_NAME=iOS
       CMAKE_OSX_SYSROOT=/SDKs/iPhoneSimulator17.sdk)
