#include "tests/fuzz/programs.h"

#include <fmt/format.h>

#include <algorithm>

#include "tests/fuzz/expressions.h"
#include "tests/fuzz/schedules.h"
#include "tests/fuzz/slices.h"
#include "tests/fuzz/templates.h"

namespace stridegen::fuzz {
namespace {

using fmt::format;

bool is_updatable(const Tensor& tensor) {
  return tensor.role != Role::input && tensor.role != Role::view && !tensor.is_texture;
}

// Whether a `strided` parameter takes it without a copy.
bool has_plain_strides(const Tensor& tensor) {
  return tensor.is_compact || (!tensor.has_layout && tensor.attributes == " strided");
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
    const Indices indices = plain_indices(program_, source.shape);
    Expressions expressions(kernel_, indices);
    std::string value = source.element(indices);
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
    switch (choices_.weighted({program_.is_everyday ? 16 : 14, 20, 3, odd, odd, odd, odd * later,
                               odd * later, odd * later, odd, top, odd, later})) {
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
      case 11: let_subscripts(); break;
      default: slice_by_symbol();
    }
    return true;
  }

  void add(const std::string& statement) { kernel_.body += "  " + statement + "\n"; }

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
    const bool is_output = role == Role::output;
    const Indices indices =
        is_output ? plain_indices(program_, shape) : generate_indices(program_, shape);
    Expressions expressions(kernel_, indices);
    const std::string value = expressions.definition(type);
    Tensor& tensor = is_output ? kernel_.add_tensor(role, type, shape, plain)
                               : kernel_.add_intermediate(type, indices, plain);
    add(is_output ? format("{}[{}] = {}", tensor.name, names_of(indices), value)
                  : format("let {}[{}]{} = {}", tensor.name, ranges_of(indices), tensor.attributes,
                           value));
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
    const Indices indices = plain_indices(program_, target.shape);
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
    const Indices indices = plain_indices(program_, shape);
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
    const Indices indices = generate_indices(program_, shape);
    const size_t axis = shape.size() - 1 - choices_.below(shape.size());
    const std::string along = indices[axis].name;
    const int back = choices_.weighted({0, 8, 1, 1});
    Indices earlier = indices;
    earlier[axis].name = format("{} - {}", along, back);
    Expressions expressions(kernel_, indices);
    const std::string term = expressions.value(type, choices_.below(3));
    const Tensor& tensor = kernel_.add_intermediate(type, indices, true);
    kernel_.scans.push_back(expressions.stage_for(tensor));
    const std::string previous =
        format("select({} >= {}, {}, {})", along, back, tensor.element(earlier),
               type == Scalar::boolean ? "false" : "0");
    const std::string value = type == Scalar::boolean ? format("{} != {}", term, previous)
                              : choices_.chance(25)   ? format("max({}, {})", term, previous)
                                                      : format("{} + {}", term, previous);
    add(format("let {}[{}] scan({}, {}) = {}", tensor.name, ranges_of(indices),
               indices[axis].declared(), to_string(type), value));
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
    const Slice cut = generate_slice(program_, *source);
    add_view(*source, source->type, cut.shape, cut.text).is_compact = false;
  }

