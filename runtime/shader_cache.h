#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/failure.h"

namespace stridegen::runtime {

using CodeId = std::array<uint64_t, 2>;

inline CodeId code_id(const sg_shader& shader) { return {shader.code_id[0], shader.code_id[1]}; }

// What a driver built from each shader. It keeps no pointer into a shader, whose library may be
// unloaded.
template <class Built>
class ShaderCache {
 public:
  Built* find(const sg_shader& shader) {
    const auto same_code = entries_.find(code_id(shader));
    if (same_code == entries_.end()) return nullptr;
    const auto found = same_code->second.lower_bound(std::string_view(shader.entry));
    for (auto it = found; it != same_code->second.end() && it->first == shader.entry; ++it) {
      // An optimiser drops unused bindings, so equal code need not mean an equal interface.
      Entry& entry = it->second;
      if (entry.scalar_bytes == shader.scalar_bytes &&
          std::ranges::equal(entry.bindings, std::span(shader.bindings, shader.binding_count))) {
        return &entry.built;
      }
    }
    return nullptr;
  }

  Built& prepared(const sg_shader& shader) {
    Built* built = find(shader);
    if (built == nullptr) fail(SG_ERR_DRIVER, "a shader was launched before it was prepared");
    return *built;
  }

  Built& add(const sg_shader& shader, Built built) {
    Entry entry{{shader.bindings, shader.bindings + shader.binding_count},
                shader.scalar_bytes,
                std::move(built)};
    return entries_[code_id(shader)].emplace(shader.entry, std::move(entry))->second.built;
  }

 private:
  struct Entry {
    std::vector<uint8_t> bindings;
    uint32_t scalar_bytes;
    Built built;
  };

  std::map<CodeId, std::multimap<std::string, Entry, std::less<>>> entries_;
};

}  // namespace stridegen::runtime
