// The everyday suite's C++ peers: plain loops that the compiler vectorises, written for the exact
// sizes and strides of one case. Each takes a pointer to the first element of each tensor.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include "bench/peers/peers.h"

namespace stridegen::bench {

template <typename T>
using In = const T* __restrict;
template <typename T>
using Out = T* __restrict;

class Loops {
 public:
  template <typename... T>
  Loops(void (*function)(T*...))  // implicit, so that a table can list plain functions
      : bind_([function](const Tensors& tensors) {
          return bind_pointers(function, tensors, std::index_sequence_for<T...>());
        }) {}

  // Empty if `table` lacks the name.
  static Call find(const std::map<std::string, Loops>& table, const std::string& name,
                   const Tensors& tensors) {
    const auto found = table.find(name);
    return found == table.end() ? Call() : found->second.bind_(tensors);
  }

 private:
  template <typename... T, size_t... Index>
  static Call bind_pointers(void (*function)(T*...), const Tensors& tensors,
                            std::index_sequence<Index...> /*positions*/) {
    if (tensors.size() != sizeof...(T)) throw std::runtime_error("wrong number of tensors");
    return [function, &tensors] { function(tensors[Index].template first<T>()...); };
  }

  std::function<Call(const Tensors&)> bind_;
};

}  // namespace stridegen::bench
