// Objects on processors below the lowest level of `--cpu`, under qemu.
#include "tests/driver/shell.h"

namespace stridegen {
namespace {

// Calls each entry point twice, since the first call is the one that asks the processor.
constexpr const char* caller = R"(
#include <stdio.h>
#include "scale.h"
#ifdef TVM_FFI
int __tvm_ffi_scale(void*, const sg_value*, int, sg_value*);
void TVMFFIErrorSetRaisedFromCStr(const char* kind, const char* text) { printf("%s: %s\n", kind, text); }
#endif
int main(void) {
  static sg_context ctx;
  float x[100] = {[99] = 5}, y[100] = {0};
  int64_t n = 100;
  DLTensor X = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &n}, Y = X;
  Y.data = y;
  sg_value args[] = {{SG_VALUE_FLOAT, 0, {.real = 3}}, {SG_VALUE_TENSOR, 0, {.tensor = &X}},
                     {SG_VALUE_TENSOR, 0, {.tensor = &Y}}};
  for (int call = 0; call < 2; ++call) {
    printf("%d ", scale(call ? &ctx : NULL, 3, &X, &Y));
    printf("%d ", scale_signature()->packed(&ctx, args, 3));
  }
  printf("last=%g. %s\n", y[99], ctx.error);
#ifdef TVM_FFI
  sg_value result;
  printf("ffi=%d.\n", __tvm_ffi_scale(NULL, args, 3, &result));
#endif
})";

constexpr const char* runs = "0 0 0 0 last=15.";

std::string refusal(const std::string& level) {
  return "13 13 13 13 last=0. scale: this processor lacks a feature of " + level;
}

class Processors : public Shell {
 protected:
  // A script that compiles for the levels, and calls the object on the processor.
  std::string on_x86(const std::string& levels, const std::string& processor) {
    write("main.c", caller);
    return "stridegen compile scale.te --triple x86_64-linux-gnu --tvm-ffi --cpu " + levels +
           "\nx86_64-linux-gnu-gcc -DTVM_FFI -rdynamic -I. main.c scale.o -lm\nqemu-x86_64 -cpu " +
           processor + " a.out";
  }

  std::string on_aarch64(const std::string& level, const std::string& processor) {
    write("main.c", caller);
    return "stridegen compile scale.te --triple aarch64-linux-gnu --cpu " + level +
           "\naarch64-linux-gnu-gcc -static -I. main.c scale.o -lm\nqemu-aarch64 -cpu " +
           processor + " a.out";
  }
};

TEST_F(Processors, BelowTheLowestLevelEachEntryPointRefuses) {
  EXPECT_TRUE(succeeds(on_x86("x86-64-v3", "Nehalem"),
                       {refusal("x86-64-v3"), "avx2", "ValueError: scale: this proc", "ffi=-1."}));
  EXPECT_TRUE(succeeds(on_x86("x86-64-v4,x86-64-v3", "Nehalem"), {refusal("x86-64-v3")}));
  EXPECT_TRUE(succeeds(on_x86("x86-64-v2", "qemu64"), {refusal("x86-64-v2")}));
  EXPECT_TRUE(succeeds(on_x86("icelake-server", "Haswell"), {refusal("icelake-server")}));
}

TEST_F(Processors, AtTheLowestLevelAKernelRuns) {
  EXPECT_TRUE(succeeds(on_x86("x86-64-v2", "Nehalem"), {runs, "ffi=0."}));
  EXPECT_TRUE(succeeds(on_x86("x86-64-v3,x86-64-v4", "Haswell"), {runs, "ffi=0."}));
}

TEST_F(Processors, RegistersThatTheSystemDoesNotSaveAreMissing) {
  EXPECT_TRUE(succeeds(on_x86("x86-64-v3", "Haswell,-xsave"), {refusal("x86-64-v3")}));
}

// Haswell has more features than Bulldozer, but not its XOP and FMA4.
TEST_F(Processors, AHigherLevelRunsWithoutTheFeaturesOfALowerOne) {
  EXPECT_TRUE(succeeds(on_x86("bdver1,haswell", "Haswell"), {runs}));
}

#if defined(__x86_64__)
TEST_F(Processors, NativeIsALevelLikeAnyOther) {
  EXPECT_TRUE(succeeds(on_x86("native", "qemu64"), {refusal("")}));
  EXPECT_TRUE(succeeds("./a.out", {runs}));
}
#endif

