add_library(stridegen_tir STATIC
  diagnostic.cc expr.cc index_map.cc operations.cc print.cc rewrite.cc stmt.cc type.cc verify.cc
  arith/congruence.cc arith/facts.cc arith/interval.cc arith/polynomial.cc arith/prove.cc
  arith/simplify.cc arith/simplify_stmt.cc)
target_include_directories(stridegen_tir PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(stridegen_tir PUBLIC fmt::fmt-header-only)
