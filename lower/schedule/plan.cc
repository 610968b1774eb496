#include "lower/schedule/plan.h"

namespace stridegen::lower {

const char* to_string(Rule rule) {
  switch (rule) {
    case Rule::user: return "user";
    case Rule::blocks: return "blocks";
    case Rule::rows: return "rows";
    case Rule::tiles: return "tiles";
    case Rule::scan: return "scan";
    case Rule::update: return "update";
    case Rule::sort: return "sort";
    case Rule::contraction: return "contraction";
    case Rule::reduction: return "reduction";
    case Rule::elementwise: return "elementwise";
  }
  throw InternalError("a rule has no name");
}

}  // namespace stridegen::lower
