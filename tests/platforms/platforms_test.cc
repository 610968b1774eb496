// Builds a user's programs for other platforms, and runs them where that is possible.
#include "tests/cmake/user_project.h"

namespace stridegen {
namespace {

using testing::AllOf;

const std::string kMingw = "x86_64-w64-mingw32";
const std::string kMsvc = "x86_64-pc-windows-msvc";
const std::string kWasi = "wasm32-wasi";

const std::string kProject = R"(
  find_package(stridegen REQUIRED)
  stridegen_add_kernels(kernels SOURCES gain.te DEFINES GAIN=2 EMIT shared)
  add_executable(app main.c)
  target_link_libraries(app PRIVATE kernels)
)";
const std::string kRuntimeProject = R"(
  find_package(stridegen REQUIRED)
  stridegen_add_kernels(kernels SOURCES $ENV{HERE}/calls.te)
  add_executable(app $ENV{HERE}/uses_runtime.cc)
  target_compile_features(app PRIVATE cxx_std_17)
  target_link_libraries(app PRIVATE kernels)
)";

auto UsedTheRuntime() {
  return AllOf(Prints("total=540000000."), Prints("product: B"), Prints("cannot allocate"),
               Prints("but is -1."), Prints("there is no device 'abacus'"));
}

class Platforms : public UserProject {
 protected:
  // The script also has stridegen on its path, and this folder as $HERE.
  [[nodiscard]] Outcome run(const std::string& script) const {
    return shell(R"(export HERE="$SOURCE/tests/platforms" PATH="$BUILD/bin:$PATH"; )" + script);
  }

  // With the installed package. The runtime must build without warnings.
  [[nodiscard]] Outcome cross_build(const std::string& options) const {
    EXPECT_THAT(install(), Succeeds());
    return run(R"(cmake -B b -G Ninja -Dstridegen_DIR="$PREFIX/share/cmake/stridegen" )"
               R"(-DCMAKE_COMPILE_WARNING_AS_ERROR=ON )" +
               options + "; cmake --build b");
  }

  // Zig brings the headers and the stubs of libSystem and of musl, and LLVM's C++ library.
  void write_zig_toolchain(const std::string& target, const std::string& settings) const {
    const std::string zig =
        "#!/bin/sh\ncache=${XDG_CACHE_HOME:-$HOME/.cache}/stridegen/zig\n"
        "ZIG_GLOBAL_CACHE_DIR=$cache/built exec $cache/bin/python -m ziglang ";
    write("zig-cc", zig + "cc -target " + target + " \"$@\"");
    write("zig-c++", zig + "c++ -target " + target + " -Wno-nullability-completeness \"$@\"");
    EXPECT_THAT(shell("chmod +x zig-*"), Succeeds());
    write("zig.cmake", settings + R"(
      set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/zig-cc")
      set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/zig-c++")
      set(CMAKE_AR /usr/bin/llvm-ar-19)
      set(CMAKE_RANLIB /usr/bin/llvm-ranlib-19)
      set(CMAKE_INSTALL_NAME_TOOL /usr/bin/llvm-install-name-tool-19))");
  }
};

class Runnable : public Platforms, public testing::WithParamInterface<std::string> {
 protected:
  [[nodiscard]] Outcome run_for_triple(const std::string& script) const {
    return run("T=" + GetParam() + R"(
      target_cc() { "$HERE/cc.sh" $T "$@"; }
      target_run() { "$HERE/run.sh" $T "$@"; }
    )" + script);
  }
};

INSTANTIATE_TEST_SUITE_P(Each, Runnable, testing::Values(kMingw, kMsvc, kWasi),
                         [](const auto& info) {
                           return info.param.substr(info.param.rfind('-') + 1);
                         });

TEST_F(Platforms, LinuxGivesTheExpectedResultsAndMessages) {
  EXPECT_THAT(run(R"(stridegen compile "$HERE/calls.te"; cc -I. "$HERE/calls.c" calls.o -lm
                     ./a.out | diff "$HERE/calls.txt" -)"),
              Succeeds());
}

