// The arguments of one call, from Python's objects to the packed entry point's values.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "python/native/borrowed_array.h"
#include "tir/limits.h"

namespace stridegen::python {

// The name under which Python code passes a parameter or a symbol: `lambda_` for `lambda`.
std::string python_name(const std::string& name);

class Arguments {
 public:
  explicit Arguments(const sg_signature& signature);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments();

  // Matches and converts a call's arguments. `names` has each parameter's python_name. Afterwards
  // only outputs may be missing.
  void take(PyObject* positional, PyObject* named, const std::vector<std::string>& names);
  // The caller keeps the object alive.
  void set(int position, nb::handle object);

  // Invalid for an output that is left out.
  [[nodiscard]] nb::handle object(int position) const { return objects_[position]; }
  [[nodiscard]] const sg_value* values() const { return values_.data(); }
  [[nodiscard]] bool lacks_outputs() const { return lacks_outputs_; }
  // Those that name no parameter, and so should name symbols.
  [[nodiscard]] const std::vector<std::pair<std::string, nb::handle>>& keywords() const {
    return keywords_;
  }
  // Invalid if the call has none.
  [[nodiscard]] nb::handle first_array() const { return first_array_; }
  // The context of the first stridegen.Array on the kernel's kind of device, or null.
  [[nodiscard]] const sg::Context* device() const { return device_; }

 private:
  // Room for a BorrowedArray. Constructing one for each possible parameter would slow short calls.
  union Slot {
    Slot() {}   // NOLINT(modernize-use-equals-default): that would be deleted
    ~Slot() {}  // NOLINT(modernize-use-equals-default)
    BorrowedArray array;
  };

  void match_names(PyObject* named, const std::vector<std::string>& names);
  const DLTensor* borrow(const sg_param& param, nb::handle object);

  const sg_signature& signature_;
  std::array<PyObject*, limits::parameters> objects_;
  std::array<sg_value, limits::parameters> values_;
  std::array<Slot, limits::parameters> slots_;
  size_t slots_used_ = 0;
  std::vector<std::pair<std::string, nb::handle>> keywords_;
  nb::handle first_array_;
  const sg::Context* device_ = nullptr;
  bool lacks_outputs_ = false;
};

// A Python or NumPy integer that fits an i64, or with `is_u64` a u64, as its bits.
int64_t to_integer(nb::handle object, const Subject& subject, bool is_u64 = false);

}  // namespace stridegen::python
