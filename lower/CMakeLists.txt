file(GLOB sources CONFIGURE_DEPENDS *.cc autoschedule/*.cc autoschedule/tiler/*.cc
     contract/*.cc explain/*.cc graph/*.cc
     legalize/*.cc loops/*.cc schedule/*.cc shaders/*.cc sort/*.cc workgroup/*.cc)
stridegen_add_library(stridegen_lower ${sources})
target_link_libraries(stridegen_lower PUBLIC stridegen_te stridegen_tir)
stridegen_precompile(stridegen_lower)
stridegen_optimize_lightly(${sources})
