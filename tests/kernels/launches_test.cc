// What the calls of bench/gpu ask of a GPU, as counts. A context with made-up services records the
// launches and runs nothing, so the calls have their full sizes and need no device.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "te/evaluate/evaluate.h"
#include "tests/support/library.h"

namespace stridegen::test {
namespace {

struct Counts {
  int launches = 0;
  int64_t max_groups = 0;  // in one launch
  uint32_t max_threads = 0;
  uint32_t max_shared_bytes = 0;
  uint32_t features = 0;
};

struct RecordingContext {
  sg_context context = {.device_type = kDLOpenCL};
  Counts counts;
};

sg_status record_launch(sg_context* context, const sg_shader* shader, void* const* /*handles*/,
                        const void* /*scalars*/, const int64_t groups[3]) {
  Counts& counts = reinterpret_cast<RecordingContext*>(context)->counts;
  const uint32_t* size = shader->group_size;
  counts.launches += 1;
  counts.max_groups = std::max(counts.max_groups, groups[0] * groups[1] * groups[2]);
  counts.max_threads = std::max(counts.max_threads, size[0] * size[1] * size[2]);
  counts.max_shared_bytes = std::max(counts.max_shared_bytes, shader->shared_bytes);
  counts.features |= shader->features;
  return SG_OK;
}

constexpr sg_services recording_services = {
    .version = SG_SERVICES_VERSION,
    .describe_memory =
        [](sg_context*, const char*, const char*, void*, sg_memory_info* info) {
          *info = {.kind = SG_MEMORY_BUFFER, .bytes = int64_t{1} << 40};
          return SG_OK;
        },
    .acquire_memory =
        [](sg_context* context, const char*, const sg_memory_info*, void** handle) {
          *handle = context;
          return SG_OK;
        },
    .release_memory = [](sg_context*, void*) {},
    .prepare = [](sg_context*, const sg_shader*, int64_t) { return SG_OK; },
    .launch = record_launch,
    .try_prepare = [](sg_context*, const sg_shader*, int64_t, int32_t*) { return SG_OK; }};

const Library& kernels() {
  static const Library library = [] {
    driver::Options options;
    options.device = tir::Device::opencl;
    std::ostringstream source;
    source << std::ifstream(GPU_BENCH_KERNELS).rdbuf();
    return Library(source.str(), options);
  }();
  return library;
}

// `call` is a kernel's name and its sizes, as in "add m=3 n=5". Its tensors are compact.
Counts counts_of(std::string call) {
  std::ranges::replace(call, '=', ' ');
  std::istringstream words(call);
  std::string name;
  words >> name;
  std::vector<std::pair<std::string, int64_t>> sizes;
  for (std::pair<std::string, int64_t> size; words >> size.first >> size.second;)
    sizes.push_back(size);

  const LoadedKernel kernel = kernels()[name];
  std::vector<std::vector<int64_t>> shapes = te::stored_shapes(*kernel.definition, sizes);
  std::vector<DLTensor> tensors(shapes.size());
  std::vector<sg_value> arguments(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    tensors[i] = {.data = &tensors[i],
                  .device = {kDLOpenCL, 0},
                  .ndim = static_cast<int>(shapes[i].size()),
                  .dtype = kernel.signature->params[i].dtype,
                  .shape = shapes[i].data()};
    arguments[i] = {.kind = SG_VALUE_TENSOR, .as = {.tensor = &tensors[i]}};
  }
  RecordingContext recording;
  recording.context.services = &recording_services;
  EXPECT_EQ(kernel.signature->packed(&recording.context, arguments.data(),
                                     static_cast<int32_t>(arguments.size())),
            SG_OK)
      << recording.context.error;
  return recording.counts;
}

struct Expectation {
  const char* call;
  int max_launches;
  int64_t min_groups = 128;  // about one for each multiprocessor of a large GPU
};

constexpr Expectation expectations[] = {
    {"add m=4096 n=4096", 1},
    {"add_f16 n=33554432", 1},
    {"invert h=4320 w=7680", 1},
    {"transpose m=4096 n=4096", 1},
    {"to_nhwc b=1 c=3 h=224 w=224", 1},
    {"sum_all n=16777216", 2},
    {"column_sum m=4096 n=1024", 2},
    {"softmax m=4096 n=4096", 1},
    {"softmax m=65536 n=32", 1},
    {"softmax m=65536 n=5", 1},
    {"softmax m=1 n=50257", 3},
    {"layernorm m=16384 n=768", 1},
    {"rmsnorm m=4096 n=4096", 1},
    {"matvec m=4096 k=4096", 1},
    {"matvec_f16 m=4096 k=4096", 1},
    {"matmul m=4096 n=4096 k=4096", 1},
    {"matmul m=1000 n=1000 k=1000", 2},
    {"matmul m=64 n=64 k=16384", 2},
    {"matmul m=1 n=4096 k=4096", 2},
    {"linear_relu m=16 n=4096 k=4096", 2},
    {"conv b=1 c=64 o=64 h=56 w=56", 2},
    {"conv b=1 c=256 o=256 h=14 w=14", 2},
    {"conv b=1 c=512 o=512 h=7 w=7", 2},
    {"attention h=8 n=512 t=512 d=64", 2},
    {"attention h=8 n=1 t=4096 d=64", 2},
    {"cumsum m=1024 n=4096", 1},
    {"cumsum m=1 n=4194304", 3},
    {"histogram n=16777216", 2},
};

TEST(Launches, AreFewAndFillALargeGpuWithinWhatEveryDeviceAllows) {
  for (const auto& [call, max_launches, min_groups] : expectations) {
    SCOPED_TRACE(call);
    const Counts counts = counts_of(call);
    EXPECT_LE(counts.launches, max_launches);
    EXPECT_GE(counts.max_groups, min_groups);
    EXPECT_LE(counts.max_threads, 128);
    EXPECT_LE(counts.max_shared_bytes, 16384);
    EXPECT_EQ(counts.features & SG_FEATURE_INT64, 0) << "a shader has 64-bit integers";
  }
}

TEST(Launches, TakeShadersWith64BitIndicesForHugeTensors) {
  for (const char* call : {"add m=65536 n=65536", "softmax m=1048576 n=4096",
                           "matmul m=65536 n=64 k=65536", "cumsum m=1 n=4294967296"})
    EXPECT_NE(counts_of(call).features & SG_FEATURE_INT64, 0) << call;
}

}  // namespace
}  // namespace stridegen::test
