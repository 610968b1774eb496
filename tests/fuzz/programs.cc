#include "tests/fuzz/programs.h"

#include <fmt/format.h>

#include <algorithm>

#include "tests/fuzz/expressions.h"
#include "tests/fuzz/schedules.h"

namespace stridegen::fuzz {
namespace {

using fmt::format;

bool is_param(const Tensor& tensor) {
  return tensor.role == Role::input || tensor.role == Role::output || tensor.role == Role::inout;
}

// The symbols that no parameter's shape binds, which are passed as scalars.
Texts unbound_symbols(const Kernel& kernel) {
  Texts unbound;
  for (int symbol = 0; symbol < std::ssize(symbol_names); ++symbol) {
    const auto binds = [&](const Tensor& tensor) {
      return is_param(tensor) && !tensor.has_layout &&
             std::ranges::any_of(tensor.shape, [&](const Dim& extent) {
               return extent.symbol == symbol && extent.step == 1;
             });
    };
    if (std::ranges::none_of(kernel.tensors, binds)) unbound.emplace_back(symbol_names[symbol]);
  }
  return unbound;
}

// The parameters are the unbound symbols, the scalars, then the tensors.
std::string text_of(const Kernel& kernel) {
  Texts params;
  for (const std::string& symbol : unbound_symbols(kernel)) params.push_back(symbol + ": i64");
  for (const auto& [name, type] : kernel.scalar_params)
    params.push_back(name + ": " + to_string(type));
  for (const Tensor& tensor : kernel.tensors) {
    if (!is_param(tensor)) continue;
    params.push_back(format("{}{}: {}[{}]{}",
                            tensor.role == Role::output  ? "out "
                            : tensor.role == Role::inout ? "inout "
                                                         : "",
                            tensor.name, to_string(tensor.type), fuzz::text_of(tensor.shape),
                            tensor.attributes));
  }
  return format("kernel {}({}) {{\n{}}}\n", kernel.name, join(params), kernel.body);
}

class Statements {
 public:
  explicit Statements(Kernel& kernel)
      : kernel_(kernel), program_(kernel.program), choices_(kernel.program.choices) {}

  void generate_body() {
    const int most = kernel_.is_callee ? 2 : 6;
    for (int count = 0; count < most && generate_statement(); ++count) {
    }
    const Choices::Part part(choices_, "result");
    bool has_result = false;
    for (size_t at = kernel_.tensors.size(); at-- > 0;) {
      const Tensor& tensor = kernel_.tensors[at];
      if (is_param(tensor) || !tensor.is_readable || tensor.reads > 0) continue;
      has_result |= expose(kernel_.tensors[at]);
    }
    if (!has_result || choices_.chance(40)) define(Role::output);
  }

 private:
  // What nothing reads would go untested, so it usually gets an output of its own.
  bool expose(Tensor& source) {
    const Choices::Part part(choices_, "exposure");
    if (choices_.chance(10)) return false;
    const Indices indices = indices_over(source.shape);
    Expressions expressions(kernel_, indices);
    std::string value = format("{}[{}]", source.name, names_of(indices));
    ++source.reads;
    if (choices_.chance(60)) value = expressions.combined_with(value, source.type);
    const Tensor& output = kernel_.add_tensor(Role::output, source.type, source.shape);
    add(format("{}[{}] = {}", output.name, names_of(indices), value));
    kernel_.stages.push_back(expressions.stage_for(output));
    kernel_.stages.back().sources.push_back(&source);
    return true;
  }

  // Returns false to end the list, so that a statement's part holds all that it takes.
  bool generate_statement() {
    const Choices::Part part(choices_, "statement");
    const int odd = program_.is_everyday ? 1 : 3;
    const int top = kernel_.is_callee ? 0 : odd;
    const int later = kernel_.tensors.empty() ? 0 : 1;
    switch (choices_.weighted({program_.is_everyday ? 16 : 14, 20, 3, top, odd, odd, odd * later,
                               odd * later, odd * later, odd, top, odd})) {
      case 0: return false;
      case 1: define(Role::intermediate); break;
      case 2: define(Role::output); break;
      case 3: redefine_inout(); break;
      case 4: let_scalar(); break;
      case 5: scan(); break;
      case 6: slice(); break;
      case 7: view(); break;
      case 8: ensure(pick([](const Tensor&) { return true; })); break;
      case 9: update(); break;
      case 10: call(); break;
      default: let_subscripts();
    }
    return true;
  }

