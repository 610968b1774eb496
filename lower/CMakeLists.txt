file(GLOB sources CONFIGURE_DEPENDS *.cc autoschedule/*.cc contract/*.cc legalize/*.cc loops/*.cc
     plan/*.cc)
add_library(stridegen_lower STATIC ${sources})
target_link_libraries(stridegen_lower PUBLIC stridegen_te stridegen_tir)