TEST_F(Processors, OnAArch64TheSystemIsAsked) {
  EXPECT_TRUE(succeeds(on_aarch64("neoverse-v1", "cortex-a53"), {refusal("neoverse-v1"), "sve"}));
  EXPECT_TRUE(succeeds(on_aarch64("neoverse-n2", "a64fx"), {refusal("neoverse-n2")}));
  EXPECT_TRUE(succeeds(on_aarch64("neoverse-n1", "neoverse-n1"), {runs}));
  EXPECT_TRUE(succeeds(on_aarch64("neoverse-n2", "max"), {runs}));
}

// Each level has another instruction, so one that is chosen wrongly stops the emulator.
TEST_F(Processors, DefaultObjectsChooseTheirDotProductAtRunTime) {
  write("dots.te", R"(kernel dots(A: i8[8, 64], out Y: i32[8, 8]) {
                        Y[i, j] = sum[p < 64](i32(A[i, p]) * i32(A[j, p])) })");
  write("dots.c", R"(
    #include <stdio.h>
    #include <string.h>
    #include "dots.h"
    int main(void) {
      signed char a[8 * 64];
      int y[8 * 8];
      int64_t a_shape[] = {8, 64}, y_shape[] = {8, 8};
      DLTensor A = {a, {kDLCPU, 0}, 2, {kDLInt, 8, 1}, a_shape}, Y = {y, {kDLCPU, 0}, 2, {kDLInt, 32, 1}, y_shape};
      memset(a, -3, sizeof a);
      int status = dots(NULL, &A, &Y);
      printf("%d %d.\n", status, y[63]);
    })");
  EXPECT_TRUE(succeeds(R"(
    stridegen compile dots.te --triple aarch64-linux-gnu --emit obj,header,asm
    aarch64-linux-gnu-gcc -static -I. dots.c dots.o -lm
    cat dots.s)",
                       {"sadalp", "sdot", "smmla"}));
  for (const char* processor : {"cortex-a53", "neoverse-n1", "max"})
    EXPECT_TRUE(succeeds(std::string("qemu-aarch64 -cpu ") + processor + " a.out", {"0 576."}));
  EXPECT_TRUE(succeeds(R"(
    stridegen compile dots.te --triple x86_64-linux-gnu --emit obj,header,asm
    x86_64-linux-gnu-gcc -I. dots.c dots.o -lm
    qemu-x86_64 -cpu Haswell a.out
    cat dots.s)",
                       {"0 576.", "vpmaddwd", "{vex}\tvpdpbusd", "\n\tvpdpbusd"}));
}

TEST_F(Processors, ALevelThatWouldGiveTheSameCodeSharesIt) {
  write("two.te", R"(kernel two(A: u8[m, k], B: i8[k], X: f32[n], out Dots: i32[m], out Y: f32[n]) {
                       Dots[i] = sum[p < k](i32(A[i, p]) * i32(B[p]))
                       Y[i] = exp(X[i]) })");
  EXPECT_TRUE(succeeds(R"(
    stridegen compile two.te --triple x86_64-linux-gnu --emit asm
    grep -q 'two_Dots_.*x86-64-v4+avx512vnni' two.s
    grep -q 'two_Y.x86-64-v4' two.s
    test $(grep -c 'two_Y.*vnni' two.s) = 0)"));
}

TEST_F(Processors, AnUnknownFeatureIsNamed) {
  EXPECT_TRUE(
      succeeds("! stridegen compile scale.te --triple aarch64-linux-gnu --cpu generic+dotprd 2>&1",
               {"`dotprd` is not a feature", "dotprod"}));
}

TEST_F(Processors, ALevelThatCannotBeCompiledIsRefused) {
  const std::string compile = "! stridegen compile scale.te --triple x86_64-linux-gnu 2>&1 --cpu ";
  EXPECT_TRUE(succeeds(compile + "x86-64-v3+avx512vnni", {"start from x86-64-v4"}));
  EXPECT_TRUE(succeeds(compile + "+avx2", {"must start with a processor's name"}));
}

TEST_F(Processors, TheHostCodeOfADeviceKernelRunsOnAny) {
  EXPECT_TRUE(succeeds(R"(
    stridegen compile scale.te --triple x86_64-linux-gnu --target opencl --cpu x86-64-v4 -o high
    stridegen compile scale.te --triple x86_64-linux-gnu --target opencl --cpu x86-64 -o low
    cmp high/scale.o low/scale.o)"));
}

}  // namespace
}  // namespace stridegen