  void add(const std::string& statement) { kernel_.body += "  " + statement + "\n"; }

  Indices indices_over(const Dims& shape) {
    Indices indices;
    for (const Dim& extent : shape) indices.push_back({program_.fresh("i"), extent});
    return indices;
  }

  // A readable tensor that passes the test, the latest first; null if there is none.
  Tensor* pick(const std::function<bool(const Tensor&)>& suits) {
    std::vector<Tensor*> found;
    for (Tensor& tensor : kernel_.tensors) {
      if (tensor.is_readable && suits(tensor)) found.insert(found.begin(), &tensor);
    }
    return found.empty() ? nullptr : choices_.one_of(found);
  }

  void note_overwritten(const Tensor& target) {
    kernel_.is_pure = false;
    for (Tensor& tensor : kernel_.tensors) {
      if (tensor.root == &target) tensor.is_readable = false;
      tensor.holds_subscripts_of.reset();
    }
  }

  void define(Role role) {
    const Scalar type = generate_type(program_);
    define(role, type, generate_shape(kernel_), false);
  }

  Tensor& define(Role role, Scalar type, const Dims& shape, bool plain) {
    const Indices indices = indices_over(shape);
    Expressions expressions(kernel_, indices);
    const std::string value = expressions.definition(type);
    Tensor& tensor = kernel_.add_tensor(role, type, shape, plain);
    add(role == Role::output ? format("{}[{}] = {}", tensor.name, names_of(indices), value)
                             : format("let {}[{}]{} = {}", tensor.name, ranges_of(indices),
                                      tensor.attributes, value));
    kernel_.stages.push_back(expressions.stage_for(tensor));
    return tensor;
  }

  Tensor& add_inout() {
    const Scalar type = generate_type(program_);
    return kernel_.add_tensor(Role::inout, type, generate_shape(kernel_));
  }

  void redefine_inout() {
    Tensor& target = add_inout();
    if (choices_.chance(50)) define(Role::intermediate);
    const Indices indices = indices_over(target.shape);
    Expressions expressions(kernel_, indices, &target);
    const std::string own = format("{}[{}]", target.name, names_of(indices));
    const std::string other = expressions.definition(target.type);
    add(format("{} = {} {} {}", own, expressions.combined_with(own, target.type),
               target.type == Scalar::boolean ? "!=" : "+", other));
    kernel_.stages.push_back(expressions.stage_for(target));
    note_overwritten(target);
  }

  // A tensor whose definition keeps it inside an extent, so that it can be a subscript as it is.
  void let_subscripts() {
    const Dims shape = {generate_dim(kernel_)};
    const Dim extent = generate_dim(kernel_);
    const Indices indices = indices_over(shape);
    Expressions expressions(kernel_, indices);
    const std::string value = expressions.subscript(extent);
    Tensor& tensor = kernel_.add_tensor(Role::intermediate, Scalar::i64, shape, true);
    if (!shape[0].is_constant()) program_.must_be_positive[shape[0].symbol] = true;
    if (program_.risk == Risk::none) tensor.holds_subscripts_of = extent;
    add(format("let {}[{}] = i64({})", tensor.name, ranges_of(indices), value));
    kernel_.stages.push_back(expressions.stage_for(tensor));
  }

  void let_scalar() {
    const Scalar type = generate_type(program_);
    const std::string value = Expressions(kernel_, {}).definition(type);
    add(format("let {} = {}", kernel_.scalar_lets.emplace_back(program_.fresh("v"), type).first,
               value));
    kernel_.is_pure = false;
  }

