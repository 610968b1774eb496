#include "targets/llvm/platform.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include <array>
#include <stdexcept>

namespace stridegen::targets {
namespace {

using llvm::Triple;

Platform elf(const char* triple, Architecture architecture, FeatureQuery query) {
  return {.triple = triple, .architecture = architecture, .feature_query = query};
}

// Android has aligned_alloc only from API level 28, and newer phones have pages of 16 KiB.
Platform android(const char* triple, Architecture architecture, FeatureQuery query) {
  Platform platform = elf(triple, architecture, query);
  platform.allocator = Allocator::posix_memalign;
  platform.link_flags.emplace_back("-Wl,-z,max-page-size=16384");
  return platform;
}

Platform apple(const char* triple, Architecture architecture, FeatureQuery query) {
  return {.triple = triple,
          .architecture = architecture,
          .format = ObjectFormat::mach_o,
          .feature_query = query,
          .allocator = Allocator::posix_memalign,
          .needs_frame_pointer = true,
          .library_suffix = ".dylib",
          .link_flags = {"-dynamiclib", "-install_name", "@rpath/{}"}};
}

const std::vector<Platform>& platforms() {
  using enum Architecture;
  using enum FeatureQuery;
  static const std::vector<Platform> all = {
      elf("x86_64-linux-gnu", x86_64, cpuid),
      elf("aarch64-linux-gnu", aarch64, getauxval),
      android("aarch64-linux-android", aarch64, getauxval),
      android("x86_64-linux-android", x86_64, cpuid),
      elf("x86_64-none-elf", x86_64, cpuid),
      elf("aarch64-none-elf", aarch64, none),
      {.triple = "x86_64-w64-mingw32",
       .format = ObjectFormat::coff,
       .feature_query = cpuid,
       .allocator = Allocator::aligned_malloc,
       .snprintf = "__mingw_snprintf",  // msvcrt.dll would print 1e+020 and 1.#INF
       .has_exact_fma = false,
       .has_accurate_trig = false,
       .library_suffix = ".dll",
       .link_flags = {"-shared"}},
      {.triple = "x86_64-pc-windows-msvc",
       .format = ObjectFormat::coff,
       .feature_query = cpuid,
       .allocator = Allocator::aligned_malloc,
       .has_exact_fma = false,
       .has_accurate_trig = false,
       .has_codeview = true,
       .object_suffix = ".obj",
       .library_suffix = ".dll",
       .link_flags = {"-shared", "-llegacy_stdio_definitions"}},
      apple("arm64-apple-macos11", aarch64, sysctlbyname),
      apple("x86_64-apple-macos11", x86_64, cpuid),
      apple("arm64-apple-ios14", aarch64, sysctlbyname),
      apple("arm64-apple-ios14-simulator", aarch64, sysctlbyname),
      // The module has no main. Its host needs malloc and free to pass it any arguments.
      {.triple = "wasm32-wasi",
       .architecture = wasm32,
       .format = ObjectFormat::wasm,
       .pointer_bytes = 4,
       .has_exact_fma = false,
       .library_suffix = ".wasm",
       .link_flags = {
           "-mexec-model=reactor", "-Wl,-z,stack-size=1048576",
           "-Wl,--export-dynamic,--export=malloc,--export=aligned_alloc,--export=free"}}};
  return all;
}

enum class System : uint8_t {
  unknown,
  on_linux,
  android,
  other_elf,
  mingw,
  msvc,
  macos,
  ios,
  ios_simulator,
  wasi
};

System system_of(const Triple& triple) {
  if (triple.isX32() || triple.getEnvironment() == Triple::GNUILP32) return System::unknown;
  if (triple.isOSBinFormatELF()) {
    return triple.isAndroid()   ? System::android
           : triple.isOSLinux() ? System::on_linux
                                : System::other_elf;
  }
  if (triple.isOSBinFormatCOFF() && triple.isWindowsGNUEnvironment()) return System::mingw;
  if (triple.isOSBinFormatCOFF() && triple.isKnownWindowsMSVCEnvironment()) return System::msvc;
  if (triple.isArm64e() || triple.isMacCatalystEnvironment()) return System::unknown;
  if (triple.isMacOSX()) return System::macos;
  if (triple.getOS() == Triple::IOS)
    return triple.isSimulatorEnvironment() ? System::ios_simulator : System::ios;
  return triple.isOSWASI() ? System::wasi : System::unknown;
}

// LLVM ignores an environment that it does not know, as in linux-andriod. It takes a system that it
// does not know, or none, for one with ELF objects. That is right for QNX, but not for arm64-v8a or
// x86_64-pc-win64.
bool is_misspelt(const Triple& triple) {
  if (triple.getOS() != Triple::UnknownOS) {
    return triple.getEnvironment() == Triple::UnknownEnvironment &&
           !llvm::is_contained({"", "unknown", "elf"}, triple.getEnvironmentName());
  }
  const llvm::StringRef name = triple.str();
  if (name.contains("elf") || name.contains("none")) return false;
  return triple.getOSName().empty() || triple.getOSName() == "unknown" ||
         llvm::any_of(std::array{"apple", "win", "mac", "osx", "w64", "andr"},
                      [&](const char* part) { return name.contains(part); });
}

Triple parsed(const std::string& triple) {
  return Triple(Triple::normalize(triple.empty() ? llvm::sys::getProcessTriple() : triple));
}

}  // namespace

const Platform& find_platform(const std::string& triple) {
  const Triple given = parsed(triple);
  std::string list;
  for (const Platform& platform : platforms()) {
    const Triple example = parsed(platform.triple);
    if (given.getArch() == example.getArch() && system_of(given) == system_of(example) &&
        !is_misspelt(given))
      return platform;
    list += std::string("\n  ") + platform.triple;
  }
  throw std::invalid_argument(
      "the triple " + triple +
      " is not supported. These are, also in their other spellings:" + list);
}

std::string normalized_triple(const std::string& triple) {
  const Platform& platform = find_platform(triple);
  Triple given = parsed(triple);
  // Without a version the object would not name its platform, and Apple's linker would warn.
  if (given.isOSDarwin() && given.getOSVersion().getMajor() == 0)
    given.setOSName(parsed(platform.triple).getOSName());
  return given.str();
}

}  // namespace stridegen::targets
