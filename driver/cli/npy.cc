// A reader and a writer for the .npy format: a magic number, a header that is a Python dictionary
// literal, and the raw elements.
#include "driver/cli/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "driver/failure.h"
#include "tir/limits.h"

namespace stridegen::driver::cli {
namespace {

using tir::Scalar;

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t header_alignment = 64;

constexpr std::array<std::pair<std::string_view, Scalar>, 13> type_codes = {{
    {"b1", Scalar::boolean},
    {"i1", Scalar::i8},
    {"i2", Scalar::i16},
    {"i4", Scalar::i32},
    {"i8", Scalar::i64},
    {"u1", Scalar::u8},
    {"u2", Scalar::u16},
    {"u4", Scalar::u32},
    {"u8", Scalar::u64},
    {"f2", Scalar::f16},
    {"V2", Scalar::bf16},
    {"f4", Scalar::f32},
    {"f8", Scalar::f64},
}};

struct Header {
  std::optional<Scalar> type;
  bool big_endian = false;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// A Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 5), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    need("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      need(":");
      if (key == "descr") {
        read_type(header);
      } else if (key == "fortran_order") {
        header.fortran_order = truth();
      } else if (key == "shape") {
        header.shape = shape();
      } else {
        give_up("its header has the unknown key '{}'", key.substr(0, 40));
      }
      if (!take(",") && !rest_.starts_with('}')) malformed("a comma");
    }
    if (!header.type || !header.fortran_order || !header.shape) {
      give_up("its header lacks one of 'descr', 'fortran_order' and 'shape'");
    }
    return header;
  }

 private:
  [[noreturn]] void malformed(std::string_view wanted) const {
    give_up("its header is malformed: expected {} at \"{}\"", wanted,
            rest_.substr(0, std::min<size_t>(20, rest_.find('\n'))));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view word) {
    skip_space();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void need(std::string_view word) {
    if (!take(word)) malformed(word);
  }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) malformed("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool truth() {
    if (take("True")) return true;
    if (!take("False")) malformed("True or False");
    return false;
  }

  Shape shape() {
    Shape extents;
    need("(");
    while (!take(")")) {
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) malformed("an extent from 0 to 2^63 - 1");
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2's long integers
      extents.push_back(extent);
      if (extents.size() > limits::rank) give_up("its rank is past the limit of {}", limits::rank);
      if (!take(",") && !rest_.starts_with(')')) malformed("a comma");
    }
    return extents;
  }

  void read_type(Header& header) {
    if (take("[")) give_up("it holds records, but kernels take plain numbers; save one field");
    const std::string_view descr = quoted();
    header.big_endian = descr.starts_with('>');
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(type_codes, code, [](auto& pair) { return pair.first; });
    if (found == type_codes.end()) {
      const char* kind = code.starts_with('c')           ? " (complex numbers)"
                         : code.starts_with('O')         ? " (Python objects)"
                         : code.find_first_of("SU") == 0 ? " (text)"
                                                         : "";
      give_up("its type is '{}'{}, but kernels take only bool, integers and floats up to 64 bits",
              descr.substr(0, 40), kind);
    }
    header.type = found->second;
  }

  std::string_view rest_;
};

// Leaves the data in `file`.
std::string_view take_header(std::string_view& file) {
  const auto take = [&](size_t count) {
    if (file.size() < count) give_up("it is truncated: it ends inside its header");
    const std::string_view taken = file.substr(0, count);
    file.remove_prefix(count);
    return taken;
  };
  if (file.empty()) give_up("it is empty");
  if (file.starts_with("PK")) {
    give_up("it is a zip archive, as from numpy.savez; save each array with numpy.save");
  }
  if (file.starts_with("\x1f\x8b")) give_up("it is compressed with gzip; unpack it first");
  if (!magic.starts_with(file.substr(0, magic.size()))) {
    give_up("it is not a .npy file: it does not start with \\x93NUMPY, as those of numpy.save do");
  }
  take(magic.size());
  const std::string_view version = take(2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    give_up("its format version is {}.{}, but only 1.0, 2.0 and 3.0 are known",
            static_cast<uint8_t>(version[0]), static_cast<uint8_t>(version[1]));
  }
  size_t length = 0;
  int shift = 0;
  for (const char byte : take(version[0] == 1 ? 2 : 4)) {
    length |= size_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  return take(length);
}

}  // namespace

HostArray parse_npy(std::string_view file) {
  const Header header = HeaderParser(take_header(file)).parse();
  const std::string described = describe(*header.type, *header.shape);
  const std::optional<int64_t> size = size_in_bytes(*header.type, *header.shape);
  if (!size) give_up("the size of its array, {}, overflows 64 bits", described);
  if (std::cmp_not_equal(file.size(), *size)) {
    give_up("it {}: {} takes {} bytes, but {} follow the header",
            std::cmp_less(file.size(), *size) ? "is truncated" : "holds more than one array's data",
            described, *size, file.size());
  }
  HostArray array(*header.type, *header.shape, *header.fortran_order);
  std::vector<char>& bytes = array.bytes();
  std::ranges::copy(file, bytes.begin());
  if (header.big_endian) {
    const int element_bytes = tir::bytes(array.type());
    for (auto element = bytes.begin(); element != bytes.end(); element += element_bytes) {
      std::reverse(element, element + element_bytes);
    }
  }
  return array;
}

std::string format_npy(const HostArray& array) {
  const auto* code =
      std::ranges::find(type_codes, array.type(), [](auto& pair) { return pair.second; });
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                  tir::bytes(array.type()) == 1 ? '|' : '<', code->first,
                  array.is_column_major() ? "True" : "False", fmt::join(array.shape(), ", "),
                  array.shape().size() == 1 ? "," : "");
  const size_t unpadded = magic.size() + 4 + header.size() + 1;
  header.append(-unpadded % header_alignment, ' ') += '\n';

  std::string file(magic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file += header;
  file.append(array.bytes().begin(), array.bytes().end());
  return file;
}

}  // namespace stridegen::driver::cli