  void scan() {
    const Scalar type = generate_type(program_);
    Dims shape = generate_shape(kernel_);
    if (shape.empty()) shape.push_back(generate_dim(kernel_));
    const Indices indices = indices_over(shape);
    const size_t axis = shape.size() - 1 - choices_.below(shape.size());
    const std::string along = indices[axis].name;
    const int back = choices_.weighted({0, 8, 1, 1});
    Indices earlier = indices;
    earlier[axis].name = format("{} - {}", along, back);
    Expressions expressions(kernel_, indices);
    const std::string term = expressions.value(type, choices_.below(3));
    const Tensor& tensor = kernel_.add_tensor(Role::intermediate, type, shape, true);
    kernel_.scans.push_back(expressions.stage_for(tensor));
    const std::string previous = format("select({} >= {}, {}[{}], {})", along, back, tensor.name,
                                        names_of(earlier), type == Scalar::boolean ? "false" : "0");
    const std::string value = type == Scalar::boolean ? format("{} != {}", term, previous)
                              : choices_.chance(25)   ? format("max({}, {})", term, previous)
                                                      : format("{} + {}", term, previous);
    add(format("let {}[{}] scan({}, {}) = {}", tensor.name, ranges_of(indices), along,
               to_string(type), value));
    kernel_.is_pure = false;
  }

  Tensor& add_view(Tensor& source, Scalar type, const Dims& shape, const std::string& form) {
    Tensor& view = kernel_.add_tensor(Role::view, type, shape, true);
    view.root = source.root != nullptr ? source.root : &source;
    ++source.reads;
    kernel_.is_pure = false;
    add(format("let {} = {}", view.name, form));
    return view;
  }

  void slice() {
    Tensor* source = pick([](const Tensor& tensor) { return !tensor.shape.empty(); });
    if (source == nullptr) return;
    Dims shape;
    Texts cuts;
    for (Dim extent : source->shape) {
      const bool may_drop = cuts.size() + 1 < source->shape.size() || !shape.empty();
      const int kind = extent.step != 1 ? 0 : choices_.weighted({3, 3, 3, 3, may_drop ? 2 : 0});
      const int spare = choices_.below(extent.is_constant() ? extent.offset : extent.offset + 1);
      if (kind == 4) {
        cuts.push_back(extent.text() + " - 1");
        if (!extent.is_constant()) program_.must_be_positive[extent.symbol] = true;
        continue;
      }
      if (kind != 0) extent.offset -= spare;
      const int step = kind == 3 ? choices_.between(2, 3) : 1;
      cuts.push_back(kind == 0   ? ":"
                     : kind == 2 ? ":" + extent.text()
                                 : format("{}::{}", spare, step));
      if (step != 1)
        extent = extent.is_constant() ? Dim{.offset = (extent.offset + step - 1) / step}
                                      : Dim{extent.symbol, extent.offset, step};
      shape.push_back(extent);
    }
    add_view(*source, source->type, shape, format("{}[{}]", source->name, join(cuts))).is_compact =
        false;
  }

  // Each element, as one or more of a type that is no wider.
  void view() {
    Tensor* source =
        pick([](const Tensor& tensor) { return tensor.is_compact && tensor.shape.size() < 4; });
    if (source == nullptr) return;
    Scalar type = generate_type(program_);
    if (tir::bytes(type) > tir::bytes(source->type)) type = Scalar::u8;
    Dims shape = source->shape;
    if (choices_.chance(30)) std::ranges::reverse(shape);
    const int parts = tir::bytes(source->type) / tir::bytes(type);
    if (parts > 1) shape.push_back({.offset = parts});
    int offset = 0;
    if (shape.size() == 1 && shape[0].offset > 1 && shape[0].step == 1) {
      offset = choices_.below(shape[0].offset);
      shape[0].offset -= offset;
    }
    add_view(*source, type, shape,
             format("view({}, {}[{}], {})", source->name, to_string(type), fuzz::text_of(shape),
                    offset * tir::bytes(type)));
  }

