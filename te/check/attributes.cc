// Builds a TensorInfo from a declaration. TensorBuilder records each attribute, and then checks the
// rules that involve several of them: strides, axis separators, offset and memory scope.
#include "te/check/attributes.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "tir/limits.h"
#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using tir::Scalar;

void expand_into(const syntax::Attributes& attributes, Globals& globals,
                 std::vector<std::string>& open, syntax::Attributes& expanded) {
  constexpr size_t max_attributes = 64;
  for (const syntax::Attribute& attribute : attributes) {
    const syntax::Name& name = attribute.name;
    const auto* named = globals.find<syntax::NamedAttributes>(name);
    if (named == nullptr || !attribute.arguments.empty()) {
      expanded.push_back(attribute);
      continue;
    }
    if (std::ranges::find(open, name.text) != open.end()) {
      fail(name.span, "{} is defined in terms of itself", name.text);
    }
    if (open.size() + expanded.size() > max_attributes ||
        ++globals.state.expansion > limits::expansion) {
      fail(name.span, "{} expands to too many attributes", name.text);
    }
    open.push_back(name.text);
    expand_into(named->attributes, globals, open, expanded);
    open.pop_back();
  }
}

class TensorBuilder {
 public:
  TensorBuilder(const syntax::Name& name, Role role, Scalar element, tir::Exprs shape, Scope& scope)
      : buffer_{.name = name.text, .element = element, .shape = std::move(shape)},
        tensor_{.role = role, .span = name.span, .pad_value = tir::make_int(0, element)},
        scope_(scope) {}

  void add(const syntax::Attribute& attribute) {
    const std::string& word = attribute.name.text;
    const Span span = attribute.name.span;
    const auto& arguments = attribute.arguments;
    if (!spans_.emplace(word, span).second) fail(span, "{} has {} twice", name(), word);
    const auto only_argument = [&] {
      if (arguments.size() != 1) fail(span, "{} of {} takes one argument", word, name());
      return arguments[0];
    };
    if (word == "strided") {
      if (!arguments.empty()) fail(span, "strided takes no arguments; did you mean strides?");
      tensor_.strided = true;
    } else if (word == "strides") {
      for (const auto& each : arguments)
        tensor_.strides.push_back(scope_.size_of(each, "a stride"));
    } else if (word == "elem_offset") {
      tensor_.elem_offset = scope_.size_of(only_argument(), "elem_offset");
    } else if (word == "offset_factor") {
      tensor_.offset_factor = scope_.constant_of(only_argument(), "offset_factor");
    } else if (word == "align") {
      tensor_.align_bytes = alignment_of(only_argument(), name(), scope_);
    } else if (word == "pad_value") {
      set_pad_value(only_argument());
    } else if (word == "scope") {
      set_scope(*only_argument());
    } else if (word == "layout") {
      set_layout(attribute);
    } else if (word == "axis_separators") {
      std::vector<int> separators;
      for (const auto& each : arguments) {
        const int64_t axis = scope_.constant_of(each, "an axis separator");
        separators.push_back(static_cast<int>(std::clamp<int64_t>(axis, INT32_MIN, INT32_MAX)));
      }
      set_separators(separators, span);
    } else if (word == "scan") {
      fail(span, "scan is only for an intermediate tensor with a definition, which {} is not",
           name());
    } else {
      fail(span, "{} has an unknown attribute, {}{}", name(), word,
           suggest(word, {"strided", "strides", "elem_offset", "offset_factor", "align", "layout",
                          "axis_separators", "pad_value", "scope", "scan"}));
    }
  }

  Tensor finish() {
    const size_t rank = tensor_.layout ? tensor_.layout->stored.size() : buffer_.rank();
    if (std::max(rank, buffer_.rank()) > limits::rank) {
      fail(tensor_.span, "{} has rank {}, and the limit is {}", name(),
           std::max(rank, buffer_.rank()), limits::rank);
    }
    for (const tir::Expr& extent : buffer_.shape) {
      if (tensor_.role != Role::intermediate && as_integer(extent).value_or(0) < 0) {
        fail(tensor_.span, "{} has a negative extent, {}", name(), tir::to_string(extent->integer));
      }
    }
    check_strides(rank);
    check_separators(rank);
    check_offset();
    check_scope();
    tensor_.buffer = tir::make_buffer(buffer_);
    return std::make_shared<const TensorInfo>(tensor_);
  }

 private:
  [[nodiscard]] const std::string& name() const { return buffer_.name; }
  [[nodiscard]] bool has(const std::string& word) const { return spans_.contains(word); }

  void set_pad_value(const syntax::Expr& given) {
    tensor_.pad_value = settle(scope_.value_of(given), buffer_.element);
    if (tensor_.pad_value.scalar() != buffer_.element || tensor_.pad_value->reads_memory ||
        tensor_.pad_value->has_reduction) {
      fail(given->span, "the pad_value of {} must be a constant of type {}", name(),
           to_string(buffer_.element));
    }
  }

  void set_scope(const syntax::Node& given) {
    const std::map<std::string, tir::Scope> scopes = {{"global", tir::Scope::global},
                                                      {"texture", tir::Scope::texture},
                                                      {"paged", tir::Scope::paged}};
    if (given.kind != syntax::Kind::name || !scopes.contains(given.text)) {
      fail(given.span, "the scope of {} must be global, texture or paged", name());
    }
    buffer_.scope = scopes.at(given.text);
  }

