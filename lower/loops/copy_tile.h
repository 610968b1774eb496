// The copy that fills a packed tile. On the CPU it uses vectors along the source's contiguous axis,
// and transposes blocks in registers where that is not the tile's last axis. On a GPU the
// workgroup's threads copy together, with coalesced loads.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

struct TileCopy {
  Buffer tile;
  Exprs shape;     // the tile's, before any padding
  Ranges axes;     // the tile's, without the elements past the operand's edge
  Expr value;      // the operand, in terms of `axes`
  Ranges threads;  // on a GPU: the thread loops that share the copy
  // The tile has padding before its first row and column, and its reader ignores all that lies past
  // the operand's edge. A transposed block may then be shifted back into that padding.
  bool has_leading_padding = false;
  // The tile's last axes may be short ones that move as one cell, such as a dot product's terms.
  bool has_cells = false;
  Span span;
};

Stmt copy_tile(const TileCopy& copy, const Facts& facts, const Capabilities& capabilities);

}  // namespace stridegen::lower
