find_package(CLI11 2 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
stridegen_add_library(stridegen_driver ${sources})
target_include_directories(stridegen_driver PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(stridegen_driver
                      PUBLIC stridegen_te stridegen_abi
                      PRIVATE stridegen_lower stridegen_targets Threads::Threads ${CMAKE_DL_LIBS})
stridegen_precompile(stridegen_driver <filesystem>)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cc$")
stridegen_add_library(stridegen_cli ${cli_sources})
target_link_libraries(stridegen_cli PRIVATE stridegen_driver stridegen_runtime CLI11::CLI11)
set_source_files_properties(cli/arguments.cc PROPERTIES
                            COMPILE_DEFINITIONS STRIDEGEN_VERSION="${PROJECT_VERSION}")

stridegen_optimize_lightly(${sources} ${cli_sources})
stridegen_precompile(stridegen_cli <filesystem>)
# The options are parsed once, and optimising CLI11 takes longer than building any other file.
set_source_files_properties(cli/arguments.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(stridegen cli/main.cc)
target_include_directories(stridegen PRIVATE ${PROJECT_SOURCE_DIR})
# A wheel has room for LLVM only once, so there the command shares the Python module's library.
target_link_libraries(stridegen PRIVATE $<IF:$<BOOL:${SKBUILD}>,stridegen_compiler,stridegen_cli>)
