file(GLOB sources CONFIGURE_DEPENDS *.cc arith/*.cc)
add_library(stridegen_tir STATIC ${sources})
target_include_directories(stridegen_tir PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                                $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(stridegen_tir SYSTEM PUBLIC
                           $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)

find_path(STRIDEGEN_XXHASH_FOLDER xxhash.h REQUIRED)
target_include_directories(stridegen_tir SYSTEM PRIVATE ${STRIDEGEN_XXHASH_FOLDER})