  // No Dim can hold the length of such a slice, so a `let` at once gives it the source's shape.
  void slice_by_symbol() {
    Tensor* source = pick([](const Tensor& tensor) { return !tensor.shape.empty(); });
    if (source == nullptr) return;
    const size_t axis = choices_.below(source->shape.size());
    const auto step = choices_.one_of<std::string>({"(k + 1)", "(m % 3 + 1)", "max(n, 1)"});
    Texts cuts(source->shape.size(), ":");
    cuts[axis] = "::" + step;
    Tensor& view =
        add_view(*source, source->type, source->shape, format("{}[{}]", source->name, join(cuts)));
    view.is_readable = false;
    const Indices indices = plain_indices(program_, source->shape);
    Indices repeated = indices;
    repeated[axis].name += " / " + step;
    const std::string value =
        choices_.chance(50)
            ? view.element(repeated)
            : format("select({} < ({} - 1) / {} + 1, {}, {}(0))", indices[axis].name,
                     source->shape[axis].text(), step, view.element(indices), to_string(view.type));
    add(format("let {}[{}] = {}", kernel_.add_intermediate(view.type, indices, true).name,
               ranges_of(indices), value));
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
             format("view({}, {}[{}], {})", source->name, to_string(type), text_of(shape),
                    offset * tir::bytes(type)));
  }

  Tensor* ensure(Tensor* source) {
    if (source == nullptr) return nullptr;
    const std::string form = choices_.chance(40) ? format("ensure_aligned({}, 64)", source->name)
                                                 : format("ensure_compact({})", source->name);
    Tensor& view = add_view(*source, source->type, source->shape, form);
    view.origin = source->origin;
    return &view;
  }

  void update() {
    Tensor* target = pick(is_updatable);
    if (!kernel_.is_callee && (target == nullptr || choices_.chance(40))) target = &add_inout();
    if (target == nullptr) return;
    Dims ranges;
    for (const Dim& extent : target->shape) {
      if (!choices_.chance(30)) ranges.push_back(extent);
    }
    if (ranges.size() < 3 && choices_.chance(45))
      ranges.insert(ranges.begin(), generate_dim(kernel_));
    const Indices indices = generate_indices(program_, ranges);
    Expressions expressions(kernel_, indices, target);
    Texts subscripts;
    for (const Dim& extent : target->shape) subscripts.push_back(expressions.subscript(extent));
    constexpr std::array signs = {"=", "+=", "max=", "min="};
    const int sign = target->type == Scalar::boolean ? 0 : choices_.weighted({4, 5, 1, 1});
    const std::string value = expressions.value(target->type, choices_.below(3));
    add(format("update{} {} {} {}", indices.empty() ? "" : "[" + ranges_of(indices) + "]",
               target->element(subscripts), signs[sign], value));
    note_overwritten(*target);
  }

  // Part of a tensor that is at least as large. What is read must suit the parameter's strides.
  std::string slice_for(const Tensor& param) {
    const bool is_written = param.role != Role::input;
    const bool must_be_compact = !is_written && param.is_compact;
    Tensor* whole = must_be_compact ? nullptr : pick([&](const Tensor& tensor) {
      return tensor.type == param.type && covers(tensor.shape, param.shape) &&
             (is_written ? is_updatable(tensor) : has_plain_strides(tensor));
    });
    if (whole == nullptr) {
      const Dims shape = generate_cover(choices_, param.shape, must_be_compact);
      whole = &kernel_.add_tensor(is_written ? Role::inout : Role::input, param.type, shape,
                                  !is_written);
    }
    ++whole->reads;
    if (is_written) written_by_call_.push_back(whole);
    return generate_window(choices_, *whole, param.shape, must_be_compact);
  }

  std::string argument_for(const Tensor& param) {
    const Choices::Part part(choices_, "argument");
    if (!param.shape.empty() && choices_.chance(30)) return slice_for(param);
    if (param.role == Role::inout) {
      Tensor& changed = kernel_.add_tensor(Role::inout, param.type, param.shape, true);
      changed.is_readable = false;
      filled_by_call_.push_back(&changed);
      return changed.name;
    }
    if (param.role == Role::output) {
      Tensor& result = kernel_.add_tensor(choices_.chance(30) ? Role::output : Role::intermediate,
                                          param.type, param.shape, true);
      result.is_readable = false;
      filled_by_call_.push_back(&result);
      if (result.role == Role::intermediate)
        add(format("let {}: {}[{}]", result.name, to_string(result.type), text_of(result.shape)));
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
    const bool is_plain = given->is_compact || (!param.is_compact && has_plain_strides(*given));
    return is_plain ? given->name : ensure(given)->name;
  }

  void call() {
    Kernel callee = {program_, program_.fresh("callee"), true};
    Statements(callee).generate_body();
    const Callable callable =
        choices_.chance(30) ? as_template(callee) : Callable{text_of(callee), callee.name};
    program_.text += callable.definition;
    Texts arguments = unbound_symbols(callee);
    for (const auto& [name, type] : callee.scalar_params)
      arguments.push_back(Expressions(kernel_, {}).value(type, 1));
    for (const Tensor& param : callee.tensors) {
      if (is_param(param)) arguments.push_back(argument_for(param));
    }
    add(format("call {}({})", callable.name, join(arguments)));
    for (const Tensor* whole : std::exchange(written_by_call_, {})) note_overwritten(*whole);
    for (Tensor* result : std::exchange(filled_by_call_, {})) result->is_readable = true;
    kernel_.is_pure = false;
  }

  Kernel& kernel_;
  Program& program_;
  Choices& choices_;
  std::vector<Tensor*> filled_by_call_;
  std::vector<const Tensor*> written_by_call_;  // through slices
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
  for (int64_t& value : values) value = generate_size(program.choices);
  return sizes_within(program, values, max_work);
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

test::Sizes sizes_within(const Program& program, SymbolValues values, double max_work) {
  for (size_t at = 0; at < values.size(); ++at)
    values[at] = std::max<int64_t>(values[at], program.must_be_positive[at] ? 1 : 0);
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

std::string requirements_of(const Program& program) {
  std::string text;
  for (size_t at = 0; at < symbol_names.size(); ++at) {
    if (program.must_be_positive[at]) text += format("require {} > 0\n", symbol_names[at]);
  }
  return text;
}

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
  generated.requirements = requirements_of(program);
  for (int count = 0; count < 5; ++count) {
    const Choices::Part part(choices, "call");
    if (choices.weighted({count == 0 ? 0 : 1, 1000}) == 0) break;
    generated.calls.push_back(generate_call(program));
  }
  return generated;
}

}  // namespace stridegen::fuzz
