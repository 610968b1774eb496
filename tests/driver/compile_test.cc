// Options, output files, and what a failed run leaves behind.
#include "tests/driver/shell.h"

namespace stridegen {
namespace {

using Usage = Shell;
using Compile = Shell;
using Outputs = Shell;

constexpr const char* caller = R"(
#include <stdio.h>
#include "scale.h"
int main(void) {
  static sg_context ctx;
  float x[5] = {1, 2, 3, 4, 5}, y[5] = {0};
  int64_t five = 5, four = 4;
  DLTensor X = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &five, NULL, 0}, Y = X;
  Y.data = y;
  if (scale(NULL, 3.0f, &X, &Y) != SG_OK) return 1;
  printf("last=%g.\n", y[4]);
  Y.shape = &four;
  if (scale(&ctx, 3.0f, &X, &Y) != SG_ERR_SHAPE) return 2;
  puts(ctx.error);
  return 0;
}
)";

TEST_F(Usage, VersionAndHelpGoToStandardOutput) {
  EXPECT_EQ(shell("stridegen --version").out, "stridegen " STRIDEGEN_VERSION "\n");
  EXPECT_TRUE(succeeds("stridegen --help", {"compile", "devices", "Examples:"}));
  EXPECT_TRUE(succeeds("stridegen compile --help", {"--emit", "--relax-offsets", "Examples:"}));
  EXPECT_TRUE(succeeds("stridegen run -h", {"--verify"}));
}

TEST_F(Usage, FullStandardOutputIsAFailure) {
  EXPECT_TRUE(fails(1, "stridegen --version >/dev/full", {"standard output"}));
}

TEST_F(Usage, MistakesGetStatus2AndNameTheWord) {
  const std::pair<std::string, Texts> mistakes[] = {
      {"", {"expected a command"}},
      {"compiel scale.te", {"compiel", "did you mean compile?"}},
      {"scale.te", {"scale.te", "compile"}},
      {"compile", {"FILE"}},
      {"compile scale.te other.te", {"one file", "other.te"}},
      {"compile scale.te --taget cpu", {"--taget", "did you mean --target?"}},
      {"compile scale.te --target metal", {"metal", "cpu, opencl, vulkan"}},
      {"compile scale.te --target", {"--target"}},
      {"compile scale.te --emit obj,headers", {"headers", "did you mean header?"}},
      {"compile scale.te --emit spirv", {"vulkan"}},
      {"compile scale.te --cpu z80", {"z80"}},
      {"compile scale.te --triple abacus-none", {"abacus"}},
      {"compile scale.te --prefix 'a b'", {"a b"}},
      {"compile scale.te -D BIAS", {"NAME=VALUE"}},
      {"compile scale.te -D BIASS=1", {"BIASS"}},
      {"compile scale.te --tir-after lunch", {"lunch"}},
      {"compile scale.te --link impl.c", {"--emit shared"}},
      {"check scale.te -o out", {"check has no option -o"}},
  };
  for (const auto& [words, texts] : mistakes) EXPECT_TRUE(fails(2, "stridegen " + words, texts));
  EXPECT_EQ(shell("ls -A").out, "scale.te\n");
}

TEST_F(Usage, UnreadableSourceIsAnErrorInTheInput) {
  EXPECT_TRUE(fails(1, "stridegen compile gone.te", {"gone.te", "No such file"}));
  EXPECT_TRUE(fails(1, "mkdir d.te; stridegen check d.te", {"d.te", "directory"}));
}

TEST_F(Usage, EndlessSourceIsNotReadToItsEnd) {
  EXPECT_TRUE(fails(1, "stridegen check <(yes '# more')", {"error:", "4 MiB"}));
}

TEST_F(Usage, CheckWritesAndPrintsNothing) {
  const Outcome outcome = shell("stridegen check scale.te --verify-passes; ls -A");
  EXPECT_EQ(outcome.out + outcome.err, "scale.te\n");
}

TEST_F(Usage, ListDefinesNeedsNoValidDefaults) {
  write("k.te",
        "type T = f32  const N = 24  const W: f32[1] = [1]  def f(x) = x\n"
        "kernel k(X: T[n] align(N), out Y: T[]) { Y[] = 0 }");
  EXPECT_EQ(shell("stridegen check k.te --list-defines").out, "T\nN\n");
  EXPECT_TRUE(fails(1, "stridegen check k.te", {"24"}));
  EXPECT_TRUE(succeeds("stridegen check -DN=32 k.te"));
}

TEST_F(Usage, ExplainNamesTheKernelAndItsParameters) {
  EXPECT_TRUE(succeeds("stridegen explain scale.te -D T=f64", {"scale", "X", "f64"}));
}

