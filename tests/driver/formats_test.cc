// Objects for other platforms, linked by LLD and inspected. tests/platforms runs them.
#include <fmt/core.h>

#include "tests/driver/shell.h"

namespace stridegen {
namespace {

class Formats : public Shell {
 protected:
  void SetUp() override {
    Shell::SetUp();
    // It needs scratch memory and the math library, and has a level with dot products.
    write("all.te", R"(kernel all(A: i8[n, 64], X: f64[n], out Y: f64[n], out Dots: i32[n]) {
                         let S[i < n] scan(i, f64) = sin(X[i]) + select(i > 0, S[i - 1], 0)
                         Y[i] = S[n - 1 - i]
                         Dots[i] = sum[p < 64](i32(A[i, p]) * i32(A[0, p])) })");
  }

  // Compiles all.te, and prints what the object imports on one line, but for memset and its kin.
  static std::string compile(const std::string& triple) {
    return "stridegen compile all.te --triple " + triple + R"(
      echo imports: $(llvm-nm-19 -uj all.o* | grep -vE '^_?(mem(set|cpy|move)|bzero)$').
    )";
  }
};

TEST_F(Formats, CoffExportsItsKernels) {
  const std::string link = R"(
    lld-link-19 /dll /noentry /force:unresolved /out:all.dll all.o* $MINGW 2>/dev/null
    llvm-readobj-19 --coff-exports all.dll; rm all.o*)";
  const Texts exports = {"Name: all\n", "Name: all_signature\n"};
  EXPECT_TRUE(succeeds(compile("x86_64-w64-mingw32") + "test -e all.o",
                       {"imports: __mingw_snprintf _aligned_free _aligned_malloc cos sin."}));
  EXPECT_TRUE(succeeds("MINGW=-lldmingw" + link, exports));
  EXPECT_TRUE(succeeds(compile("x86_64-pc-windows-msvc") + "test -e all.obj",
                       {"imports: _aligned_free _aligned_malloc _fltused cos sin snprintf."}));
  EXPECT_TRUE(succeeds(link, exports));
}

TEST_F(Formats, MachOLinksAgainstLibSystemAlone) {
  write("libSystem.tbd", R"(--- !tapi-tbd
tbd-version: 4
targets: [arm64-macos, x86_64-macos, arm64-ios, arm64-ios-simulator]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [arm64-macos, x86_64-macos, arm64-ios, arm64-ios-simulator]
    symbols: [_posix_memalign, _free, _snprintf, _sysctlbyname, _sin, _memcpy, _memset, _bzero,
              dyld_stub_binder]
...
)");
  const struct {
    const char* triple;
    const char* platform;  // as the linker is told
    const char* version;
  } cases[] = {{"arm64-apple-macos", "arm64 -platform_version macos", "11.0"},
               {"aarch64-apple-darwin22", "arm64 -platform_version macos", "13.0"},
               {"x86_64-apple-macosx10.15", "x86_64 -platform_version macos", "10.15"},
               {"arm64-apple-ios", "arm64 -platform_version ios", "14.0"},
               {"arm64-apple-ios17-simulator", "arm64 -platform_version ios-simulator", "17.0"}};
  for (const auto& [triple, platform, version] : cases) {
    EXPECT_TRUE(
        succeeds(compile(triple) +
                     fmt::format("ld64.lld-19 -fatal_warnings -arch {0} {1} {1} -dylib all.o -L. "
                                 "-lSystem -o all.dylib\n"
                                 "llvm-nm-19 -gjU all.dylib; llvm-otool-19 -l all.o all.dylib",
                                 platform, version),
                 {"\n_all\n_all_signature\n", fmt::format("minos {}\n", version), "__unwind_info"}))
        << triple;
  }
}

// The IR is compiled again for Linux, where a mock answers in place of the system.
TEST_F(Formats, OnApplesSystemsAnObjectAsksSysctlForFeatures) {
  write("main.c", R"(
    #include <stdio.h>
    #include <string.h>
    #include "all.h"
    static const char* features;
    int sysctlbyname(const char* name, int* answer, size_t* size, void* given, size_t given_size) {
      if (strncmp(name, "hw.optional.arm.FEAT_", 21) || !strstr(features, name + 21)) return -1;
      *answer = *size == sizeof *answer;
      return 0;
    }
    int main(int count, char** words) {
      static sg_context ctx;
      features = words[1];
      signed char a[64];
      double x = 0, y;
      int dot;
      int64_t shape[] = {1, 64};
      DLTensor A = {a, {kDLCPU, 0}, 2, {kDLInt, 8, 1}, shape}, X = {&x, A.device, 1, {kDLFloat, 64, 1}, shape},
               Y = {&y, A.device, 1, X.dtype, shape}, D = {&dot, A.device, 1, {kDLInt, 32, 1}, shape};
      memset(a, -3, sizeof a);
      if (all(&ctx, &A, &X, &Y, &D) == SG_OK) printf("dot=%d.", dot);
      puts(ctx.error);
    })");
  const std::string build = R"(
    sed -i '/^target /d' all.ll
    llc-19 -mtriple=aarch64-linux-gnu -filetype=obj all.ll
    aarch64-linux-gnu-gcc -static -I. main.c all.o -lm)";
  const std::string emit = "stridegen compile all.te --triple arm64-apple-ios --emit header,llvm";
  ASSERT_TRUE(succeeds(emit + build));
  EXPECT_TRUE(succeeds("qemu-aarch64 -cpu cortex-a53 a.out none", {"dot=576."}));
  EXPECT_TRUE(succeeds("qemu-aarch64 -cpu neoverse-n1 a.out DotProd", {"dot=576."}));
  EXPECT_TRUE(succeeds("! qemu-aarch64 -cpu cortex-a53 a.out DotProd"));
  ASSERT_TRUE(succeeds(emit + " --cpu generic+i8mm" + build));
  EXPECT_TRUE(succeeds("qemu-aarch64 a.out DotProd", {"lacks a feature"}));
  EXPECT_TRUE(succeeds("qemu-aarch64 a.out I8MM", {"dot=576."}));
}

