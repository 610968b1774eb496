// `run`, `bench`, `devices` and `explain --svg`. NumPy itself writes and reads the .npy files.
#include <gmock/gmock.h>

#include "tests/driver/shell.h"

namespace stridegen {
namespace {

using testing::HasSubstr;
using Bench = Shell;

class Drawing : public Shell {
 protected:
  // The picture's texts in order, as read by an XML parser, each followed by a bar.
  std::string texts(const std::string& params, const std::string& values) {
    write("k.te", "kernel k(" + params + ", out Y: u8[]) { Y[] = 0 }");
    const Outcome outcome = shell("stridegen explain k.te --svg k.svg " + values + R"(
/usr/bin/python3 -c 'import xml.etree.ElementTree as xml
for text in xml.parse("k.svg").iterfind("{*}text"): print(text.text or "", end="|")')");
    EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("rror")));
    return outcome.out;
  }
};

class Running : public Shell {
 protected:
  void SetUp() override {
    Shell::SetUp();
    write("copy.te",
          "type T = f32\n"
          "kernel copy(X: T[m, n], out Y: T[m, n]) { Y[i, j] = X[i, j] }");
  }

  static std::string run(const std::string& words) { return "stridegen run --cpu native " + words; }

  // A version 1 file with this header and no data.
  void write_npy(const std::string& header) const {
    write("x.npy",
          std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header);
  }
};

TEST_F(Running, DevicesListsNamesThatRunAccepts) {
  EXPECT_TRUE(succeeds("stridegen devices", {"cpu", "opencl:0", "vulkan:0"}));
  for (const std::string device : {"cpu", "opencl:0", "vulkan:0"}) {
    EXPECT_TRUE(succeeds("stridegen run scale.te gain=2 n=37 --verify --device " + device,
                         {"random data for X", "Y agrees"}));
  }
  EXPECT_TRUE(fails(1, "stridegen run scale.te gain=2 n=3 --device vulkan:99", {"99"}));
}

TEST_F(Running, PrintsTheOutputsThatAreNotSaved) {
  write("k.te", R"(kernel count(out A: i32[m, n], out B: i64[], out C: bool[2], out D: u8[0]) {
    A[i, j] = i32(10 * i + j)  B[] = m * n  C[i] = i > 0  D[i] = 0 })");
  EXPECT_EQ(shell(run("k.te m=2 n=3")).out,
            "A: i32[2, 3] =\n[[0, 1, 2],\n [10, 11, 12]]\nB: i64[] = 6\n"
            "C: bool[2] = [false, true]\nD: u8[0] = []\n");
  EXPECT_TRUE(succeeds(run("k.te m=1 n=1000"), {"[[0, 1, 2, ..., 997, 998, 999]]"}));
  EXPECT_EQ(shell(run("k.te m=2 n=3 -o A=a.npy -o B=b.npy -o D=d.npy")).out,
            "C: bool[2] = [false, true]\n");
  EXPECT_TRUE(
      numpy("assert np.load('a.npy').tolist() == [[0, 1, 2], [10, 11, 12]]\n"
            "assert np.load('b.npy').tolist() == 6 and np.load('d.npy').shape == (0,)"));
}