  void set_layout(const syntax::Attribute& attribute) {
    if (attribute.indices.size() != buffer_.rank()) {
      fail(attribute.name.span, "{} has rank {}, but the number of indices in its layout is {}",
           name(), buffer_.rank(), attribute.indices.size());
    }
    Scope inside = scope_.nested();
    Layout layout;
    for (const auto& index : attribute.indices)
      layout.indices.push_back(inside.declare_index(index));
    for (const auto& result : attribute.arguments) {
      layout.stored.push_back(inside.size_of(result, "a layout"));
    }
    tensor_.layout = layout;
    if (!attribute.separators.empty()) set_separators(attribute.separators, attribute.name.span);
  }

  void set_separators(const std::vector<int>& separators, Span span) {
    if (!buffer_.separators.empty() && buffer_.separators != separators) {
      fail(span, "the layout and the axis_separators of {} give different separators", name());
    }
    buffer_.separators = separators;
    separators_span_ = span;
  }

  void check_strides(size_t rank) const {
    if (has("strides") && tensor_.strided) {
      fail(spans_.at("strides"), "{} cannot have both strided and strides", name());
    }
    if (has("strides") && tensor_.strides.size() != rank) {
      fail(spans_.at("strides"), "{} has rank {}, but the number of its strides is {}", name(),
           rank, tensor_.strides.size());
    }
    for (const char* word : {"strided", "elem_offset"}) {
      if (tensor_.role != Role::intermediate || !has(word)) continue;
      fail(spans_.at(word),
           "{} is an intermediate tensor, whose memory no caller provides, so it cannot have {}",
           name(), word);
    }
  }

  void check_separators(size_t rank) const {
    int previous = 0;
    for (const int separator : buffer_.separators) {
      if (separator <= previous || separator >= static_cast<int>(rank)) {
        fail(separators_span_,
             "the axis separators of {} must rise strictly and lie between 1 and {}, but one is {}",
             name(), static_cast<int>(rank) - 1, separator);
      }
      previous = separator;
    }
    if (previous != 0 && (tensor_.strided || has("strides"))) {
      fail(separators_span_, "{} has axis separators, which exclude strided and strides", name());
    }
  }

  void check_offset() {
    constexpr int64_t max_factor = int64_t{1} << 40;
    const int64_t factor = tensor_.offset_factor;
    if (factor < 1 || factor > max_factor) {
      fail(spans_.at("offset_factor"),
           "the offset_factor of {} must be from 1 to 2^40, but it is {}", name(), factor);
    }
    const int64_t size = bytes(buffer_.element);
    tensor_.align_bytes =
        has("align") ? std::max(tensor_.align_bytes, size) : std::gcd(int64_t{64}, factor * size);
    const tir::Wide offset = has("elem_offset") ? as_integer(tensor_.elem_offset).value_or(0) : 0;
    if (offset < 0 || offset % factor != 0) {
      fail(spans_.at("elem_offset"), "the elem_offset of {} is {}, which is {}", name(),
           tir::to_string(offset),
           offset < 0 ? "negative" : fmt::format("no multiple of its offset_factor, {}", factor));
    }
    if (offset != 0 && buffer_.scope == tir::Scope::texture) {
      fail(spans_.at("elem_offset"), "{} is a texture, so its elem_offset must be 0", name());
    }
  }

  void check_scope() const {
    if (buffer_.scope == tir::Scope::global) return;
    const Span span = spans_.at("scope");
    const size_t separators = buffer_.separators.size();
    if (buffer_.scope == tir::Scope::paged) {
      if (separators == 1) return;
      fail(span, "{} is paged, so it needs one axis separator, but it has {}", name(), separators);
    }
    if (separators != 1 && separators != 2) {
      fail(span, "{} is a texture, so it needs one or two axis separators, but it has {}", name(),
           separators);
    }
    constexpr std::array texel_types = {Scalar::f32, Scalar::f16, Scalar::i32,
                                        Scalar::u32, Scalar::i8,  Scalar::u8};
    if (std::ranges::find(texel_types, buffer_.element) == texel_types.end()) {
      fail(span, "{} is a texture, which holds f32, f16, i32, u32, i8 or u8, but not {}", name(),
           to_string(buffer_.element));
    }
    if (tensor_.role == Role::inout) fail(span, "{} is a texture, so it cannot be inout", name());
  }

  tir::BufferInfo buffer_;
  TensorInfo tensor_;
  Scope& scope_;
  std::map<std::string, Span> spans_;
  Span separators_span_;
};

}  // namespace

syntax::Attributes expand_attributes(const syntax::Attributes& attributes, Globals& globals) {
  syntax::Attributes expanded;
  std::vector<std::string> open;
  expand_into(attributes, globals, open, expanded);
  return expanded;
}

Tensor make_tensor(const syntax::Name& name, Role role, Scalar element, tir::Exprs shape,
                   const syntax::Attributes& attributes, Scope& scope) {
  TensorBuilder builder(name, role, element, std::move(shape), scope);
  // A layout comes last, since it may use the symbols that the others introduce.
  for (const bool layouts : {false, true}) {
    for (const syntax::Attribute& attribute : attributes) {
      if ((attribute.name.text == "layout") == layouts) builder.add(attribute);
    }
  }
  return builder.finish();
}

tir::Exprs shape_of(const std::vector<syntax::Expr>& extents, Scope& scope) {
  tir::Exprs shape;
  for (const syntax::Expr& extent : extents) {
    if (shape.size() == limits::rank) fail(extent->span, "the highest rank is {}", limits::rank);
    shape.push_back(scope.size_of(extent, "a shape"));
  }
  return shape;
}

int64_t alignment_of(const syntax::Expr& bytes, const std::string& tensor, Scope& scope) {
  const int64_t value = scope.constant_of(bytes, "an alignment");
  if (value < 1 || value > limits::align_bytes || !std::has_single_bit(uint64_t(value))) {
    fail(bytes->span, "the alignment of {} must be a power of two up to {}, but it is {}", tensor,
         limits::align_bytes, value);
  }
  return value;
}

}  // namespace stridegen::te
