// Maps each logical index of a buffer to its offset in memory, and draws memory as a grid of cells.
#include "driver/draw_buffers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>
#include <string_view>

#include "tir/print.h"

namespace stridegen::driver {
namespace {

constexpr int64_t max_cells = 2048;  // for each buffer
constexpr int64_t cells_in_a_wrapped_line = 16;

// In pixels.
constexpr int64_t margin = 16;
constexpr int64_t character_width = 7;
constexpr int64_t line_height = 18;
constexpr int64_t cell_height = 22;
constexpr int64_t separator_gap = 6;

constexpr std::array element_fills = {"#cfe3f7", "#fbe0bd", "#d3eccb",
                                      "#efd5ee", "#fbf2b4", "#c9ece9"};
constexpr const char* padding_fill = "#d9d9d9";

int64_t count_of(std::span<const int64_t> extents) {
  return *size_in_bytes(tir::Scalar::u8, {extents.begin(), extents.end()});
}

Shape index_at(int64_t position, std::span<const int64_t> shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

struct Shapes {
  Shape logical;
  Shape stored;
  Shape physical;
};

Shapes shapes_of(const te::Tensor& param, const Symbols& symbols) {
  Shapes shapes{symbols.logical_shape(param), symbols.stored_shape(param), {}};
  const std::span<const int64_t> stored = shapes.stored;
  size_t begin = 0;
  for (const size_t end : param->buffer->separators) {
    shapes.physical.push_back(count_of(stored.subspan(begin, end - begin)));
    begin = end;
  }
  shapes.physical.push_back(count_of(stored.subspan(begin)));
  return shapes;
}

// Memory from `first` up to `end`, in elements from the buffer's first, without the pitch.
struct Memory {
  int64_t first = 0;
  int64_t end = 0;
  std::map<int64_t, std::vector<Shape>> indices;  // none in padding; a gap has no entry
};

// Nothing where it is too large to draw.
std::optional<Memory> lay_out(const te::TensorInfo& param, const Shapes& shapes,
                              const Symbols& symbols) {
  if (count_of(shapes.stored) > max_cells) return std::nullopt;
  Shape strides;
  for (size_t axis = 0; axis < shapes.stored.size(); ++axis) {
    const int64_t compact = count_of(std::span(shapes.stored).subspan(axis + 1));
    strides.push_back(
        param.strides.empty() ? compact : symbols.value_of(param.strides[axis]).value_or(compact));
    if (strides.back() < -max_cells || strides.back() > max_cells) return std::nullopt;
  }
  const auto binding_of = [&](const Shape& stored_index) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis)
      offset += stored_index[axis] * strides[axis];
    return offset;
  };

  Memory memory;
  for (int64_t at = 0; at < count_of(shapes.stored); ++at) {
    memory.indices[binding_of(index_at(at, shapes.stored))] = {};
  }
  for (int64_t at = 0; at < count_of(shapes.logical); ++at) {
    const Shape index = index_at(at, shapes.logical);
    const Shape stored = param.layout ? symbols.apply(*param.layout, index) : index;
    memory.indices[binding_of(stored)].push_back(index);
  }
  if (memory.indices.empty()) return memory;
  memory.first = memory.indices.begin()->first;
  memory.end = memory.indices.rbegin()->first + 1;
  return memory.end - memory.first > max_cells ? std::nullopt : std::optional(memory);
}

bool has_texels(const te::TensorInfo& param) {
  return param.buffer->scope == tir::Scope::texture &&
         tir::is_integer(extent_source(param, param.stored_rank() - 1), 4);
}

std::string kind_of_memory(const te::TensorInfo& param) {
  if (param.buffer->scope == tir::Scope::paged) return "rows, each behind its own pointer";
  if (param.buffer->scope == tir::Scope::texture) {
    return has_texels(param) ? "an image of RGBA texels" : "an image with one channel";
  }
  if (!param.buffer->separators.empty()) return "rows at any pitch";
  if (param.strided) return "any strides, drawn as compact";
  return param.strides.empty() ? "compact" : "strides(" + tir::to_string(param.strides) + ")";
}

class Picture {
 public:
  void add_line(std::string_view line, bool bold = false) {
    y_ += line_height;
    add_text(margin, y_ - 5, line, bold ? R"( font-weight="bold")" : "");
    widen(margin + character_width * std::ssize(line));
  }