TEST_F(Compile, FolderIsAWholeBuildInCAndCpp) {
  write("main.c", caller);
  ASSERT_TRUE(succeeds("stridegen compile scale.te -o 'new/out dir' -D BIAS=100"));
  for (const std::string compiler : {"cc -std=c99 -pedantic", "c++ -std=c++11 -x c++"}) {
    EXPECT_TRUE(succeeds(compiler + " -Wall -Wextra -Werror -I 'new/out dir' main.c" +
                             " -x none 'new/out dir/scale.o' -lm && ./a.out",
                         {"last=115.", "scale: Y"}));
  }
}

TEST_F(Compile, RunsOfOneStemLinkTogetherUnderPrefixes) {
  write("main.c", std::string(caller) + "#include \"wide/scale.h\"\n#include \"gpu/scale.h\"\n" +
                      "const sg_signature* (*kept[])(void) = {wide_scale_signature,"
                      " gpu_scale_signature};");
  EXPECT_TRUE(succeeds(R"(
    stridegen compile scale.te
    stridegen compile scale.te -o wide --prefix wide_ -D T=f64
    stridegen compile scale.te -o gpu --prefix gpu_ --target vulkan
    cc -I. main.c scale.o wide/scale.o gpu/scale.o -lm && ./a.out)",
                       {"last=15."}));
}

TEST_F(Compile, ObjectNeedsOnlyLibcAndLibm) {
  write("half.te", R"(kernel mix(D: f64[n], B: bf16[n], out H: f16[n], out C: bf16[n]) {
    H[i] = f16(D[i]) / f16(B[i])  C[i] = bf16(D[i] * D[i]) - tanh(B[i]) })");
  for (const std::string target : {"cpu", "opencl", "vulkan"}) {
    EXPECT_TRUE(succeeds("stridegen compile half.te --target " + target +
                         "\ncc -shared -nostdlib -Wl,--no-undefined half.o -lc -lm"));
  }
}

// Whether LLVM spills is up to its register allocator, so this checks what makes a spill aligned:
// each function that has vectors asks for a stack that is aligned to their size.
TEST_F(Compile, StackIsAlignedForSpillsOfWideVectors) {
  for (const auto& [level, bytes] : {std::pair("x86-64-v3", "32"), std::pair("x86-64-v4", "64")}) {
    const Outcome outcome = shell(std::string("level=") + level + R"(
      stridegen compile scale.te --triple x86_64-linux-gnu --cpu $level --emit llvm
      groups=$(awk '/^define/ { group = $(NF - 1) } /^ .* x float>/ { print group }' scale.ll)
      for group in $groups; do
        grep "^attributes $group " scale.ll | grep -o 'alignstack=[0-9]*' || echo unaligned
      done | sort -u)");
    EXPECT_EQ(outcome.out, std::string("alignstack=") + bytes + "\n") << outcome.err;
  }
}

TEST_F(Compile, DefaultObjectRunsOnOldProcessorsToo) {
  write("main.c", caller);
  EXPECT_TRUE(succeeds(R"(
    stridegen compile scale.te --triple x86_64-linux-gnu --emit obj,header,asm
    grep -q ymm scale.s; grep -q zmm scale.s
    x86_64-linux-gnu-gcc -I. main.c scale.o -lm
    for cpu in qemu64 Haswell; do qemu-x86_64 -cpu $cpu a.out | grep -c last=15; done)",
                       {"1\n1\n"}));
}

// The kernel tests meet only the variant for the vendor of the processor that runs them.
TEST_F(Compile, EachVendorsProcessorTakesItsOwnTranspose) {
  write("flip.te", "kernel flip(X: f32[m, n] strided, out Y: f32[n, m]) { Y[j, i] = X[i, j] }");
  write("main.c", R"(
    #include "flip.h"
    enum { m = 41, n = 75 };
    static float x[m][n], y[n][m];
    int main(void) {
      for (int i = 0; i < m * n; ++i) x[i / n][i % n] = i + 1;
      DLTensor from = {x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){m, n}};
      DLTensor to = {y, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){n, m}};
      int is_wrong = flip(0, &from, &to) != 0;
      for (int i = 0; i < m * n; ++i) is_wrong |= y[i % n][i / n] != i + 1;
      return is_wrong;
    })");
  EXPECT_TRUE(succeeds(R"(
    stridegen compile flip.te --triple x86_64-linux-gnu
    x86_64-linux-gnu-gcc -static -I. main.c flip.o -lm
    for cpu in Haswell EPYC; do
      qemu-x86_64 -cpu $cpu -d in_asm -D $cpu.log a.out
      echo $cpu $(grep -o 'transposed_[a-z]*' $cpu.log | sort -u)
    done)",
                       {"Haswell transposed_short\nEPYC transposed_strips\n"}));
}