  Tensor* ensure(Tensor* source) {
    if (source == nullptr) return nullptr;
    const std::string form = choices_.chance(40) ? format("ensure_aligned({}, 64)", source->name)
                                                 : format("ensure_compact({})", source->name);
    return &add_view(*source, source->type, source->shape, form);
  }

  void update() {
    Tensor* target = pick([](const Tensor& tensor) {
      return tensor.role != Role::input && tensor.role != Role::view && !tensor.is_texture;
    });
    if (!kernel_.is_callee && (target == nullptr || choices_.chance(40))) target = &add_inout();
    if (target == nullptr) return;
    Dims ranges;
    for (const Dim& extent : target->shape) {
      if (!choices_.chance(30)) ranges.push_back(extent);
    }
    if (ranges.size() < 3 && choices_.chance(45))
      ranges.insert(ranges.begin(), generate_dim(kernel_));
    const Indices indices = indices_over(ranges);
    Expressions expressions(kernel_, indices, target);
    Texts subscripts;
    for (const Dim& extent : target->shape) subscripts.push_back(expressions.subscript(extent));
    const bool adds = target->type != Scalar::boolean && choices_.chance(55);
    const std::string value = expressions.value(target->type, choices_.below(3));
    add(format("update{} {}[{}] {} {}", indices.empty() ? "" : "[" + ranges_of(indices) + "]",
               target->name, join(subscripts), adds ? "+=" : "=", value));
    note_overwritten(*target);
  }

  std::string argument_for(const Tensor& param) {
    const Choices::Part part(choices_, "argument");
    if (param.role == Role::output) {
      Tensor& result = kernel_.add_tensor(choices_.chance(30) ? Role::output : Role::intermediate,
                                          param.type, param.shape, true);
      result.is_readable = false;
      filled_by_call_.push_back(&result);
      if (result.role == Role::intermediate)
        add(format("let {}: {}[{}]", result.name, to_string(result.type),
                   fuzz::text_of(result.shape)));
      return result.name;
    }
    Tensor* given = pick([&](const Tensor& tensor) {
      return tensor.type == param.type && tensor.shape == param.shape;
    });
    if (given == nullptr) {
      given = choices_.chance(30) ? &define(Role::intermediate, param.type, param.shape, true)
                                  : &kernel_.add_tensor(Role::input, param.type, param.shape);
    }
    ++given->reads;
    const bool is_plain = given->is_compact || (!param.is_compact && !given->has_layout &&
                                                given->attributes == " strided");
    return is_plain ? given->name : ensure(given)->name;
  }

  void call() {
    Kernel callee = {program_, program_.fresh("callee"), true};
    Statements(callee).generate_body();
    program_.text += text_of(callee);
    Texts arguments = unbound_symbols(callee);
    for (const auto& [name, type] : callee.scalar_params)
      arguments.push_back(Expressions(kernel_, {}).value(type, 1));
    for (const Tensor& param : callee.tensors) {
      if (is_param(param)) arguments.push_back(argument_for(param));
    }
    add(format("call {}({})", callee.name, join(arguments)));
    for (Tensor* result : std::exchange(filled_by_call_, {})) result->is_readable = true;
    kernel_.is_pure = false;
  }