  void add_buffer(const te::Tensor& param, const Symbols& symbols) {
    const Shapes shapes = shapes_of(param, symbols);
    y_ += line_height;
    add_line(fmt::format("{}: {}", param->name(), kind_of_memory(*param)), true);
    add_line(fmt::format("logical {}, stored [{}], physical [{}]",
                         describe(param->buffer->element, shapes.logical),
                         fmt::join(shapes.stored, ", "), fmt::join(shapes.physical, ", ")));
    if (const std::optional<Memory> memory = lay_out(*param, shapes, symbols)) {
      add_cells(*memory, shapes, has_texels(*param));
    } else {
      add_line(fmt::format("too large to draw: it spans more than {} elements", max_cells));
    }
  }

  [[nodiscard]] std::string svg() const {
    return fmt::format(
        "<!-- Generated by stridegen. -->\n"
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="monospace")"
        R"( font-size="11">)"
        "\n"
        R"(<rect width="100%" height="100%" fill="white"/>)"
        "\n{}</svg>\n",
        right_ + margin, y_ + margin, body_);
  }

 private:
  void widen(int64_t x) { right_ = std::max(right_, x); }

  void add_text(int64_t x, int64_t y, std::string_view text, std::string_view attributes) {
    body_ += fmt::format(R"(<text x="{}" y="{}"{}>)", x, y, attributes);
    for (const char c : text) {
      body_ += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
    }
    body_ += "</text>\n";
  }

  void add_cell(int64_t x, int64_t width, const Memory& memory, int64_t offset) {
    const auto found = memory.indices.find(offset);
    const char* fill = "white";
    std::string label;
    if (found != memory.indices.end() && found->second.empty()) {
      fill = padding_fill;
      label = "pad";
    } else if (found != memory.indices.end()) {
      const Shape& index = found->second.front();
      fill = element_fills[index.size() < 2 ? 0 : index.front() % element_fills.size()];
      label = fmt::format("{}{}", fmt::join(index, ","), found->second.size() > 1 ? "+" : "");
    }
    body_ += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}" stroke="gray"/>)",
                         x, y_, width, cell_height, fill);
    add_text(x + width / 2, y_ + cell_height - 7, label, R"( text-anchor="middle")");
    widen(x + width);
  }

  // With separators a line is a physical row. Flat memory wraps, and shows each line's offset.
  void add_cells(const Memory& memory, const Shapes& shapes, bool texels) {
    const std::span<const int64_t> outer(shapes.physical.data(), shapes.physical.size() - 1);
    const int64_t line_cells = outer.empty() ? cells_in_a_wrapped_line : shapes.physical.back();
    const auto characters = [](std::span<const int64_t> longest) {
      return static_cast<int64_t>(fmt::formatted_size("{}", fmt::join(longest, ",")));
    };
    const int64_t width = character_width * (std::max<int64_t>(characters(shapes.logical), 3) + 2);
    const int64_t left = margin + character_width * (std::max<int64_t>(characters(outer), 3) + 5);
    for (int64_t start = memory.first; start < memory.end; start += line_cells) {
      std::string label = std::to_string(start);
      if (!outer.empty()) {
        const Shape row = index_at(start / line_cells, outer);
        label = fmt::format("row {}", fmt::join(row, ","));
        if (start > 0) y_ += separator_gap * (row.back() == 0 ? 3 : 1);
      }
      add_text(left - character_width, y_ + cell_height - 7, label, R"( text-anchor="end")");
      for (int64_t column = 0; column < std::min(line_cells, memory.end - start); ++column) {
        const int64_t x = left + column * width + (texels ? column / 4 * separator_gap : 0);
        add_cell(x, width, memory, start + column);
      }
      y_ += cell_height;
    }
  }

  std::string body_;
  int64_t y_ = margin;
  int64_t right_ = 0;
};

}  // namespace

std::string draw_buffers(const te::Kernel& kernel, const Symbols& symbols) {
  Picture picture;
  picture.add_line(kernel.name + " " + symbols.to_text(), true);
  picture.add_line(
      "A cell is one element of memory, and shows the logical index that lands there.");
  picture.add_line("Grey is padding, white is a gap between strides, and + marks a shared cell.");
  for (const te::Operand& param : kernel.params) {
    if (param.tensor) picture.add_buffer(param.tensor, symbols);
  }
  return picture.svg();
}

}  // namespace stridegen::driver