// With the default levels, and with the lowest, which has no fused multiply-add.
TEST_P(Runnable, GivesTheResultsAndMessagesOfLinux) {
  for (const std::string levels : {"", GetParam() == kWasi ? "-g" : "-g --cpu x86-64"}) {
    EXPECT_THAT(run_for_triple(R"(stridegen compile "$HERE/calls.te" --triple $T )" + levels + R"(
      target_cc -I. "$HERE/calls.c" calls.o* -o app.exe
      target_run app.exe | diff --strip-trailing-cr "$HERE/calls.txt" -)"),
                Succeeds());
  }
}

// Each has its own copies of the internal routines, under the same names.
TEST_P(Runnable, TwoObjectsLinkTogether) {
  write("two.c", R"(
    #include <stdio.h>
    #include "one/gain.h"
    #include "two/gain.h"
    int main(void) {
      static sg_context ctx;
      float x = 21, y = 0, z = 0;
      int64_t n = 1;
      DLTensor X = {&x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &n}, Y = X, Z = X;
      Y.data = &y, Z.data = &z;
      if (one_amplify(&ctx, &X, &Y) || two_amplify(&ctx, &X, &Z) || !two_amplify(&ctx, &X, 0)) return 1;
      printf("%g %g %s", y, z, ctx.error);
    })");
  EXPECT_THAT(run_for_triple(R"(
    stridegen compile gain.te --triple $T --prefix one_ -o one
    stridegen compile gain.te --triple $T --prefix two_ -o two -D GAIN=2
    target_cc two.c one/gain.o* two/gain.o* -o app.exe; target_run app.exe)"),
              Prints("21 42 amplify: Y"));
}

TEST_F(Platforms, AProgramCallsTheKernelsInADll) {
  for (const std::string& triple : {kMingw, kMsvc}) {
    EXPECT_THAT(run("T=" + triple + R"(
      ln -sf "$HERE/cc.sh" .
      CC="./cc.sh $T" stridegen compile "$HERE/calls.te" --triple $T --emit header,shared
      x86_64-w64-mingw32-gcc -I. "$HERE/calls.c" calls.dll -o app.exe
      "$HERE/run.sh" $T app.exe | diff --strip-trailing-cr "$HERE/calls.txt" -)"),
                Succeeds());
  }
}

TEST_F(Platforms, WebAssemblyRefusesWhatItsStackOrItsAddressesCannotHold) {
  write("limits.c", R"(
    #include <stdio.h>
    #include "calls.h"
    static sg_context ctx;
    static float result;
    static int call(void) {
      float x = 1, y = 5;
      int64_t n = (1 << 30) + 16, stride = STRIDE;
      DLTensor X = {&x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &n, &stride}, Y = {&y, X.device, 0, X.dtype};
      char filler[FILLER];
      __asm__ volatile("" : : "r"(filler));
      const int status = mirrored_sums(&ctx, &X, &Y);
      result = y;
      return status;
    }
    int main(void) {
      const int status = call();
      printf("%d %g %s", status, result, ctx.error);
    })");
  const std::string script = R"(
    stridegen compile "$HERE/calls.te" --triple wasm32-wasi
    "$HERE/cc.sh" wasm32-wasi -I. limits.c calls.o -o app.wasm -DFILLER=$FILLER -DSTRIDE=${STRIDE:-0}
    "$HERE/run.sh" wasm32-wasi app.wasm)";
  EXPECT_THAT(run("FILLER=1" + script), Prints("14 5 mirrored_sums: could not allocate 429"));
  EXPECT_THAT(run("FILLER=58000" + script),
              AllOf(Prints("14 5 mirrored_sums: needs"), Prints("stack-size")));
  EXPECT_THAT(run("FILLER=1 STRIDE=1" + script), Prints("13 5 mirrored_sums: X reaches outside"));
  // Now not even the entry point's own frame fits.
  EXPECT_THAT(run("FILLER=64800" + script),
              AllOf(Prints("14 5 mirrored_sums: the stack is full"), Prints("stack-size")));
}

