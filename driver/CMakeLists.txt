find_package(CLI11 2 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(stridegen_driver STATIC ${sources})
target_include_directories(stridegen_driver PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(stridegen_driver
                      PUBLIC stridegen_te
                      PRIVATE stridegen_lower stridegen_targets Threads::Threads)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(stridegen ${cli_sources})
target_link_libraries(stridegen PRIVATE stridegen_driver stridegen_runtime CLI11::CLI11
                                        ${CMAKE_DL_LIBS})
set_source_files_properties(cli/arguments.cc PROPERTIES
                            COMPILE_DEFINITIONS STRIDEGEN_VERSION="${PROJECT_VERSION}")

stridegen_optimize_lightly(${sources} ${cli_sources})
stridegen_precompile(stridegen <filesystem>)
# The options are parsed once, and optimising CLI11 takes longer than building any other file.
set_source_files_properties(cli/arguments.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