  Kernel& kernel_;
  Program& program_;
  Choices& choices_;
  std::vector<Tensor*> filled_by_call_;
};

int64_t generate_size(Choices& choices) {
  const Choices::Part part(choices, "size");
  const int kind = choices.weighted({8, 6, 1});
  if (kind == 0) return choices.below(10);
  const int tile = kind == 1 ? choices.one_of<int>({8, 16, 12, 24, 32, 48, 64, 96, 128})
                             : choices.one_of<int>({256, 512, 1024, 4096, 20000});
  return tile + choices.one_of<int>({0, 1, -1, 3, 7});
}

test::Sizes generate_sizes(Program& program) {
  constexpr double max_work = 400'000;
  SymbolValues values;
  for (size_t at = 0; at < values.size(); ++at) {
    values[at] =
        std::max<int64_t>(generate_size(program.choices), program.must_be_positive[at] ? 1 : 0);
  }
  // Halves the greatest symbol of the heaviest loop nest, until the work is little enough.
  while (true) {
    double total = 0;
    double heaviest = 0;
    int culprit = -1;
    for (const Dims& nest : program.loop_nests) {
      double work = 1;
      int greatest = -1;
      for (const Dim& extent : nest) {
        work *= static_cast<double>(std::max<int64_t>(extent.value(values), 1));
        if (!extent.is_constant() && values[extent.symbol] > (greatest < 0 ? 1 : values[greatest]))
          greatest = extent.symbol;
      }
      total += work;
      if (greatest >= 0 && work > heaviest) std::tie(heaviest, culprit) = std::pair(work, greatest);
    }
    if (total <= max_work || culprit < 0) break;
    values[culprit] = (values[culprit] + 1) / 2;
  }
  test::Sizes sizes;
  for (size_t at = 0; at < values.size(); ++at) sizes.emplace_back(symbol_names[at], values[at]);
  return sizes;
}

// Sometimes gives all the tensors one order of axes, which is what a permuted version needs.
bool permute_all_alike(Choices& choices, Call& call) {
  using enum test::Form;
  if (!choices.chance(25)) return false;
  call.forms = {
      std::array{transposed, transposed_pitched, rotated, channels_last}[choices.below(4)]};
  return true;
}

Call generate_call(Program& program) {
  Choices& choices = program.choices;
  Call call = {generate_sizes(program)};
  call.data = static_cast<test::Data>(choices.weighted({6, 1, 3, program.is_everyday ? 1 : 3}));
  call.data_seed = choices.below(1000);
  call.in_place = choices.chance(30);
  const Choices::Part part(choices, "forms");
  if (permute_all_alike(choices, call)) return call;
  for (int count = choices.weighted({0, 2, 1, 1, 1, 1, 1, 1}); count > 0; --count) {
    call.forms.push_back(choices.chance(70)
                             ? static_cast<test::Form>(choices.below(test::form_count))
                             : test::Form::compact);
  }
  return call;
}

}  // namespace

Call call_with(Choices& choices, test::Sizes sizes, int edges_percent, int parameters) {
  Call call = {std::move(sizes)};
  call.data = choices.chance(edges_percent) ? test::Data::edges : test::Data::coarse;
  call.data_seed = choices.below(1000);
  call.in_place = choices.chance(20);
  if (permute_all_alike(choices, call)) return call;
  for (int count = 0; count < parameters; ++count)
    call.forms.push_back(
        static_cast<test::Form>(choices.chance(50) ? choices.below(test::form_count) : 0));
  return call;
}

Case generate_case(Choices& choices, tir::Device device) {
  using enum Scalar;
  Program program = {choices, device};
  program.is_everyday = choices.chance(50);
  program.usual_type =
      std::array{i32, f32, u8, i16, i64, f64, f16}[choices.weighted({5, 12, 2, 1, 1, 1, 1})];
  program.risk = static_cast<Risk>(choices.weighted({15, 2, 1, 2}));
  Kernel kernel = {program, "generated"};
  Statements(kernel).generate_body();

  Case generated = {program.text + text_of(kernel), program.risk};
  generated.may_refuse_needlessly = program.may_refuse_needlessly;
  if (choices.chance(20) || program.risk == Risk::any_schedule) {
    const std::string schedule = generate_schedule(kernel);
    generated.source += schedule;
    generated.has_schedule = !schedule.empty();
  }
  for (size_t at = 0; at < symbol_names.size(); ++at) {
    if (program.must_be_positive[at])
      generated.requirements += format("require {} > 0\n", symbol_names[at]);
  }
  for (int count = 0; count < 5; ++count) {
    const Choices::Part part(choices, "call");
    if (choices.weighted({count == 0 ? 0 : 1, 1000}) == 0) break;
    generated.calls.push_back(generate_call(program));
  }
  return generated;
}

}  // namespace stridegen::fuzz