TEST_F(Formats, AndroidsElfNeedsNothingOfALaterApiLevel) {
  EXPECT_TRUE(succeeds(
      compile("aarch64-linux-android21") + "! llvm-objdump-19 -d all.o | grep '[ ,][xw]18'",
      {"imports: free getauxval posix_memalign sin snprintf."}));
}

TEST_F(Formats, WebAssemblyHasVectorsAndNoCallForAMultiplyAdd) {
  EXPECT_TRUE(succeeds(compile("wasm32-wasi") + R"(
    wasm-ld-19 --no-entry --import-undefined --export=all all.o -o all.wasm
    llvm-objdump-19 -d all.wasm | grep -oE '[fi][0-9x]+[.][a-z0-9_]+' | sort -u)",
                       {"imports: __stack_low __stack_pointer aligned_alloc free sin snprintf.",
                        "i32x4.dot_i16x8_s", "f64.mul"}));
}

TEST_F(Formats, WebAssemblyTakesPixelsApartInVectors) {
  write("red.te",
        "kernel red(X: u8[1024, 3], out Y: f32[1024]) { Y[i] = f32(X[i, 0]) + f32(X[i, 1]) }");
  EXPECT_TRUE(succeeds("stridegen compile red.te --triple wasm32-wasi --emit asm; cat red.s",
                       {"i8x16.swizzle", "i16x8.extend_high_i8x16_u", "f32x4.convert_i32x4_s"}));
}

TEST_F(Formats, EachReplacesItsEarlierOutputsAndHasLineTables) {
  for (const char* triple : {"x86_64-w64-mingw32", "x86_64-pc-windows-msvc", "arm64-apple-macos",
                             "x86_64-apple-macos", "wasm32-wasip1", "x86_64-linux-gnu"}) {
    const std::string command =
        fmt::format("stridegen compile scale.te -g --emit obj,asm,llvm --triple {}\n", triple);
    EXPECT_TRUE(succeeds(command + command + "grep -q scale.te scale.o*; rm scale.o*")) << triple;
  }
}

TEST_F(Formats, AnotherTripleGetsTheList) {
  for (const char* triple :
       {"riscv64-linux-gnu", "aarch64-pc-windows-msvc", "i686-w64-mingw32", "x86_64-pc-cygwin",
        "wasm32-unknown-emscripten", "wasm64-wasi", "arm64-apple-tvos", "arm64e-apple-macos",
        "arm64-apple-ios14-macabi", "arm64-apple-osx", "x86_64-win64", "arm64-v8a", "arm64",
        "aarch64-linux-andriod", "aarch64-apple-ios-sim", "windows"}) {
    EXPECT_TRUE(fails(2, std::string("stridegen check scale.te --triple ") + triple,
                      {triple, "x86_64-w64-mingw32", "x86_64-pc-windows-msvc", "arm64-apple-ios",
                       "aarch64-linux-android", "wasm32-wasi"}));
  }
  for (const char* triple :
       {"x86_64-unknown-freebsd14", "x86_64-redhat-linux", "aarch64-none-elf",
        "x86_64-alpine-linux-musl", "aarch64-unknown-nto-qnx7.1.0", "x86_64-windows"})
    EXPECT_TRUE(succeeds(std::string("stridegen check scale.te --triple ") + triple));
}

TEST_F(Formats, WhatAPlatformLacksIsNamed) {
  const std::string compile = "stridegen compile scale.te --triple ";
  EXPECT_TRUE(fails(2, compile + "wasm32-wasi --target vulkan", {"use --target cpu"}));
  EXPECT_TRUE(fails(2, compile + "wasm32-wasi --cpu native", {"has one level"}));
  EXPECT_TRUE(fails(2, compile + "arm64-apple-macos --tvm-ffi", {"Linux"}));
  EXPECT_TRUE(fails(1, compile + "x86_64-linux-android --emit shared",
                    {"set CC to a C compiler for x86_64-linux-android"}));
  EXPECT_TRUE(
      fails(1, "stridegen run scale.te gain=2 n=9 --triple x86_64-w64-mingw32", {"cannot run"}));
}

}  // namespace
}  // namespace stridegen
