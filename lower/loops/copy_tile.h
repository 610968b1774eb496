// How a tile is filled: with vectors, by turning squares, or by a workgroup's threads together.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

struct TileCopy {
  Buffer tile;
  Exprs shape;  // the tile's, before any padding
  Ranges axes;  // the tile's, clipped where the reader is
  Expr value;
  Ranges threads;  // on a device: who shares the work
  // Nothing past the operand's edge is read, and a square may stick out before the first row or
  // column.
  bool has_margins = false;
  Span span;
};

Stmt copy_tile(const TileCopy& copy, const Facts& facts, const Capabilities& capabilities);

}  // namespace stridegen::lower
