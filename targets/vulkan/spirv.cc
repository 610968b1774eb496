// GLSL to SPIR-V, through glslang and SPIRV-Tools.
#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <cstring>
#include <spirv-tools/libspirv.hpp>
#include <spirv-tools/optimizer.hpp>

#include "targets/vulkan/vulkan.h"

namespace stridegen::targets {
namespace {

using Words = std::vector<uint32_t>;

Words translate(const std::string& source) {
  [[maybe_unused]] static const bool is_ready = glslang::InitializeProcess();
  glslang::TShader shader(EShLangCompute);
  const char* text = source.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
  // Whether a workgroup is too large is for the device to say.
  TBuiltInResource limits = *GetDefaultResources();
  limits.maxComputeWorkGroupSizeZ = limits.maxComputeWorkGroupSizeX;
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  glslang::TProgram program;
  const bool is_parsed = shader.parse(&limits, 450, false, rules);
  program.addShader(&shader);
  if (!is_parsed || !program.link(rules)) {
    throw InternalError(std::string("glslang refused a shader: ") + shader.getInfoLog() +
                        program.getInfoLog() + source);
  }
  Words words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return words;
}

// Runs only passes that leave arithmetic alone: the folding passes rewrite a float x * 0 to 0.
Words optimize(const Words& words) {
  std::string log;
  const auto note = [&](spv_message_level_t, const char*, const spv_position_t&,
                        const char* message) { log += message; };
  spvtools::Optimizer optimizer(SPV_ENV_VULKAN_1_1);
  optimizer.SetMessageConsumer(note);
  optimizer.RegisterPass(spvtools::CreateScalarReplacementPass())
      .RegisterPass(spvtools::CreateLocalSingleBlockLoadStoreElimPass())
      .RegisterPass(spvtools::CreateLocalMultiStoreElimPass())
      .RegisterPass(spvtools::CreateAggressiveDCEPass())
      .RegisterPass(spvtools::CreateLocalRedundancyEliminationPass())
      .RegisterPass(spvtools::CreateCompactIdsPass());
  spvtools::OptimizerOptions options;
  options.set_run_validator(false);
  options.set_preserve_bindings(true);
  spvtools::SpirvTools validator(SPV_ENV_VULKAN_1_1);
  validator.SetMessageConsumer(note);
  Words better;
  if (!optimizer.Run(words.data(), words.size(), &better, options) || !validator.Validate(better)) {
    throw InternalError("SPIRV-Tools refused a shader: " + log);
  }
  return better;
}

}  // namespace

std::string compile_glsl(const std::string& source) {
  const Words words = optimize(translate(source));
  std::string bytes(words.size() * sizeof(uint32_t), '\0');
  std::memcpy(bytes.data(), words.data(), bytes.size());
  return bytes;
}

std::string disassemble(const Shader& shader) {
  Words words(shader.code.size() / sizeof(uint32_t));
  std::memcpy(words.data(), shader.code.data(), shader.code.size());
  std::string text;
  const bool done =
      spvtools::SpirvTools(SPV_ENV_VULKAN_1_1)
          .Disassemble(words, &text,
                       SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_INDENT);
  expect(done, "valid SPIR-V did not disassemble");
  return text;
}

}  // namespace stridegen::targets
