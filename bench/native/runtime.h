// A context of libstridegen_runtime, from whichever build is being measured.
#pragma once

#include <stridegen/runtime.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "bench/native/library.h"

namespace stridegen::bench {

template <typename Function>
struct Symbol {
  const char* name;
};

// Names a function of <stridegen/runtime.h>, with its type, without linking to it.
#define RUNTIME_FUNCTION(name) (Symbol<decltype(name)>{#name})

class Runtime {
 public:
  template <typename Function, typename Device>
  Runtime(const std::string& path, Symbol<Function> create, Device device)
      : library_(path), context_(nullptr, find(RUNTIME_FUNCTION(sg_context_destroy))) {
    sg_context* made = nullptr;
    const sg_status status = find(create)(device, &made);
    context_.reset(made);
    check(status);
  }

  [[nodiscard]] sg_context* context() const { return context_.get(); }

  [[nodiscard]] int64_t count(int counter) const {
    return find(RUNTIME_FUNCTION(sg_context_count))(context(), counter);
  }

  // The context goes before the arguments. Throws its message on failure.
  template <typename Function, typename... Arguments>
  void call(Symbol<Function> function, Arguments... arguments) const {
    check(find(function)(context(), arguments...));
  }

 private:
  template <typename Function>
  [[nodiscard]] Function* find(Symbol<Function> symbol) const {
    return library_.find<Function>(symbol.name);
  }

  void check(sg_status status) const {
    if (status != SG_OK) throw std::runtime_error(context_ ? context_->error : "out of memory");
  }

  Library library_;
  std::unique_ptr<sg_context, void (*)(sg_context*)> context_;
};

}  // namespace stridegen::bench
