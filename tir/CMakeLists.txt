file(GLOB sources CONFIGURE_DEPENDS *.cc arith/*.cc)
stridegen_add_library(stridegen_tir ${sources})
target_include_directories(stridegen_tir PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                                $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# Only fmt's headers: fmt.cc holds its compiled part. A parent project cannot see the imported target.
get_target_property(fmt_folders fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(stridegen_tir SYSTEM PUBLIC ${fmt_folders})

find_path(STRIDEGEN_XXHASH_FOLDER xxhash.h REQUIRED)
target_include_directories(stridegen_tir SYSTEM PRIVATE ${STRIDEGEN_XXHASH_FOLDER})
stridegen_precompile(stridegen_tir)
set_source_files_properties(fmt.cc hash.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
