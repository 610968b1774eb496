file(GLOB sources CONFIGURE_DEPENDS *.cc arith/*.cc)
add_library(stridegen_tir STATIC ${sources})
target_include_directories(stridegen_tir PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_include_directories(stridegen_tir SYSTEM PUBLIC
                           $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
