// The one file with CLI11 in it, since it is slow to compile.
#include "driver/cli/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "driver/failure.h"

namespace stridegen::driver::cli {
namespace {

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

template <class Value>
Value choose(const char* what, const std::string& word, const Choices<Value>& choices) {
  std::vector<std::string> names;
  for (const auto& [name, value] : choices) {
    if (name == word) return value;
    names.push_back(name);
  }
  wrong_usage("{} is one of {}, but '{}' came{}", what, fmt::join(names, ", "), word,
              suggest(word, names));
}

Command command_named(const std::string& word) {
  return choose<Command>("the command", word,
                         {{"compile", Command::compile},
                          {"check", Command::check},
                          {"explain", Command::explain},
                          {"run", Command::run},
                          {"bench", Command::bench},
                          {"tune", Command::tune},
                          {"devices", Command::devices}});
}

tir::Device device_named(const char* what, const std::string& word) {
  using enum tir::Device;
  return choose<tir::Device>(what, word, {{"cpu", cpu}, {"opencl", opencl}, {"vulkan", vulkan}});
}

// Nothing for `shared`, which the command line makes from the object.
std::optional<Emit> kind_named(const std::string& word) {
  return choose<std::optional<Emit>>("--emit", word,
                                     {{"obj", Emit::obj},
                                      {"header", Emit::header},
                                      {"shared", std::nullopt},
                                      {"explain", Emit::explain},
                                      {"loops", Emit::loops},
                                      {"tir", Emit::tir},
                                      {"llvm", Emit::llvm},
                                      {"asm", Emit::assembly},
                                      {"json", Emit::json},
                                      {"opencl", Emit::opencl},
                                      {"glsl", Emit::glsl},
                                      {"spirv", Emit::spirv},
                                      {"spvasm", Emit::spvasm}});
}

Assignments split_assignments(const std::vector<std::string>& words, const char* form) {
  Assignments assignments;
  for (const std::string& word : words) {
    const size_t sign = word.find('=');
    if (sign == 0 || sign == std::string::npos || sign + 1 == word.size()) {
      wrong_usage("expected {}, but '{}' came", form, word);
    }
    assignments.emplace_back(word.substr(0, sign), word.substr(sign + 1));
  }
  return assignments;
}

constexpr const char* examples = R"(Examples:
  stridegen compile blur.te -o out              write out/blur.o and out/blur.h
  stridegen compile blur.te --target vulkan --emit obj,header,glsl
  stridegen check blur.te -D T=f16              report errors and write nothing
  stridegen explain blur.te                     what each kernel needs, and how it runs
  stridegen run softmax.te X=x.npy -o Y=y.npy   call a kernel on NumPy files
  stridegen run softmax.te m=3 n=5 --verify     on random data, beside the reference
  stridegen bench matmul.te m=512 n=512 k=512   time, GB/s and GFLOP/s
  stridegen tune matmul.te m=8 n=512 k=512      search for a faster schedule

`stridegen COMMAND --help` lists a command's options.
Exit status: 0, 1 for an error in the input, 2 for wrong usage.)";

constexpr const char* compile_examples = R"(Examples:
  stridegen compile blur.te -o out && cc -I out main.c out/blur.o -lm
  stridegen compile blur.te --cpu native --emit asm
  stridegen compile blur.te --triple aarch64-linux-gnu --prefix arm_)";