TEST_F(Compile, TripleGivesAnObjectForAnotherMachine) {
  write("main.c", caller);
  EXPECT_TRUE(succeeds(R"(
    stridegen compile scale.te --triple aarch64-linux-gnu
    aarch64-linux-gnu-gcc -static -I. main.c scale.o -lm && qemu-aarch64 a.out)",
                       {"last=15."}));
}

TEST_F(Compile, EachKindPassesItsOwnTool) {
  EXPECT_TRUE(succeeds(R"(
    stridegen compile scale.te --emit llvm,json --emit asm,tir
    opt-19 -passes=verify -disable-output scale.ll
    clang-19 -c scale.s -o assembled.o
    /usr/bin/python3 -m json.tool scale.json | grep -q gain
    grep -q scale scale.tir
    stridegen compile scale.te --target opencl --emit opencl
    clang-19 -x cl -cl-std=CL1.2 -fsyntax-only -Werror scale.cl
    stridegen compile scale.te --target vulkan --emit glsl,spirv,spvasm
    for f in scale.*.spv; do spirv-val --target-env vulkan1.1 "$f"; done
    for f in scale.*.spvasm; do spirv-as --target-env vulkan1.1 "$f"; done
    for f in scale.*.comp; do glslangValidator --target-env vulkan1.1 "$f"; done
    test ! -e scale.o -a ! -e scale.h)"));
}

TEST_F(Compile, BytesDependOnNeitherFolderNorLineEnds) {
  EXPECT_TRUE(succeeds(R"(
    mkdir windows; { printf '\357\273\277'; sed 's/^  /\t/; s/$/\r/' scale.te; } >windows/scale.te
    for target in 'cpu --emit tir,llvm,asm' 'opencl --emit opencl' 'vulkan --emit glsl,spirv'; do
      stridegen compile scale.te -o one --emit obj,header,json --target $target
      stridegen compile "$PWD/windows/scale.te" -o two --emit obj,header,json --target $target
      diff -r one two
    done)"));
}

TEST_F(Compile, NamesAndCommentsStayText) {
  const std::string name = R"(a"b\ <c> & 'd' ${e} ??=)";
  write(name + ".te",
        "# */ \"\\ </text> \\\nkernel k(NAN: f32[half], out get_global_id: f32[half]) { "
        "get_global_id[class] = NAN[class] }");
  EXPECT_TRUE(succeeds(R"(
    for target in cpu opencl vulkan; do
      stridegen compile a*.te -o out --target $target --emit obj,header,json
      cc -std=c99 -Wall -Werror -fsyntax-only -I out -x c out/a*.h
      /usr/bin/python3 -m json.tool out/a*.json
      stridegen run a*.te half=3 --verify --target $target
    done
    stridegen explain a*.te --svg k.svg
    /usr/bin/python3 -c 'import xml.dom.minidom as x; x.parse("k.svg")')"));
}

TEST_F(Compile, TvmFfiEntryIsExportedOnRequest) {
  EXPECT_TRUE(
      succeeds("stridegen compile scale.te --tvm-ffi --prefix my_ --emit shared; nm -D scale.so",
               {"T __tvm_ffi_my_scale"}));
  EXPECT_TRUE(succeeds("stridegen compile scale.te --emit shared; ! nm -D scale.so | grep tvm"));
  EXPECT_TRUE(fails(2, "stridegen compile scale.te --tvm-ffi --target vulkan", {"--target cpu"}));
}

TEST_F(Compile, RelaxedFloatsAskNoVulkanDeviceToKeepNan) {
  const std::string compile = "stridegen compile scale.te --target vulkan --emit json,spvasm";
  EXPECT_TRUE(succeeds(compile + "; cat scale.json scale.*.spvasm",
                       {"float32_specials", "SignedZeroInfNanPreserve"}));
  EXPECT_TRUE(succeeds(compile +
                       " --relaxed-floats; ! grep 'specials\\|InfNan' scale.json scale.*.spvasm"));
  EXPECT_TRUE(
      succeeds("stridegen run scale.te gain=2 n=9 --target vulkan --relaxed-floats --verify"));
  EXPECT_TRUE(fails(2, "stridegen compile scale.te --relaxed-floats", {"--target vulkan"}));
}

TEST_F(Compile, JsonHasTheBytesOfALargeTable) {
  std::string numbers = "258";
  for (int i = 1; i < 65; ++i) numbers += ", 3";
  write("table.te", "const T: u16[65] = [" + numbers +
                        "]\nkernel f(X: u8[n], out Y: u16[n]) { Y[i] = T[X[i] % 65] }");
  EXPECT_TRUE(succeeds(
      "stridegen compile table.te --target vulkan --emit json; cat table.json",
      {R"("constants": "T")", R"("hex": "0201000003000000)", R"("or_clear": "shaders_fit")"}));
}

TEST_F(Compile, TirAfterShowsAnEarlierPass) {
  EXPECT_TRUE(succeeds(R"(
    stridegen compile scale.te -o last --emit tir
    stridegen compile scale.te -o early --tir-after flatten_buffers
    if cmp -s last/scale.tir early/scale.tir; then exit 1; fi
    ls early)",
                       {"scale.tir"}));
}

TEST_F(Compile, SharedLibraryIsLinkedWithoutAShell) {
  write("main.c", caller);
  EXPECT_TRUE(succeeds(R"(
    out='a b;`touch expanded`'
    stridegen compile scale.te -o "$out" --emit shared,header
    test ! -e "$out/scale.o" -a ! -e expanded
    ls -A "$TMPDIR" | diff - /dev/null
    cc -I "$out" main.c "$out/scale.so" -o main
    ./main)",
                       {"last=15."}));
}

TEST_F(Compile, CcMayBeSeveralWordsOrAPathWithSpaces) {
  write("my tools/cc", "#!/bin/sh\necho \"called with $*\"; exec cc \"$@\"\n");
  EXPECT_TRUE(
      succeeds("chmod +x 'my tools/cc'\n"
               "CC='my tools/cc' stridegen compile scale.te --emit shared",
               {"called with", "-Bsymbolic"}));
  EXPECT_TRUE(succeeds("CC='env cc -s' stridegen compile scale.te --emit shared"));
  EXPECT_TRUE(
      fails(1, "CC=no-such-cc stridegen compile scale.te --emit shared", {"no-such-cc", "set CC"}));
}

TEST_F(Outputs, EveryKindOfFailureLeavesEarlierOnesWhole) {
  write("killer", "#!/bin/sh\nkill -KILL $PPID\n");
  ASSERT_TRUE(succeeds("chmod +x killer; stridegen compile scale.te -o out; cp -r out before"));
  const std::string again = "stridegen compile scale.te -o out -D T=f64 --emit obj,header";
  EXPECT_TRUE(fails(1, again + " -D BIAS=nobody", {"nobody"}));
  EXPECT_TRUE(fails(1, "CC=false " + again + ",shared", {"false could not link"}));
  EXPECT_EQ(shell("CC=./killer " + again + ",shared || exit $?").status, 128 + 9);
  // Room for the object and the headers, but not for the IR: a disk that fills up halfway.
  EXPECT_TRUE(fails(1,
                    R"(
    stridegen compile scale.te -o sizes -D T=f64 --emit llvm
    ulimit -f $(( $(stat -c %s sizes/scale.ll) / 1024 - 1 )); )" +
                        again + ",llvm",
                    {"cannot write out/", "File too large"}));
  EXPECT_TRUE(fails(1, "mkdir out/scale.s; trap 'rmdir out/scale.s' EXIT; " + again + ",asm",
                    {"out/scale.s", "not a regular file"}));
  EXPECT_TRUE(succeeds("diff -r before out"));
}

TEST_F(Outputs, FolderThatCannotBeMadeIsNamed) {
  EXPECT_TRUE(fails(1, "stridegen compile scale.te -o scale.te/out", {"scale.te/out"}));
}

TEST_F(Outputs, SourceIsNeverReplaced) {
  EXPECT_TRUE(fails(2, "cp scale.te k.h; stridegen compile k.h", {"would replace the source"}));
  EXPECT_EQ(read("k.h"), read("scale.te"));
}

TEST_F(Outputs, SymbolicLinkStaysOne) {
  EXPECT_TRUE(succeeds(R"(
    touch real.o; ln -s real.o scale.o
    stridegen compile scale.te --emit obj
    test -L scale.o -a -s real.o)"));
}

TEST_F(Outputs, ConcurrentRunsLeaveOneRunsFiles) {
  EXPECT_TRUE(succeeds(R"(
    for n in 1 2 3 4 5 6; do
      stridegen compile scale.te -o shared --cpu native --prefix p${n}_ & jobs="$jobs $!"
    done
    for job in $jobs; do wait $job; done
    winner=$(grep -o -m1 'p[1-6]_' shared/scale.h | head -1)
    stridegen compile scale.te -o alone --cpu native --prefix $winner
    diff -r shared alone)"));
}

}  // namespace
}  // namespace stridegen
