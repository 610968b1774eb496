// Arrays in the runtime's memory, on the host or on a device.
#pragma once

#include <stridegen/array.h>

#include <string>

#include "python/native/borrowed_array.h"

namespace stridegen::python {

// A copy of any array on a device, in the memory that `form` asks for.
sg::Array copy_to_device(nb::handle source, const Subject& subject, const std::string& device,
                         const sg::Form& form);
// As the language spells it: "f32".
std::string type_name(DLDataType dtype);

}  // namespace stridegen::python
