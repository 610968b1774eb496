// The C interface that bench/runner/native.py calls. Each function returns null, or else an error
// message, and gives its result through the last parameter. Nothing is freed, since a process runs
// one case.
#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>

#include "bench/native/host.h"
#include "bench/native/loaded.h"
#include "bench/native/platform.h"
#include "bench/peers/peers.h"

namespace stridegen::bench {
namespace {

// Keeps a string alive until the next one is returned.
const char* c_string(std::string text) {
  static std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

template <typename Body>
const char* error_of(const Body& body) {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return c_string(error.what());
  }
}

Tensors tensors_of(const DLTensor* values, int64_t count) {
  Tensors tensors;
  for (const DLTensor& value : std::span(values, count)) tensors.emplace_back(value);
  return tensors;
}

Call enqueue_then_sync(int64_t launches, Call enqueue, Call sync) {
  return [launches, enqueue = std::move(enqueue), sync = std::move(sync)] {
    for (int64_t i = 0; i < launches; ++i) enqueue();
    sync();
  };
}

}  // namespace

extern "C" {

// `values` are the tensors for which a device makes buffers.
const char* bench_open(const char* device, const char* runtime_path, int64_t threads,
                       const DLTensor* values, int64_t count, Platform** platform) {
  return error_of([&, name = std::string_view(device)] {
    const Tensors tensors = tensors_of(values, count);
    *platform = (name == "opencl"   ? make_opencl(runtime_path, tensors)
                 : name == "vulkan" ? make_vulkan(runtime_path, tensors)
                                    : make_cpu(runtime_path, threads))
                    .release();
  });
}

const char* bench_platform_name(const Platform* platform, const char** name) {
  return error_of([&] { *name = c_string(platform->name()); });
}

const char* bench_wrap(Platform* platform, DLTensor* tensor, int64_t argument) {
  return error_of([&] { platform->wrap(*tensor, argument); });
}

const char* bench_upload(Platform* platform) {
  return error_of([&] { platform->upload(); });
}

const char* bench_download(Platform* platform) {
  return error_of([&] { platform->download(); });
}

// On a device, a call enqueues `launches` launches and waits for them. On the CPU that is 0.
const char* bench_kernel(const Platform* platform, int64_t launches, const char* path,
                         const char* name, const DLTensor* values, int64_t count, Call** call) {
  return error_of([&] {
    const Runtime& runtime = platform->runtime();
    const Call run = load_kernel(path, name, std::span(values, count), runtime.context());
    const Call sync = [&runtime] { runtime.call(RUNTIME_FUNCTION(sg_sync)); };
    *call = new Call(launches == 0 ? run : enqueue_then_sync(launches, run, sync));
  });
}

// Leaves `call` as it is if the peer lacks the operation.
const char* bench_built_in_peer(Platform* platform, int64_t launches, const char* name,
                                const char* operation, const DLTensor* values, int64_t count,
                                Call** call) {
  return error_of([&] {
    const auto* tensors = new Tensors(tensors_of(values, count));  // the call points into these
    const Call run = platform->built_in_peer(name, operation, *tensors);
    const Call sync = [platform] { platform->sync_peers(); };
    if (run) *call = new Call(launches == 0 ? run : enqueue_then_sync(launches, run, sync));
  });
}

const char* bench_generated_peer(const char* path, void* const* storage, Call** call) {
  return error_of([&] { *call = new Call(load_peer(path, storage)); });
}

const char* bench_time(const Call* call, int64_t repeats, double* seconds) {
  return error_of([&] { *seconds = seconds_for(*call, repeats); });
}

const char* bench_scratch(const Platform* platform, int64_t* bytes) {
  return error_of([&] { *bytes = platform->runtime().count(SG_COUNT_SCRATCH_BYTES); });
}

const char* bench_host_limits(const char** description) {
  return error_of([&] {
    const Bandwidth bandwidth = measure_bandwidth();
    *description = c_string(
        fmt::format("Memory reads at {:.0f} GB/s and copies at {:.0f} GB/s, and the FMA peak is "
                    "{:.0f} GFLOP/s.",
                    bandwidth.read_bytes_per_second / 1e9, bandwidth.copy_bytes_per_second / 1e9,
                    measure_fma_peak() / 1e9));
  });
}

const char* bench_vector_isa(const char** name) {
  return error_of([&] { *name = c_string(vector_isa()); });
}

const char* bench_peer_version(const char* peer, const char** version) {
  return error_of([&] {
    const bool is_openblas = std::string_view(peer) == "OpenBLAS";
    *version = c_string(is_openblas ? openblas_version() : onednn_version());
  });
}

}  // extern "C"

}  // namespace stridegen::bench
