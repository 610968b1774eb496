// Stages and plans as text, for people.
#pragma once

#include "lower/autoschedule/schedule.h"

namespace stridegen::lower {

std::string flow_text(const Flow& flow);

// What a kernel needs of its arguments, what it stores, and how `plan` runs it on `capabilities`.
std::string explain(const Flow& flow, const Plan& plan, const Capabilities& capabilities,
                    const Stmt& planned_body);

}  // namespace stridegen::lower
