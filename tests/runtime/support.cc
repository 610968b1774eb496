#include "tests/runtime/support.h"

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <numeric>
#include <sstream>
#include <utility>

// The drivers are not instrumented, and PoCL leaks when it compiles. Oclgrind is preloaded.
extern "C" {
const char* __asan_default_options() {
  return "allocator_may_return_null=1:verify_asan_link_order=0";
}
const char* __lsan_default_options() { return "print_suppressions=0"; }
const char* __lsan_default_suppressions() { return "leak:libpocl\nleak:libLLVM\n"; }
const char* __tsan_default_options() {
  return "allocator_may_return_null=1:die_after_fork=0:ignore_noninstrumented_modules=1";
}
const char* __tsan_default_suppressions() {
  return "called_from_lib:libvulkan_lvp.so\nrace:libpocl\nmutex:libpocl\ndeadlock:libpocl\n";
}
}

namespace stridegen::runtime_test {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// Once lavapipe is unloaded, what its globals hold looks like a leak from nowhere.
[[maybe_unused]] void* const kPinnedDriver = dlopen("libvulkan_lvp.so", RTLD_NOW | RTLD_NODELETE);
#endif

// The GPU kit runs far from the build tree, and names its own folder.
std::string read_shader(const std::string& name) {
  const char* folder = std::getenv("STRIDEGEN_TEST_SHADERS");
  const std::string path = (folder != nullptr ? folder : SHADER_FOLDER) + ("/" + name);
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

}  // namespace

Words count_from(uint32_t first, size_t count) {
  Words values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

sg_param param_of(DLDataType dtype, int32_t rank) {
  sg_param param{};
  param.name = "X";
  param.kind = SG_PARAM_IN;
  param.dtype = dtype;
  param.rank = rank;
  param.channels = 1;
  param.elem_offset = SG_NOT_CONSTANT;
  param.offset_factor = 1;
  param.align_bytes = dtype.bits / 8;
  return param;
}

testing::AssertionResult refused(const sg_context* ctx, sg_status status, sg_status expected,
                                 std::initializer_list<std::string> words) {
  const std::string message = sg_context_error(ctx);
  if (status != expected) {
    return testing::AssertionFailure()
           << "status " << status << ", not " << expected << ": " << message;
  }
  for (const std::string& word : words) {
    if (message.find(word) == std::string::npos) {
      return testing::AssertionFailure() << "no '" << word << "' in: " << message;
    }
  }
  return testing::AssertionSuccess();
}

Shader::Shader(const sg_context* ctx, const char* name, std::vector<uint8_t> bindings,
               std::vector<uint8_t> scalar_sizes, const std::string& variant,
               const std::string& macros)
    : bindings_(std::move(bindings)), scalar_sizes_(std::move(scalar_sizes)) {
  const bool vulkan = ctx->device_type == kDLVulkan;
  set_code(vulkan ? read_shader(name + variant + ".spv") : macros + read_shader("kernels.cl"));
  shader.entry = vulkan ? "main" : name;
  shader.kernel = name;
  shader.group_size[0] = shader.group_size[1] = shader.group_size[2] = 1;
  shader.binding_count = static_cast<uint32_t>(bindings_.size());
  shader.scalar_count = static_cast<uint32_t>(scalar_sizes_.size());
  shader.scalar_bytes = vulkan ? SG_GROUP_BASE_BYTES : 0;
  for (const uint32_t size : scalar_sizes_) {
    shader.scalar_bytes = (shader.scalar_bytes + size - 1) / size * size + size;
    scalar_offsets_.push_back(shader.scalar_bytes - 4);
  }
}

Shader Shader::fold(const sg_context* ctx) {
  Shader made(ctx, "fold", {SG_BINDING_BUFFER, SG_BINDING_BUFFER}, {4, 8});
  made.shader.group_size[0] = 64;
  return made;
}

Shader Shader::number(const sg_context* ctx) {
  return {ctx, "number", {SG_BINDING_BUFFER}, {4, 4}};
}

Shader Shader::pick(const sg_context* ctx) {
  return {ctx, "pick", {SG_BINDING_BUFFER}, std::vector<uint8_t>(40, 4)};
}

Shader Shader::spin(const sg_context* ctx) { return {ctx, "spin", {SG_BINDING_BUFFER}, {4}}; }

Shader Shader::round(const sg_context* ctx, int bits) {
  Shader made(ctx, "round", {SG_BINDING_BUFFER}, {4}, std::to_string(bits));
  made.shader.features = bits == 64 ? SG_FEATURE_FLOAT64 | SG_FEATURE_FLOAT32_SPECIALS : 0;
  return made;
}

Shader Shader::dot(const sg_context* ctx) {
  Shader made(ctx, "dot", {SG_BINDING_BUFFER}, {4});
  made.shader.features = SG_FEATURE_INTEGER_DOT_PRODUCT;
  return made;
}

Shader Shader::mirror(const sg_context* ctx, const ImageType& type, int channels, int dimensions) {
  std::string suffix = type.dtype.code == kDLInt ? "i" : "ui";
  if (type.dtype.code == kDLFloat && (type.dtype.bits == 32 || channels == 4)) suffix = "f";
  const std::string rank = std::to_string(dimensions);
  Shader made(ctx, "mirror", {SG_BINDING_READ_IMAGE, SG_BINDING_WRITE_IMAGE, SG_BINDING_BUFFER},
              {4, 4, 4}, std::string(channels == 4 ? "_rgba" : "_r") + type.name + "_" + rank,
              "#define IMAGE " + rank + "\n#define READ read_image" + suffix +
                  "\n#define WRITE write_image" + suffix + "\n#define SWIZZLE " +
                  (channels == 4 ? "wzyx\n" : "xyzw\n"));
  made.shader.features = SG_FEATURE_IMAGES | (dimensions == 3 ? SG_FEATURE_IMAGE_3D_WRITES : 0);
  return made;
}

void Shader::set_code(std::string code) {
  code_ = std::move(code);
  shader.code_id[0] = std::hash<std::string>()(code_);
  shader.code_id[1] = shader.code_bytes = code_.size();
}

const sg_shader* Shader::linked() {
  shader.code = code_.data();
  shader.bindings = bindings_.data();
  shader.scalar_sizes = scalar_sizes_.data();
  return &shader;
}

sg_status Shader::prepare(sg_context* ctx, int64_t loop_iterations) {
  return ctx->services->prepare(ctx, linked(), loop_iterations);
}

bool Shader::fits(const sg::Context& ctx, int64_t loop_iterations) {
  int32_t answer = -1;
  ctx.check(ctx.get()->services->try_prepare(ctx, linked(), loop_iterations, &answer));
  EXPECT_TRUE(answer == 0 || answer == 1) << answer;
  return answer == 1;
}

sg_status Shader::run(sg_context* ctx, std::initializer_list<void*> handles, const Words& scalars,
                      const Grid& groups) {
  if (const sg_status status = prepare(ctx); status != SG_OK) return status;
  std::array<uint32_t, 64> block{};
  for (size_t i = 0; i < scalars.size(); ++i) block.at(scalar_offsets_.at(i) / 4) = scalars[i];
  return ctx->services->launch(ctx, &shader, handles.begin(), block.data(), groups.data());
}

}  // namespace stridegen::runtime_test
