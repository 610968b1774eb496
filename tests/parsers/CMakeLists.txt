# With STRIDEGEN_LIBFUZZER these are fuzzers. Otherwise they run on given files and their prefixes.
set(cli ${PROJECT_SOURCE_DIR}/driver/cli)
add_executable(te_fuzzer te_fuzzer.cc)
add_executable(npy_fuzzer npy_fuzzer.cc ${cli}/host_array.cc ${cli}/npy.cc)
foreach(fuzzer te_fuzzer npy_fuzzer)
  target_link_libraries(${fuzzer} PRIVATE stridegen_te)
  if(STRIDEGEN_LIBFUZZER)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${fuzzer} PRIVATE replay.cc)
  endif()
endforeach()

file(GLOB samples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/samples/*/*.te)
add_test(NAME parsers.te COMMAND te_fuzzer ${samples} ${CMAKE_CURRENT_SOURCE_DIR}/forms.te)
add_test(NAME parsers.npy COMMAND sh -ec
         [["$0" "$1" npy-seeds; "$2" npy-seeds/*]] /usr/bin/python3
         ${CMAKE_CURRENT_SOURCE_DIR}/npy_seeds.py $<TARGET_FILE:npy_fuzzer>)
