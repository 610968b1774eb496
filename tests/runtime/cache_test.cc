// Exporting a context's built shaders, and importing them into another.
#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;

void expect_fold_works(const sg::Context& ctx) {
  const Array y = upload(ctx, {1, 2});
  ctx.check(Shader::fold(ctx).run(ctx, {handle(y), handle(y)}, {2, 10}, {1, 1, 1}));
  EXPECT_EQ(download(y), (Words{11, 22}));
}

void expect_empty_images_bind(const sg::Context& ctx) {
  const Array ran = upload(ctx, {0});
  ctx.check(Shader::mirror(ctx, kImageTypes[0], 4, 3)
                .run(ctx, {nullptr, nullptr, handle(ran)}, {0, 0, 0}, {1, 1, 1}));
  EXPECT_EQ(download(ran), Words{1});
}

std::string number(uint64_t value) {
  std::string bytes;
  for (int i = 0; i < 8; ++i, value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

// With its CRC-64/XZ, bit by bit.
std::string sealed(const std::string& body) {
  uint64_t crc = UINT64_MAX;
  for (const char byte : body) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ (crc & 1U) * 0xC96C5795D7870F42;
  }
  return body + number(~crc);
}

class ShaderCaches : public OnDevice {
 protected:
  // Vulkan builds a pipeline either way, and only faster from a cache.
  [[nodiscard]] static int64_t builds_from_a_cache() { return GetParam() == "opencl" ? 0 : 1; }
};

INSTANTIATE_TEST_SUITE_P(On, ShaderCaches, testing::Values("opencl", "vulkan"), OnDevice::name);

TEST_P(ShaderCaches, ServeANewContext) {
  expect_fold_works(ctx);
  const sg::Context next(GetParam());
  EXPECT_EQ(next.import_shader_cache(ctx.export_shader_cache()), SG_CACHE_ACCEPTED);
  expect_fold_works(next);
  EXPECT_EQ(next.count(SG_COUNT_BUILDS), builds_from_a_cache());
}

TEST_P(ShaderCaches, AddToWhatIsBuiltAndKeepWhatIsNotUsed) {
  expect_fold_works(ctx);
  const sg::Context middle(GetParam());
  expect_empty_images_bind(middle);
  const std::string unaligned = "." + ctx.export_shader_cache();
  middle.check(sg_shader_cache_import(middle, &unaligned[1], unaligned.size() - 1, nullptr));

  const sg::Context last(GetParam());
  EXPECT_EQ(last.import_shader_cache(middle.export_shader_cache()), SG_CACHE_ACCEPTED);
  expect_fold_works(last);
  last.check(Shader::mirror(last, kImageTypes[0], 4, 3).prepare(last));
  EXPECT_EQ(last.count(SG_COUNT_BUILDS), 2 * builds_from_a_cache());
  expect_empty_images_bind(last);
}

TEST_P(ShaderCaches, ThatAreCutShortOrChangedAreIgnored) {
  expect_fold_works(ctx);
  const std::string whole = ctx.export_shader_cache();
  const sg::Context next(GetParam());
  // Every byte near either end, and a sample of the rest.
  for (size_t at = 0; at < whole.size();
       at += at < 100 || at + 40 > whole.size() ? 1 : 1 + (whole.size() - at) / 8) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ 1 << at % 8);
    ASSERT_EQ(next.import_shader_cache(changed), SG_CACHE_DAMAGED) << at;
    ASSERT_EQ(next.import_shader_cache(whole.substr(0, at)), SG_CACHE_DAMAGED) << at;
  }
  EXPECT_EQ(next.import_shader_cache(whole + '\0'), SG_CACHE_DAMAGED);
  EXPECT_STREQ(sg_context_error(next), "");
  expect_fold_works(next);
  EXPECT_EQ(next.count(SG_COUNT_BUILDS), 1);
}

TEST_P(ShaderCaches, OfAnotherDeviceAreIgnored) {
  const sg::Context cpu("cpu");
  EXPECT_EQ(ctx.import_shader_cache(cpu.export_shader_cache()), SG_CACHE_FOREIGN);
  EXPECT_EQ(cpu.import_shader_cache(ctx.export_shader_cache()), SG_CACHE_FOREIGN);
}

TEST(ShaderCache, OfOneApiIsForeignToTheOther) {
  const sg::Context opencl("opencl");
  const sg::Context vulkan("vulkan");
  EXPECT_EQ(vulkan.import_shader_cache(opencl.export_shader_cache()), SG_CACHE_FOREIGN);
  EXPECT_EQ(opencl.import_shader_cache(vulkan.export_shader_cache()), SG_CACHE_FOREIGN);
}

TEST(ShaderCache, TheFormatStaysAndAnotherVersionIsForeign) {
  ASSERT_EQ(sealed("123456789").substr(9), number(0x995DC9BBDF1939FA));
  const sg::Context cpu("cpu");
  const std::string identity = number(3) + "cpu";
  const std::string empty = sealed("SGSHADER" + number(1) + identity + number(0));
  EXPECT_EQ(cpu.export_shader_cache(), empty);
  EXPECT_EQ(cpu.import_shader_cache(empty), SG_CACHE_ACCEPTED);
  EXPECT_EQ(cpu.import_shader_cache(sealed("SGSHADER" + number(2) + "anything")), SG_CACHE_FOREIGN);
  EXPECT_EQ(cpu.import_shader_cache(sealed("SGSHADER" + number(1) + identity + number(UINT64_MAX))),
            SG_CACHE_DAMAGED);
}

TEST(ShaderCache, NullArgumentsAreRefused) {
  const sg::Context cpu("cpu");
  size_t size = 1;
  EXPECT_TRUE(refused(cpu, sg_shader_cache_export(cpu, nullptr, &size), SG_ERR_NULL));
  EXPECT_EQ(size, 0U);
  EXPECT_TRUE(refused(cpu, sg_shader_cache_import(cpu, nullptr, 1, nullptr), SG_ERR_NULL));
  sg_cache_outcome outcome = SG_CACHE_ACCEPTED;
  EXPECT_EQ(sg_shader_cache_import(cpu, nullptr, 0, &outcome), SG_OK);
  EXPECT_EQ(outcome, SG_CACHE_DAMAGED);
}

}  // namespace
}  // namespace stridegen::runtime_test