TEST_F(Platforms, MingwBuildsTheRuntimeWithThreadsAndDevices) {
  write_lists(kRuntimeProject + "target_link_options(app PRIVATE -static-libstdc++ -static-libgcc)",
              "CXX");
  ASSERT_THAT(
      cross_build(R"(--toolchain "$HERE/mingw.cmake" -DSTRIDEGEN_DEVICES=ON )"
                  R"(-DCMAKE_CXX_FLAGS="-Wall -Wextra -isystem '$BUILD/platforms/include'")"),
      Succeeds());
  // Wine passes OpenCL on to the host's driver. Its Vulkan would need a display.
  EXPECT_THAT(run(R"("$HERE/run.sh" )" + kMingw + " b/app.exe opencl"),
              AllOf(UsedTheRuntime(), Prints("opencl gave 2.")));
  EXPECT_THAT(
      run(R"(llvm-readobj-19 --coff-exports b/*stridegen_runtime.dll | awk '/Name:/ { print $2 }' >dll
                     nm -Dj --defined-only "$BUILD/lib/libstridegen_runtime.so" | sort | diff - dll)"),
      Succeeds());
}

TEST_F(Platforms, WasiBuildsTheRuntime) {
  write_lists(kRuntimeProject, "CXX");
  ASSERT_THAT(cross_build(R"(--toolchain "$HERE/wasi.cmake" -DCMAKE_BUILD_TYPE=Release )"
                          R"(-DCMAKE_CXX_FLAGS="-Wall -Wextra -fwasm-exceptions")"),
              Succeeds());
  EXPECT_THAT(run(R"("$HERE/run.sh" wasm32-wasi b/app vulkan)"),
              AllOf(UsedTheRuntime(), Prints("built without Vulkan")));
}

TEST_F(Platforms, AToolchainThatNamesOnlyACCompilerStillGetsTheRuntime) {
  write_lists(kProject);
  EXPECT_THAT(
      cross_build("-DCMAKE_SYSTEM_NAME=Generic -DCMAKE_C_COMPILER=clang-19 "
                  "-DCMAKE_C_FLAGS='-Werror -Wstrict-prototypes -std=c99 -target wasm32-wasi'"),
      Succeeds());
  EXPECT_THAT(run(R"("$HERE/run.sh" wasm32-wasi b/app)"), Prints("y=42."));
}

TEST_F(Platforms, WithoutACxxCompilerKernelsRunWithoutTheRuntime) {
  write("bin/only-gcc", "#!/bin/sh\nexec x86_64-w64-mingw32-gcc \"$@\"");
  ASSERT_THAT(shell("chmod +x bin/only-gcc"), Succeeds());
  write_lists(R"(
    find_package(stridegen REQUIRED)
    stridegen_add_kernels(kernels SOURCES $ENV{HERE}/calls.te EMIT shared)
    add_executable(app $ENV{HERE}/calls.c)
    target_link_libraries(app PRIVATE kernels))");
  EXPECT_THAT(cross_build(R"(-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER="$PWD/bin/only-gcc" )"
                          "-DCMAKE_RC_COMPILER=x86_64-w64-mingw32-windres"),
              Prints("the runtime is left out"));
  EXPECT_THAT(shell("file b/kernels.kernels/calls/calls.dll"), Prints("(DLL)"));
  EXPECT_THAT(run(R"("$HERE/run.sh" )" + kMingw +
                  R"( b/app.exe | diff --strip-trailing-cr "$HERE/calls.txt" -)"),
              Succeeds());
}

TEST_F(Platforms, MacOsLinksTheKernelsAndTheRuntime) {
  write_zig_toolchain("aarch64-macos.13.0", R"(
    set(CMAKE_SYSTEM_NAME Darwin)
    set(CMAKE_SYSTEM_PROCESSOR arm64)
    set(CMAKE_OSX_DEPLOYMENT_TARGET 13.0 CACHE STRING ""))");
  write_lists(kRuntimeProject, "CXX");
  ASSERT_THAT(
      cross_build("--toolchain zig.cmake "
                  R"(-DCMAKE_CXX_FLAGS="-Wall -Wextra -isystem '$BUILD/platforms/include'")"),
      Succeeds());
  EXPECT_THAT(shell("llvm-otool-19 -l b/kernels.kernels/calls/calls.o"), Prints("minos 13.0"));
  EXPECT_THAT(
      shell("file b/app; llvm-otool-19 -L b/app; strings b/stridegen-runtime/*.1.dylib"),
      AllOf(Prints("Mach-O 64-bit arm64 executable"), Prints("libstridegen_runtime.1.dylib"),
            Prints("libMoltenVK.dylib"), Prints("clCreateContext")));
}

