// Runs a command, and converts each exception into a message and an exit status.
#include "driver/cli/commands.h"

#include <fmt/core.h>
#include <stridegen/runtime.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>
#include <set>

#include "driver/cli/arguments.h"
#include "driver/cli/bench.h"
#include "driver/cli/depfile.h"
#include "driver/cli/files.h"
#include "driver/cli/inputs.h"
#include "driver/cli/link.h"
#include "driver/cli/outputs.h"
#include "driver/cli/run.h"
#include "driver/cli/tune.h"
#include "driver/compile.h"
#include "driver/draw_buffers.h"
#include "driver/failure.h"
#include "driver/report.h"
#include "targets/llvm/platform.h"
#include "te/check/check.h"
#include "te/parse/parser.h"
#include "tir/limits.h"

namespace stridegen::driver::cli {
namespace {

constexpr int input_error_status = 1;
constexpr int usage_error_status = 2;

using Source = te::SourceFile;

// Reads the source, and has the compiler add its imports to `sources` and print its warnings. A
// command may compile several times, and still prints each warning once.
void open_source(Invocation& invocation, Sources& sources) {
  sources = {{invocation.source_path, read_file(invocation.source_path, limits::file_bytes + 1)}};
  invocation.options.imports.on_import = [&sources](size_t number, const Source& file) {
    if (number == sources.size()) sources.push_back(file);
  };
  invocation.options.on_warning = [&sources, size = sources[0].text.size(),
                                   shown = std::make_shared<std::set<uint32_t>>()](
                                      const Diagnostic& warning) {
    // `tune` appends schedules to the source, and those are not the user's.
    if (te::file_of(warning.span) == 0 && warning.span.offset >= size) return;
    if (shown->size() < limits::errors && shown->insert(warning.span.offset).second)
      std::fputs(render(warning, Severity::warning, sources, errors_take_colour()).c_str(), stderr);
  };
}

void compile_to_folder(const Invocation& invocation, const Source& source, const Sources& all) {
  Options options = invocation.options;
  const bool keeps_object = options.emit.contains(Emit::obj);
  if (invocation.emit_shared) options.emit.insert(Emit::obj);
  std::vector<File> files = compile(source.text, options);

  if (invocation.emit_shared) {
    const targets::Platform& platform = targets::find_platform(options.triple);
    const auto object =
        std::ranges::find(files, options.stem + platform.object_suffix, &File::path);
    expect(object != files.end(), "the compiler gave no object to link");
    const TemporaryFolder scratch;
    std::string library =
        read_file(link_shared(object->bytes, options, invocation.link_arguments, scratch));
    if (!keeps_object) files.erase(object);
    files.push_back({options.stem + platform.library_suffix, std::move(library)});
  }
  std::vector<Output> outputs;
  for (const File& file : files) {
    outputs.push_back({path_in(invocation.output_folder, file.path), kind_of_compiled(file.path)});
  }
  if (!invocation.depfile_path.empty()) {
    files.push_back(
        {std::filesystem::absolute(invocation.depfile_path).string(), depfile(outputs, all)});
    outputs.push_back({invocation.depfile_path, FileKind::depfile});
  }
  check_outputs(outputs, input_files(invocation));
  write_files(invocation.output_folder, files);
}

void check(Options options, const Source& source) {
  options.emit.clear();
  compile(source.text, options);
}

// Only parses, since a default may make no sense until it is overridden.
void list_defines(const Source& source) {
  for (const std::string& name : te::overridable_names(te::parse_file(source.text))) {
    fmt::print("{}\n", name);
  }
}

void print_or_draw(const Invocation& invocation, const Source& source) {
  if (invocation.svg_path.empty()) {
    fmt::print("{}", explain(source.text, invocation.options));
    return;
  }
  check_outputs({{invocation.svg_path, FileKind::svg}}, input_files(invocation));
  const te::Module module = load_module(source.text, invocation.options);
  const te::Kernel& kernel = choose_kernel(module, invocation.call.kernel);
  const Symbols symbols = example_symbols(kernel, invocation.call);
  write_files(".", {{invocation.svg_path, draw_buffers(kernel, symbols)}});
}

void list_devices() {
  const auto print = [](void*, const sg_device_info* device) {
    std::printf("%-10s %s\n", device->name, device->description);
    if (*device->feature_names != '\0') std::printf("%-10s %s\n", "", device->feature_names);
  };
  sg_list_devices(print, nullptr);
}

void run_command(const Invocation& invocation, const Sources& sources) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): compiling adds to the list
  const Source source = sources[0];
  if (source.text.size() > limits::file_bytes) {
    fail({}, "the file is larger than the limit of {} MiB", limits::file_bytes >> 20);
  }
  switch (invocation.command) {
    case Command::compile: compile_to_folder(invocation, source, sources); break;
    case Command::check: check(invocation.options, source); break;
    case Command::list_defines: list_defines(source); break;
    case Command::explain: print_or_draw(invocation, source); break;
    case Command::run: run(invocation, source.text); break;
    case Command::bench: bench(invocation, source.text); break;
    case Command::tune: tune(invocation, source.text); break;
    case Command::devices: list_devices(); break;
  }
}

int report_error(std::string_view message, int status) {
  std::fflush(stdout);
  std::fputs(render(message, errors_take_colour()).c_str(), stderr);
  return status;
}

int report_error(const CompileError& error, const Sources& sources) {
  std::fputs(render(error, sources, errors_take_colour()).c_str(), stderr);
  return input_error_status;
}

}  // namespace

int run_program(int count, const char* const* words) {
  // A write past the user's file size limit then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  Sources sources(1);
  try {
    if (std::optional<Invocation> invocation = parse_arguments(count, words)) {
      if (invocation->command != Command::devices) open_source(*invocation, sources);
      run_command(*invocation, sources);
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      give_up("cannot write to standard output");
    }
    return 0;
  } catch (const CompileError& error) {
    return report_error(error, sources);
  } catch (const UsageError& error) {
    return report_error(fmt::format("{}\nSee `stridegen --help`.", error.what()),
                        usage_error_status);
  } catch (const Failure& error) {
    return report_error(error.what(), input_error_status);
  } catch (const sg::Error& error) {
    return report_error(error.what(), input_error_status);
  } catch (const std::system_error& error) {
    return report_error(error.what(), input_error_status);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory", input_error_status);
  } catch (const std::exception& error) {
    return report_error(fmt::format("internal error: {}\nThis is a bug in stridegen, not in your "
                                    "input. Please report it, with the file and the command.",
                                    error.what()),
                        input_error_status);
  }
}

}  // namespace stridegen::driver::cli