constexpr const char* call_examples = R"(An input without a file gets random data. Examples:
  stridegen run axpy.te a=2 X=x.npy Y=y.npy -o Y=result.npy
  stridegen run ops.te --kernel softmax m=3 n=5 --target vulkan --verify
  stridegen bench matmul.te m=512 n=512 k=512 --threads 1)";

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "stridegen " STRIDEGEN_VERSION, "Print the version");
    app_.require_subcommand(1);
    app_.get_formatter()->column_width(28);
    add_compile();
    add_source_command("check", "Report the errors that compiling would, and write nothing")
        .add_flag("--list-defines", list_defines_, "Only print the names that -D may override");
    add_explain();
    add_call_command("run", "Call a kernel on .npy files or random data");
    add_call_command("bench", "Time a kernel")
        .add_option("--seconds", seconds_, "How long to measure for (default 1)")
        ->type_name("S");
    add_call_command("tune", "Search for a faster schedule for one call, and print it")
        .add_option("--seconds", seconds_, "How long to search for (default 30)")
        ->type_name("S");
    app_.add_subcommand("devices", "List the devices that kernels can run on");
    app_.footer(examples);  // last, or the commands would inherit it
  }

  std::optional<Invocation> parse(int count, const char* const* words) {
    if (count < 2) wrong_usage("expected a command, as in `stridegen compile FILE.te`");
    if (words[1][0] != '-') command_named(words[1]);
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& answered) {
      app_.exit(answered);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      reject_unknown_option();
      wrong_usage("{}", error.what());
    }
    result_.command = command_named(app_.get_subcommands().front()->get_name());
    if (list_defines_) result_.command = Command::list_defines;
    finish_options();
    finish_call();
    return result_;
  }

 private:
  // An option that may be repeated, and takes one word each time.
  static CLI::Option* add_list(CLI::App& command, const char* name, std::vector<std::string>& into,
                               const char* value, const char* help) {
    return command.add_option(name, into, help)->type_name(value)->allow_extra_args(false);
  }

  static void add_text(CLI::App& command, const char* name, std::string& into, const char* value,
                       const char* help) {
    command.add_option(name, into, help)->type_name(value)->take_last();
  }

  CLI::App& add_source_command(const char* name, const char* help) {
    CLI::App& command = *app_.add_subcommand(name, help);
    Options& options = result_.options;
    command.add_option("FILE", result_.source_path, "The .te source")->type_name("")->required();
    add_text(command, "--target", target_, "TARGET", "cpu (the default), opencl or vulkan");
    add_list(command, "-D", defines_, "NAME=VALUE", "Override a const or a type");
    add_list(command, "-I", options.imports.folders, "DIR", "Also search this folder for imports");
    command.add_flag("--werror", options.warnings_are_errors, "Make warnings errors");
    add_text(command, "--prefix", options.prefix, "P", "Put P before each kernel's C name");
    add_list(command, "--cpu", options.cpus, "NAME,",
             "LLVM's processor names with any +FEATURE, or native; a call uses the best")
        ->delimiter(',');
    add_text(command, "--triple", options.triple, "T", "Compile for another system");
    command.add_flag("--relax-offsets", options.relax_offsets,
                     "Let elem_offset(0) parameters take any aligned offset");
    command.add_flag("--relaxed-floats", options.relaxed_floats,
                     "Let a Vulkan device lose NaN, infinities and the sign of zero");
    command.add_flag("-g", has_lines_, "Let profilers and debuggers show the .te file's lines");
    command.add_flag("--verify-passes", options.verify_each_pass,
                     "Verify the compiler's own IR after every pass");
    return command;
  }

  void add_link_option(CLI::App& command) {
    add_list(command, "--link", result_.link_arguments, "ARG",
             "A file or flag for $CC, to supply externs: impl.c, -lblas");
  }

  void add_compile() {
    CLI::App& command = add_source_command("compile", "Write an object and a header, or more");
    add_text(command, "-o", result_.output_folder, "DIR", "The output folder (default .)");
    add_list(command, "--emit", kinds_, "KIND,",
             "obj, header (the default two), shared, explain, loops, tir,\n"
             "llvm, asm, json, opencl, glsl, spirv, spvasm")
        ->delimiter(',');
    add_text(command, "--depfile", result_.depfile_path, "FILE",
             "Write a Makefile rule that lists the source and its imports");
    add_link_option(command);
    add_text(command, "--tir-after", result_.options.tir_after, "PASS",
             "Emit tir as this pass leaves it");
    command.add_flag("--tvm-ffi", result_.options.tvm_ffi,
                     "Also export each kernel for tvm_ffi.load_module, in Python");
    command.footer(compile_examples);
  }

  void add_explain() {
    CLI::App& command =
        add_source_command("explain", "Say what each kernel stores, how it is tiled and why");
    command.add_flag("--checks", result_.options.explain_checks,
                     "List the routine entry checks too");
    command.add_flag("--variants", result_.options.explain_variants,
                     "List every variant, with its condition and schedule");
    command.add_flag("--candidates", result_.options.explain_candidates,
                     "List the best tilings of each definition, with predicted cycles");
    add_text(command, "--svg", result_.svg_path, "FILE",
             "Instead, draw where a small example's elements lie in memory");
    add_text(command, "--kernel", result_.call.kernel, "NAME", "Which kernel to draw");
    command.add_option("VALUES", values_, "SYMBOL=NUMBER, for the drawing")->type_name("");
  }

  CLI::App& add_call_command(const char* name, const char* help) {
    CLI::App& command = add_source_command(name, help);
    CallOptions& call = result_.call;
    command.add_option("VALUES", values_, "SYMBOL=NUMBER, SCALAR=NUMBER or BUFFER=FILE.npy")
        ->type_name("");
    add_text(command, "--kernel", call.kernel, "NAME", "Which kernel, if there are several");
    add_list(command, "-o", outputs_, "NAME=FILE", "Save an out or inout buffer as .npy");
    add_text(command, "--device", call.device, "NAME",
             "A name from `stridegen devices`; implies its --target");
    command.add_option("--threads", call.threads, "CPU threads (default: the usable cores)")
        ->type_name("N");
    command.add_option("--seed", call.seed, "Of the random data (default 0)")->type_name("N");
    command.add_flag("--verify", call.verify, "Compare the outputs with the reference evaluator's");
    add_link_option(command);
    command.footer(call_examples);
    return command;
  }

  void reject_unknown_option() const {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    const CLI::App& command = chosen.empty() ? app_ : *chosen.front();
    std::vector<std::string> known;
    for (const CLI::Option* option : command.get_options()) known.push_back(option->get_name());
    for (const std::string& word : app_.remaining(true)) {
      if (word.starts_with('-') && word != "--") {
        wrong_usage("{} has no option {}{}", command.get_name(), word,
                    word.starts_with("--") ? suggest(word, known) : "");
      }
      if (word.ends_with(".te") && !chosen.empty()) {
        wrong_usage("{} takes one file, but {} came too", command.get_name(), word);
      }
    }
  }

  void finish_options() {
    Options& options = result_.options;
    if (result_.output_folder.empty()) wrong_usage("-o needs a folder's name");
    options.stem = std::filesystem::path(result_.source_path).stem().string();
    options.imports.source_path = result_.source_path;
    if (has_lines_) options.debug_path = result_.source_path;
    options.defines = split_assignments(defines_, "-D NAME=VALUE");
    if (!target_.empty()) options.device = device_named("--target", target_);
    if (!kinds_.empty() || !options.tir_after.empty()) options.emit.clear();
    if (!options.tir_after.empty()) options.emit.insert(Emit::tir);
    for (const std::string& word : kinds_) {
      if (const std::optional<Emit> kind = kind_named(word)) {
        options.emit.insert(*kind);
      } else {
        result_.emit_shared = true;
      }
    }
    if (result_.command == Command::compile && !result_.emit_shared &&
        !result_.link_arguments.empty()) {
      wrong_usage("--link has a meaning only with --emit shared");
    }
  }

  void finish_call() {
    CallOptions& call = result_.call;
    tir::Device& target = result_.options.device;
    call.values = split_assignments(values_, "NAME=NUMBER or NAME=FILE.npy");
    call.outputs = split_assignments(outputs_, "-o NAME=FILE.npy");
    if (result_.command == Command::explain && result_.svg_path.empty() &&
        !(call.values.empty() && call.kernel.empty())) {
      wrong_usage("explain takes --kernel and NAME=NUMBER only with --svg FILE");
    }
    if (call.threads < 0) wrong_usage("--threads must not be negative");
    call.seconds = seconds_.value_or(result_.command == Command::tune ? 30 : 1);
    if (!(call.seconds >= 0)) wrong_usage("--seconds must not be negative");
    if (call.device.empty()) call.device = tir::to_string(target);
    const tir::Device implied =
        device_named("a --device's kind", call.device.substr(0, call.device.find(':')));
    if (!target_.empty() && implied != target) {
      wrong_usage("--device {} cannot run code for --target {}", call.device, target_);
    }
    target = implied;
  }

  CLI::App app_{"Generates checked, fast kernels for strided and aligned buffers.", "stridegen"};
  Invocation result_;
  std::string target_;
  std::vector<std::string> kinds_;
  std::vector<std::string> defines_;
  std::vector<std::string> values_;
  std::vector<std::string> outputs_;
  std::optional<double> seconds_;
  bool list_defines_ = false;
  bool has_lines_ = false;
};

}  // namespace

std::optional<Invocation> parse_arguments(int count, const char* const* words) {
  return Parser().parse(count, words);
}

}  // namespace stridegen::driver::cli
