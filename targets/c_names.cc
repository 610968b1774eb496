#include "targets/c_names.h"

#include <algorithm>
#include <cctype>

namespace stridegen::targets {
namespace {

bool is_listed(std::string_view list, const std::string& name) {
  return list.find(" " + name + " ") != std::string_view::npos;
}

constexpr std::string_view keywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long main mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast std struct switch"
    " template this thread_local throw true try typedef typeid typename typeof typeof_unqual union"
    " unsigned using virtual void volatile wchar_t while xor xor_eq ";

constexpr std::string_view predefined =
    " NULL NAN INFINITY EOF FILE I assert complex errno fpclassify i386 imaginary isfinite isnormal"
    " linux noreturn offsetof signbit stderr stdin stdout unix va_arg va_end va_list va_start ";

// The top-level headers of ISO C, POSIX and glibc, without the .h.
constexpr std::string_view system_headers =
    " a.out aio aliases alloca ar argp argz assert byteswap complex cpio crypt ctype devctl"
    " dirent dlfcn elf endian envz err errno error execinfo fcntl features features-time64 fenv"
    " float fmtmsg fnmatch fpu_control fstab fts ftw gconv getopt glob gnu-versions grp gshadow"
    " iconv ieee754 ifaddrs inttypes iso646 langinfo lastlog libgen libintl limits link locale"
    " malloc math mcheck memory mntent monetary mqueue ndbm netdb nl_types nss obstack paths poll"
    " printf proc_service pthread pty pwd re_comp regex regexp resolv sched search semaphore"
    " setjmp sgtty shadow signal spawn stab stdalign stdarg stdatomic stdbit stdbool stdc-predef"
    " stdckdint stddef stdint stdint-gcc stdio stdio_ext stdlib stdnoreturn string strings"
    " stropts syscall sysexits syslimits syslog tar termio termios tgmath thread_db threads time"
    " trace ttyent uchar ucontext ulimit unistd utime utmp utmpx values wait wchar wctype wordexp ";

// What glibc exports, with a newline on both sides of each name. c_library_names.sh makes the list.
// It is checked in so that the names that a kernel may have do not depend on the build machine.
constexpr std::string_view c_library_names = "\n"
#include "embedded/c_library_names.txt.inc"
    ;

bool is_upper(char c) { return std::isupper(static_cast<unsigned char>(c)) != 0; }
bool is_lower(char c) { return std::islower(static_cast<unsigned char>(c)) != 0; }

}  // namespace

bool is_identifier(std::string_view name) {
  const auto is_part = [](char c) {
    return c == '_' || is_upper(c) || is_lower(c) || (c >= '0' && c <= '9');
  };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, is_part);
}

const char* owner_of_c_name(const std::string& name) {
  const bool is_limit =
      (name.ends_with("_MAX") || name.ends_with("_MIN")) && std::ranges::none_of(name, is_lower);
  const bool is_typedef =
      name.ends_with("_t") && (name.starts_with("int") || name.starts_with("uint") ||
                               is_listed(" size_t ptrdiff_t max_align_t ", name));
  if (is_listed(keywords, name) || is_listed(predefined, name) || is_limit || is_typedef ||
      name.starts_with("_") || name.find("__") != std::string::npos) {
    return "C or C++";
  }
  if (name.starts_with("sg_") || name.starts_with("SG_") || name == "sg" ||
      name.starts_with("STRIDEGEN_")) {
    return "stridegen's runtime";
  }
  const bool is_dlpack =
      name.starts_with("kDL") || (name.size() > 3 && name.starts_with("DL") && is_upper(name[2]));
  return is_dlpack ? "DLPack" : nullptr;
}

bool is_in_c_library(const std::string& name) {
  return is_identifier(name) && c_library_names.find("\n" + name + "\n") != std::string_view::npos;
}

bool is_system_header(const std::string& stem) {
  return stem.find(' ') == std::string::npos && is_listed(system_headers, stem);
}

std::string shader_identifier(const std::string& name) {
  constexpr size_t longest = 120;
  std::string plain;
  for (const char given : name.substr(0, longest)) {
    const char c = is_identifier(std::string("a") + given) ? given : '_';
    if (c != '_' || (!plain.empty() && plain.back() != '_')) plain += c;
  }
  if (plain.ends_with('_')) plain.pop_back();
  const bool has_owned_start =
      plain.starts_with("gl_") || plain.starts_with("GL_") || !is_identifier(plain);
  return has_owned_start ? "v" + plain : plain;
}

std::string shader_variable_name(const std::string& name) {
  // Both languages predefine too many names to list, but none that is this short or ends in _.
  const std::string plain = shader_identifier(name);
  return plain.size() <= 2 && !is_listed(" do if in ", plain) ? plain : plain + "_";
}

}  // namespace stridegen::targets
