// Contexts are never destroyed at exit, since a daemon thread may still be running a kernel.
#include "python/native/contexts.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <vector>

#include "python/native/interpreter.h"

namespace stridegen::python {
namespace {

sg::Context& current_pool() {
  static auto* const pool = new sg::Context;
  return *pool;
}

// A new context, because the runtime cannot resize one while another thread's call runs in it.
void set_threads(int count) {
  const sg::Context pool;
  pool.set_threads(count);
  current_pool() = pool;
}

// By the names that name_of gives.
std::map<std::string, sg::Context>& open_contexts() {
  static auto* const contexts = new std::map<std::string, sg::Context>;
  return *contexts;
}

void synchronize() {
  const std::map<std::string, sg::Context> contexts = open_contexts();
  const WithoutGil unlocked;
  for (const auto& [name, context] : contexts) context.sync();
}

// A driver's threads must be idle before its libraries are torn down. Errors have no reader here.
void wait_for_devices() {
  for (const auto& [name, context] : open_contexts()) sg_sync(context);
}

std::vector<std::pair<std::string, std::string>> list_devices() {
  std::vector<std::pair<std::string, std::string>> found;
  sg_list_devices(
      [](void* list, const sg_device_info* device) {
        static_cast<decltype(found)*>(list)->emplace_back(device->name, device->description);
      },
      &found);
  return found;
}

}  // namespace

sg::Context thread_pool() { return current_pool(); }

sg::Context context_named(const std::string& device) {
  auto& contexts = open_contexts();
  for (const std::string& name : {device, device + ":0"}) {
    if (const auto found = contexts.find(name); found != contexts.end()) return found->second;
  }
  const sg::Context opened(device);
  return contexts.emplace(name_of(opened), opened).first->second;
}

std::string name_of(const sg::Context& context) {
  const sg_context& head = *context.get();
  if (context.is_cpu()) return "cpu";
  return fmt::format("{}:{}", head.device_type == kDLOpenCL ? "opencl" : "vulkan", head.device_id);
}

void bind_contexts(nb::module_& module) {
  module.def("set_threads", set_threads);
  module.def("get_threads", [] { return current_pool().get()->threads; });
  module.def("scratch_bytes", [] { return current_pool().count(SG_COUNT_SCRATCH_BYTES); });
  module.def("synchronize", synchronize);
  module.def("list_devices", list_devices);
  Py_AtExit(wait_for_devices);
}

}  // namespace stridegen::python