TEST_F(Running, ReadsEveryOrderAndVersion) {
  ASSERT_TRUE(numpy(R"(
x = np.arange(15, dtype='f4').reshape(3, 5) - 6.5
np.save('plain.npy', x); np.save('fortran.npy', np.asfortranarray(x))
np.save('big.npy', np.asfortranarray(x.astype('>f4')))
for v in (2, 3): np.lib.format.write_array(open(f'version{v}.npy', 'wb'), x, (v, 0)))"));
  for (const std::string form : {"plain", "fortran", "big", "version2", "version3"}) {
    EXPECT_TRUE(succeeds(run("copy.te -o Y=y.npy X=" + form + ".npy") + "; cmp y.npy plain.npy"));
  }
}

TEST_F(Running, EveryTypeComesBackUnchanged) {
  ASSERT_TRUE(numpy(R"(
names = 'bool i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64'.split()
for name, code in zip(names, '? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8'.split()):
    np.save(name, (np.arange(6) * 1001).reshape(2, 3).astype('>' + code))
np.save('bf16', np.arange(0x3F80, 0x3F86, dtype='<u2').view('V2').reshape(2, 3)))"));
  ASSERT_TRUE(succeeds("for f in *.npy; do " + run("copy.te -D T=${f%.npy} X=$f -o Y=back/$f") +
                           "; done; ls back | wc -l",
                       {"13"}));
  EXPECT_TRUE(numpy(R"(
import glob
for name in glob.glob('*.npy'):
    x, y = np.load(name), np.load('back/' + name)
    assert x.dtype.str[1:] == y.dtype.str[1:] and x.tolist() == y.tolist(), name)"));
}

TEST_F(Running, InoutStartsFromItsFileAndLeavesItAlone) {
  write("k.te",
        "kernel bump(by: i8, on: bool, inout Y: i8[n]) { Y[i] = Y[i] + select(on, by, 0) }");
  ASSERT_TRUE(numpy("np.save('y.npy', np.int8([1, 2, 3]))"));
  EXPECT_TRUE(succeeds(run("k.te by=-128 on=true Y=y.npy --verify"), {"[-127, -126, -125]"}));
  EXPECT_TRUE(succeeds(run("k.te by=0x7F on=false Y=y.npy"), {"[1, 2, 3]"}));
  EXPECT_TRUE(fails(2, run("k.te by=128 on=true Y=y.npy"), {"by", "i8", "128"}));
  EXPECT_TRUE(fails(2, run("k.te by=1 on=yes Y=y.npy"), {"true or false"}));
}

TEST_F(Running, SymbolsComeFromLinearExtentsAndLayouts) {
  write("k.te", R"(
    kernel sizes(m: i64, w: i64, A: u8[2 * n + 1], B: u8[n + m, w], C: u8[4 * c] layout(k -> k % 4, k / 4),
                 out Y: i64[]) { Y[] = 1000 * n + 100 * m + 10 * w + c })");
  ASSERT_TRUE(
      numpy("for name, shape in dict(a=7, b=(8, 6), c=(4, 2), even=8).items():\n"
            "    np.save(name, np.zeros(shape, 'u1'))"));
  EXPECT_TRUE(succeeds(run("k.te A=a.npy B=b.npy C=c.npy"), {"= 3562"}));
  EXPECT_TRUE(fails(1, run("k.te m=5 A=even.npy B=b.npy C=c.npy"), {"A", "even.npy holds u8[8]"}));
  EXPECT_TRUE(fails(1, run("k.te m=5 n=2 A=a.npy w=1 c=1"),
                    {"must be u8[5]", "n = 2 from the command line", "a.npy holds u8[7]"}));
}

TEST_F(Running, BuffersArePlacedAsDeclared) {
  write("k.te", R"(
    kernel placed(A: i32[m, n] strides(ld, 1) elem_offset(at), B: i32[n, m] strides(ld, 1),
                  C: i32[m, n] strides(-2, 4 * m) align(256), D: i32[m, n] strided,
                  out Y: i32[m, n] layout(i, j -> j / 4 | i, j % 4), out Seen: i64[]) {
      Y[i, j] = A[i, j] + 2 * B[j, i] + 3 * C[i, j] + 4 * D[i, j]
      Seen[] = 100 * ld + at
    })");
  ASSERT_TRUE(numpy("np.save('d.npy', np.arange(15, dtype='i4').reshape(5, 3).T)"));
  EXPECT_TRUE(succeeds(run("k.te D=d.npy --verify"), {"Y agrees", "i32[2, 3, 4]", "= 500"}));
  EXPECT_TRUE(succeeds(run("k.te m=5 n=3 ld=9 at=7 --verify"), {"Y agrees", "= 907"}));
  EXPECT_TRUE(succeeds(run("k.te D=d.npy --verify --target opencl"), {"Y agrees"}));
}

TEST_F(Running, FileMustAgreeWithABroadcastingStride) {
  write("k.te", "kernel k(X: u8[n] strides(0), out Y: u8[n]) { Y[i] = X[i] }");
  ASSERT_TRUE(numpy("np.save('same.npy', np.uint8([7, 7])); np.save('not.npy', np.uint8([7, 8]))"));
  EXPECT_TRUE(succeeds(run("k.te X=same.npy"), {"[7, 7]"}));
  EXPECT_TRUE(fails(1, run("k.te X=not.npy"), {"share memory", "not.npy"}));
}

TEST_F(Running, SeedDecidesTheRandomData) {
  const std::string first = shell(run("copy.te m=2 n=4")).out;
  EXPECT_EQ(shell(run("copy.te m=2 n=4 --seed 0")).out, first);
  EXPECT_NE(shell(run("copy.te m=2 n=4 --seed 1")).out, first);
}

TEST_F(Running, RefusalShowsTheKernelsMessageAndSavesNothing) {
  write("k.te", "kernel pairs(X: f32[n], out Y: f32[n]) { require n % 2 == 0  Y[i] = X[i] }");
  EXPECT_TRUE(fails(1, run("k.te n=7 -o Y=y.npy"), {"error: pairs: ", "7"}));
  EXPECT_TRUE(succeeds("test ! -e y.npy"));
}

TEST_F(Running, VerifyCatchesAWrongKernel) {
  // A $CC that links another kernel's object in place of the real one.
  write("cc.sh", "#!/bin/sh\nexec cc -shared -o \"$2\" wrong/scale.o -lm\n");
  const Outcome outcome = shell(
      "chmod +x cc.sh; stridegen compile scale.te -o wrong -D BIAS=1\n"
      "CC=./cc.sh " +
      run("scale.te gain=2 n=9 --verify --link=-lm"));
  EXPECT_EQ(outcome.status, 1);
  for (const char* text : {"differs from the reference evaluator", "a bug in stridegen"}) {
    EXPECT_NE(outcome.err.find(text), std::string::npos) << outcome.err;
  }
}

TEST_F(Running, AFloatScalarMayDecideAShape) {
  write("k.te", "kernel zoom(s: f32, _X: f32[n], out Y: i64[i64(f32(n) * s)]) { Y[i] = i }");
  EXPECT_TRUE(succeeds(run("k.te s=1.5 n=2 --verify"), {"[0, 1, 2]"}));
}

TEST_F(Running, RefusesCodeForAnotherArchitecture) {
  EXPECT_TRUE(fails(1, "stridegen run scale.te gain=2 n=9 --triple aarch64-linux-gnu",
                    {"cannot run code for aarch64"}));
}

// Mesa's drivers bring their own LLVM, which would bind to these.
TEST_F(Running, TheCommandExportsNothingOfLlvm) {
  EXPECT_TRUE(
      succeeds("nm -DC $(command -v stridegen) >symbols; grep -q ' U .*llvm::' symbols\n"
               "! grep ' [TVWu] .*llvm::' symbols"));
}

TEST_F(Running, NeedsNoLinker) {
  for (const char* command : {"run", "run -g", "bench --seconds 0.01", "tune --seconds 0.01"}) {
    EXPECT_TRUE(succeeds(std::string("CC=false TMPDIR=absent stridegen ") + command +
                         " scale.te gain=2 n=9 --verify"));
  }
}

TEST_F(Running, LinkSuppliesExterns) {
  write("k.te",
        "extern function answer(out Y: i32[])  kernel ask(out Y: i32[]) { call answer(Y) }");
  write("answer.c", "void answer(int* y) { *y = 42; }");
  EXPECT_TRUE(succeeds(run("k.te --link answer.c"), {"= 42"}));
  EXPECT_TRUE(fails(1, run("k.te"), {"answer", "--link"}));
  EXPECT_TRUE(fails(1, run("k.te --link answer.c --verify"), {"cannot verify"}));
}

TEST_F(Running, WrongUsageSaysWhatToWrite) {
  write("two.te", read("scale.te") + "kernel zero(out Y: u8[]) { Y[] = 0 }");
  EXPECT_TRUE(succeeds(run("two.te --kernel zero --prefix my_"), {"Y: u8[] = 0"}));
  const std::pair<std::string, Texts> mistakes[] = {
      {"two.te", {"--kernel", "scale, zero"}},
      {"two.te --kernel scales", {"did you mean scale?"}},
      {"scale.te gain=1", {"n=NUMBER"}},
      {"scale.te n=1", {"gain=VALUE"}},
      {"scale.te n=1 gaim=1", {"did you mean gain?"}},
      {"scale.te n=1 n=2", {"n is given twice"}},
      {"scale.te n=1.5", {"integer", "1.5"}},
      {"scale.te n=1 gain=1,5", {"number", "1,5"}},
      {"scale.te x.npy", {"NAME=FILE.npy"}},
      {"scale.te Y=y.npy", {"-o Y=y.npy"}},
      {"scale.te -o X=x.npy", {"no output X"}},
      {"scale.te --device vulkan:0 --target opencl", {"vulkan:0", "opencl"}},
  };
  for (const auto& [words, texts] : mistakes) EXPECT_TRUE(fails(2, run(words), texts));
  EXPECT_TRUE(fails(1, run("scale.te gain=1 n=-1"), {"negative extent"}));
  EXPECT_TRUE(fails(1, run("copy.te m=4000000000 n=4000000000"), {"does not fit"}));
}

TEST_F(Running, UnfitFileGetsItsCause) {
  ASSERT_TRUE(numpy(R"(
x = np.ones((2, 3), 'f4')
np.save('good', x); np.save('double', x.astype('f8')); np.save('flat', x.ravel())
np.save('complex', x + 1j); np.save('text', x.astype('U')); np.save('objects', x.astype('O'))
np.save('records', np.zeros(2, 'f4,i4')); np.savez('zip', x); np.savetxt('table.csv', x))"));
  ASSERT_TRUE(succeeds(R"(
    head -c -1 good.npy >short.npy; head -c 40 good.npy >headless.npy; touch empty.npy
    cat good.npy good.npy >twice.npy; sed '1s/NUMPY\x01/NUMPY\x04/' good.npy >future.npy)"));
  const std::pair<std::string, std::string> causes[] = {
      {"double.npy", "must have the type f32, but double.npy holds f64[2, 3]"},
      {"flat.npy", "must have rank 2"},
      {"complex.npy", "complex numbers"},
      {"text.npy", "(text)"},
      {"objects.npy", "Python objects"},
      {"records.npy", "holds records"},
      {"zip.npz", "numpy.savez"},
      {"table.csv", "not a .npy file"},
      {"short.npy", "truncated: f32[2, 3] takes 24 bytes, but 23"},
      {"headless.npy", "ends inside its header"},
      {"empty.npy", "is empty"},
      {"twice.npy", "more than one array"},
      {"future.npy", "version is 4.0"},
      {"gone.npy", "No such file"},
  };
  for (const auto& [file, cause] : causes) {
    EXPECT_TRUE(fails(1, run("copy.te X=" + file), {file, cause}));
  }
}

TEST_F(Running, HeaderIsReadAsAPythonDictionary) {
  write_npy(R"({"shape":(0L,3L),"descr":"=f4" , "fortran_order":True})");
  EXPECT_TRUE(succeeds(run("copy.te X=x.npy"), {"Y: f32[0, 3]"}));
  const std::string start = "{'descr': '<f4', 'fortran_order': False";
  const std::pair<std::string, std::string> causes[] = {
      {start + "}", "lacks"},
      {start + ", 'shape': (2, -3)}", "expected an extent"},
      {start + ", 'shape': (99999999999999999999,)}", "expected an extent"},
      {start + ", 'shape': (4294967296, 4294967296)}", "overflows"},
      {start + ", 'shape': (1000000, 1000000)}", "truncated"},
      {start + ", 'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1)}", "rank"},
      {start + ", 'colour': 1}", "unknown key 'colour'"},
      {start + ", 'shape", "expected a string"},
      {start, "expected a comma"},
  };
  for (const auto& [header, cause] : causes) {
    write_npy(header);
    EXPECT_TRUE(fails(1, run("copy.te X=x.npy"), {cause}));
  }
}

TEST_F(Drawing, ShowsPaddingAndPhysicalRows) {
  EXPECT_THAT(texts("n: i64, X: u8[m, n] layout(i, j -> j / 2 | i, j % 2)", "m=2"),
              HasSubstr("logical u8[2, 3], stored [2, 2, 2], physical [2, 4]|"
                        "row 0|0,0|0,1|1,0|1,1|row 1|0,2|pad|1,2|pad|"));
}

TEST_F(Drawing, ShowsGapsAndSharedCells) {
  EXPECT_THAT(texts("X: u8[2, 2] strides(ld, -1)", "ld=3"), HasSubstr("|-1|0,1|0,0||1,1|1,0|"));
  EXPECT_THAT(texts("X: u8[2, 2] strides(0, 1)", ""), HasSubstr("|0|0,0+|0,1+|"));
}

TEST_F(Drawing, LeavesOutALargeBuffer) {
  EXPECT_THAT(texts("X: u8[n]", "n=100000"), HasSubstr("too large to draw"));
}

TEST_F(Bench, CountsBytesAndFloatOperations) {
  write("k.te", R"(kernel gemv(A: f32[m, n], X: f32[n], inout Y: f32[m]) {
    Y[i] = Y[i] + sum[j < n](A[i, j] * X[j]) })");
  EXPECT_TRUE(succeeds("stridegen bench k.te m=10 n=20 --threads 1 --seconds 0 --cpu native",
                       {"gemv m=10 n=20 on cpu, up to 1 thread\n", "  time ", "for 960 bytes",
                        "for 410 float operations"}));
}

TEST_F(Bench, InventsNoCountForRaggedRanges) {
  write("k.te", R"(kernel ragged(X: f32[n], L: u8[], out Y: f32[]) {
    Y[] = sum[j < min(i64(L[]), n)](X[j]) })");
  EXPECT_TRUE(succeeds("stridegen bench k.te n=9 --seconds 0 --cpu native", {"GFLOP/s  unknown"}));
}

TEST_F(Bench, ShowsProgressOnlyOnATerminal) {
  const std::string bench = "stridegen bench scale.te gain=1 n=8 --seconds 0 --cpu native";
  EXPECT_EQ(shell(bench).err, "");
  EXPECT_TRUE(
      succeeds("TERM=xterm /usr/bin/python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' " + bench,
               {"measuring:", "GB/s"}));
}

}  // namespace
}  // namespace stridegen
