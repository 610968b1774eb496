// The platforms that objects can be compiled for, and all that differs between them. What follows
// from the triple alone, such as the calling convention, is left to LLVM.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stridegen::targets {

enum class Architecture : uint8_t { x86_64, aarch64, wasm32 };
enum class ObjectFormat : uint8_t { elf, coff, mach_o, wasm };
// How an object learns which features the processor has.
enum class FeatureQuery : uint8_t { none, cpuid, getauxval, sysctlbyname };
// The C library's function for aligned memory. The last is Windows's, and has its own free.
enum class Allocator : uint8_t { aligned_alloc, posix_memalign, aligned_malloc };

struct Platform {
  const char* triple = "";  // an example. Its version is the default for a triple that has none
  Architecture architecture = Architecture::x86_64;
  ObjectFormat format = ObjectFormat::elf;
  int pointer_bytes = 8;
  FeatureQuery feature_query = FeatureQuery::none;
  Allocator allocator = Allocator::aligned_alloc;
  const char* snprintf = "snprintf";  // one that formats as ISO C says
  // Whether the C library's fma rounds only once, and its sin, cos and tan are accurate at any
  // size. If not, kernels bring their own, in libm.ll.
  bool has_exact_fma = true;
  bool has_accurate_trig = true;
  bool needs_frame_pointer = false;
  bool has_codeview = false;  // line tables are in that format, and not in DWARF
  const char* object_suffix = ".o";
  const char* library_suffix = ".so";
  // What follows the object when a C compiler links a shared library. {} is the library's name.
  // With -Bsymbolic, two libraries that have a kernel of one name each keep their own.
  std::vector<std::string> link_flags = {"-shared", "-fPIC", "-Wl,-Bsymbolic", "-lm"};

  [[nodiscard]] bool is_x86() const { return architecture == Architecture::x86_64; }
  [[nodiscard]] bool is_aarch64() const { return architecture == Architecture::aarch64; }
  [[nodiscard]] bool is_wasm() const { return architecture == Architecture::wasm32; }
};

// An empty triple is the host's. Both throw std::invalid_argument for one that is not supported.
const Platform& find_platform(const std::string& triple);
// In LLVM's canonical spelling, and on Apple's systems with a version.
std::string normalized_triple(const std::string& triple);

}  // namespace stridegen::targets
