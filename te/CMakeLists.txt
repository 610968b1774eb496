file(GLOB sources CONFIGURE_DEPENDS *.cc api/*.cc check/*.cc evaluate/*.cc parse/*.cc)
add_library(stridegen_te STATIC ${sources})
target_include_directories(stridegen_te PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(stridegen_te PUBLIC stridegen_tir dlpack::dlpack)