// Zig has no libraries for iOS, so this builds a static runtime and links nothing.
TEST_F(Platforms, TheRuntimeCompilesForIosAndForMacOsOnIntel) {
  write_lists(kProject, "C CXX");
  const std::string headers =
      " -idirafter $cache/lib/python3*/site-packages/ziglang/lib/libc/include/any-darwin-any";
  ASSERT_THAT(install(), Succeeds());
  for (const std::string target : {"aarch64-ios.14.0", "x86_64-macos.11.0"}) {
    write_zig_toolchain(target + headers, R"(
      set(CMAKE_SYSTEM_NAME Darwin)
      set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY))");
    EXPECT_THAT(
        shell(R"(rm -rf b; cmake -B b -G Ninja --toolchain zig.cmake -DSTRIDEGEN_STATIC_RUNTIME=ON \
                           -Dstridegen_DIR="$PREFIX/share/cmake/stridegen" \
                           -DCMAKE_CXX_FLAGS="-Wall -Werror -isystem '$BUILD/platforms/include'"
                         cmake --build b --target stridegen_runtime
                         llvm-otool-19 -l b/stridegen-runtime/*.a | grep minos)"),
        Prints("minos " + target.substr(target.find('.') + 1)));
  }
}

// Android's C library is not packaged anywhere. musl stands in for it: like it, musl lacks glibc's
// extensions. The object is for Android, as the NDK's toolchain file would have it.
TEST_F(Platforms, AndroidsObjectAndTheRuntimeRunWithMusl) {
  write_zig_toolchain("aarch64-linux-musl", R"(
    set(CMAKE_SYSTEM_NAME Linux)
    set(CMAKE_SYSTEM_PROCESSOR aarch64))");
  write_lists(
      "find_package(stridegen REQUIRED)\n"
      "set(CMAKE_CXX_COMPILER_TARGET aarch64-none-linux-android24)\n" +
          kRuntimeProject + "unset(CMAKE_CXX_COMPILER_TARGET)",
      "CXX");
  ASSERT_THAT(cross_build("--toolchain zig.cmake -DSTRIDEGEN_STATIC_RUNTIME=ON"), Succeeds());
  EXPECT_THAT(shell("llvm-nm-19 -u b/kernels.kernels/calls/calls.o"), Prints("posix_memalign"));
  EXPECT_THAT(shell("qemu-aarch64 b/app"), UsedTheRuntime());
}

// Microsoft's C++ library is not free, so the C++ headers meet GCC's, under MSVC's rules.
TEST_F(Platforms, TheInstalledHeadersCompileUnderMingwAndInMsvcMode) {
  write("c.c", "#include <stridegen/runtime.h>\n#include \"gain.h\"\n");
  write("cxx.cc", "#include <stridegen/array.h>\n#include <stridegen/te.h>\n#include \"gain.h\"\n");
  write("windows.cc", "#include <windows.h>\n#include <stridegen/array.h>\n#include \"gain.h\"\n");
  ASSERT_THAT(install(), Succeeds());
  EXPECT_THAT(run(R"(
    stridegen compile gain.te
    check() { "$@" -Werror -I"$PREFIX/include" -fsyntax-only; }
    check x86_64-w64-mingw32-gcc -std=c99 -Wall -Wextra -pedantic c.c
    check x86_64-w64-mingw32-g++ -std=c++20 -Wall -Wextra cxx.cc windows.cc
    check clang-19 --driver-mode=cl --target=x86_64-pc-windows-msvc -W4 c.c
    check clang++-19 -std=gnu++20 -Wall -fms-extensions -fms-compatibility -fgnuc-version=4.2.1 \
          -fms-compatibility-version=19.40 cxx.cc)"),
              Succeeds());
}

}  // namespace
}  // namespace stridegen
