// Which stages a pass may restructure freely.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Whether the stage defines a whole tensor, and no schedule refers to it. It may be null.
// `attached` is what attached_stages gives.
inline bool is_automatic_definition(const Stage* stage, const std::set<std::string>& attached) {
  return stage != nullptr && stage->kind == Stage::Kind::define && stage->directives.empty() &&
         !attached.contains(stage->name) && is_true(stage->predicate);
}

}  // namespace stridegen::lower
