// The CMake package, used as a new user would use it.
#include "tests/cmake/user_project.h"

namespace stridegen {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kFind = "find_package(stridegen 0.1 REQUIRED)\n";
const std::string kApp = "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE kernels)\n";
const std::string kDoubling =
    "stridegen_add_kernels(kernels SOURCES gain.te DEFINES GAIN=2)\n" + kApp;
const std::string kGenerating = "stridegen_add_kernels(kernels GENERATOR gain.cc)\n" + kApp;
const std::string kShift = "const STEP = 1\nkernel shift(inout X: i32[]) { X[] = X[] + STEP }\n";

class Installed : public UserProject {
 protected:
  void SetUp() override {
    UserProject::SetUp();
    ASSERT_THAT(install(), Succeeds());
  }
};

class BuildTool : public Installed, public testing::WithParamInterface<const char*> {
 protected:
  static std::string tool() { return std::string("-G '") + GetParam() + "' "; }
};

INSTANTIATE_TEST_SUITE_P(Each, BuildTool, testing::Values("Ninja", "Unix Makefiles"),
                         [](const auto& info) { return info.index == 0 ? "Ninja" : "Make"; });

TEST_P(BuildTool, RebuildsWhatAChangeAffectsAndNothingElse) {
  write("shift.te", kShift);
  write_lists(
      kFind +
      "stridegen_add_kernels(kernels SOURCES gain.te shift.te DEFINES GAIN=${GAIN} STEP=4)\n" +
      kApp);
  ASSERT_THAT(configure(tool() + "-DGAIN=2"), Succeeds());
  ASSERT_THAT(build_and_run(), Prints("y=42."));
  const auto does_nothing =
      AllOf(Succeeds(), Not(Prints("Generating")), Not(Prints("Building")), Not(Prints("Linking")));
  EXPECT_THAT(build(), does_nothing);
  ASSERT_THAT(configure(tool()), Succeeds());
  EXPECT_THAT(build(), does_nothing);

  ASSERT_THAT(configure(tool() + "-DGAIN=3"), Succeeds());
  EXPECT_THAT(build_and_run(), Prints("y=63."));

  write("gain.te",
        "const GAIN = 1\n"
        "kernel amplify(X: f32[n], out Y: f32[n]) { Y[i] = GAIN + X[i] }\n");
  EXPECT_THAT(build_and_run(),
              AllOf(Prints("y=24."), Not(Prints("kernels/shift")), Not(Prints("Building"))));

  EXPECT_THAT(shell(R"(touch "$PREFIX/bin/stridegen"; cmake --build b)"),
              AllOf(Prints("kernels/gain"), Prints("kernels/shift")));
  EXPECT_THAT(build(), does_nothing);
  EXPECT_THAT(shell("ldd b/app"), AllOf(Prints("libstridegen_runtime"), Not(Prints("LLVM"))));
}

TEST_P(BuildTool, AChangeToAnImportedFileReachesTheProgram) {
  ASSERT_THAT(shell("mkdir parts"), Succeeds());
  write("parts/factor.te", "const FACTOR = 2\n");
  write("gain.te",
        "import \"factor.te\"\n"
        "kernel amplify(X: f32[n], out Y: f32[n]) { Y[i] = FACTOR * X[i] }\n");
  write_lists(kFind + "stridegen_add_kernels(kernels SOURCES gain.te IMPORT_DIRS parts)\n" + kApp);
  ASSERT_THAT(configure(tool()), Succeeds());
  ASSERT_THAT(build_and_run(), Prints("y=42."));
  EXPECT_THAT(build(), AllOf(Succeeds(), Not(Prints("Generating"))));
  write("parts/factor.te", "const FACTOR = 4\n");
  EXPECT_THAT(build_and_run(), Prints("y=84."));
}

TEST_P(BuildTool, AChangeToAGeneratorsHeaderReachesTheProgram) {
  write_lists(kFind + kGenerating, "C CXX");
  ASSERT_THAT(configure(tool()), Succeeds());
  ASSERT_THAT(build_and_run(), Prints("y=63."));
  EXPECT_THAT(build(), AllOf(Succeeds(), Not(Prints("Generating"))));
  write("factor.h", "constexpr int kFactor = 4;\n");
  EXPECT_THAT(build_and_run(), Prints("y=84."));
}

TEST_F(Installed, OneSourceServesThreeTargetsInOneProgram) {
  write("main.cc", R"(
    #include "for_cpu/gain.h"
    #include "for_opencl/gain.h"
    #include "for_vulkan/gain.h"
    int main() {
      return cpu_amplify_signature()->device_type != kDLCPU ||
             opencl_amplify_signature()->device_type != kDLOpenCL ||
             vulkan_amplify_signature()->device_type != kDLVulkan;
    })");
  write_lists(kFind + R"(
    add_executable(app main.cc)
    foreach(target cpu opencl vulkan)
      stridegen_add_kernels(for_${target} SOURCES gain.te TARGET ${target} PREFIX ${target}_
                            EMIT json)
      target_link_libraries(app PRIVATE for_${target})
    endforeach())",
              "CXX");
  ASSERT_THAT(configure(), Succeeds());
  EXPECT_THAT(build_and_run(), Succeeds());
  EXPECT_THAT(read("b/for_vulkan.kernels/gain/gain.json"), HasSubstr("vulkan_amplify"));
}

TEST_F(Installed, ASourceMayComeFromAnotherCommand) {
  write_lists(kFind + R"(
    add_custom_command(OUTPUT made/gain.te
      COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/gain.te made/gain.te VERBATIM)
    stridegen_add_kernels(kernels SOURCES made/gain.te DEFINES GAIN=2)
  )" + kApp);
  ASSERT_THAT(configure(), Succeeds());
  EXPECT_THAT(build_and_run(), Prints("y=42."));
}

TEST_F(Installed, AWrongArgumentIsNamed) {
  write("other/gain.te", kShift);
  const std::pair<std::string, std::string> cases[] = {
      {"SOURCE gain.te", "needs SOURCES or GENERATOR"},
      {"STATIC SOURCES gain.te", "unknown argument 'STATIC'"},
      {"SOURCES gain.te DEFINE GAIN=1", "'DEFINE' is neither a keyword nor a file"},
      {"SOURCES gain.te TARGET cuda", "TARGET takes cpu, opencl, vulkan, but not 'cuda'"},
      {"SOURCES gain.te PREFIX", "PREFIX needs a value"},
      {"SOURCES gain.te EMIT ptx", "but not 'ptx'"},
      {"SOURCES gain.te DEFINES GAIN", "must be NAME=VALUE, but one is 'GAIN'"},
      {"SOURCES gain.te other/gain.te", "two sources would both make gain.h"},
      {"GENERATOR main.c", "GENERATOR needs a project that enables CXX"},
  };
  for (const auto& [arguments, message] : cases) {
    write_lists(kFind + "stridegen_add_kernels(kernels " + arguments + ")");
    EXPECT_THAT(configure(), FailsWith(message));
  }
}

TEST_F(Installed, ADefineThatNoSourceDeclaresFailsEveryBuild) {
  write_lists(kFind + "stridegen_add_kernels(kernels SOURCES gain.te DEFINES GIAN=2)\n" + kApp);
  ASSERT_THAT(configure(), Succeeds());
  EXPECT_THAT(build(), AllOf(FailsWith("DEFINES sets GIAN"), FailsWith("they declare GAIN")));
  EXPECT_THAT(build(), FailsWith("DEFINES sets GIAN"));
}

TEST_F(Installed, AnErrorInASourceShowsTheDiagnostic) {
  write("gain.te", "const GAIN = 1\nkernel amplify(out Y: f32[]) { Y[] = missing }\n");
  write_lists(kFind + kDoubling);
  ASSERT_THAT(configure(), Succeeds());
  EXPECT_THAT(build(), FailsWith("gain.te:2:38: error:"));
}

TEST_F(Installed, AGoldenTestShowsADiffAndRewritesOnRequest) {
  const std::string check = "ctest --test-dir b --output-on-failure";
  const std::string update = "STRIDEGEN_UPDATE_GOLDEN=1 " + check;
  const std::string original = read("gain.te");
  write("golden/other.shift.comp", "another test's file");
  write_lists(kFind +
              "stridegen_add_golden_test(pinned SOURCE gain.te GOLDEN golden/ TARGET vulkan "
              "EMIT header glsl)");
  ASSERT_THAT(configure(), Succeeds());
  EXPECT_THAT(shell(check), FailsWith("STRIDEGEN_UPDATE_GOLDEN=1"));
  ASSERT_THAT(shell(update), Succeeds());
  EXPECT_THAT(shell(check), Succeeds());

  write("gain.te", original + kShift);
  EXPECT_THAT(shell(check), FailsWith("+sg_status shift("));
  ASSERT_THAT(shell(update), Succeeds());
  ASSERT_THAT(shell("ls golden"), Prints("gain.shift"));

  write("gain.te", original);
  EXPECT_THAT(shell(check), FailsWith("gain.shift"));
  ASSERT_THAT(shell(update), Succeeds());
  EXPECT_THAT(shell("ls golden"), AllOf(Prints("other.shift.comp"), Not(Prints("gain.shift"))));
}

TEST_F(Installed, PkgConfigServesTheRuntime) {
  EXPECT_THAT(shell(R"sh(
    mv "$PREFIX" ../plain
    ../plain/bin/stridegen compile gain.te -o out -D GAIN=2
    export PKG_CONFIG_PATH=$(dirname $(find ../plain -name stridegen.pc))
    cc -Iout main.c out/gain.o $(pkg-config --cflags --libs stridegen) -o app
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir stridegen) ./app)sh"),
              Prints("y=42."));
}

TEST_F(Installed, TheSamplesBuildAgainstItWithoutTheirOptionalPackages) {
  ASSERT_THAT(configure(R"(-G Ninja -S "$PREFIX/share/doc/stridegen/samples" \
                           -DCMAKE_DISABLE_FIND_PACKAGE_PNG=ON)"),
              AllOf(Prints("Leaving out the sample demo, since PNG was not found"),
                    Not(Prints("Leaving out the sample blas"))));
  EXPECT_THAT(shell("cmake --build b --target sample_blas_cpu; ctest --test-dir b -R blas"),
              Prints("0 tests failed out of 1"));
}

TEST_F(Installed, EveryLinkInTheManualLeadsToAnInstalledFile) {
  // Code is removed first, since a reduction such as sum[k < n](x) looks like a link.
  const Outcome links = shell(R"sh(
    cd "$PREFIX/share/doc/stridegen"
    for page in README.md CHANGELOG.md docs/*.md samples/README.md; do
      for link in $(sed '/^```/,/^```/d; s/`[^`]*`//g' "$page" | grep -oP '\]\((?!https:)\K[^)#]+'); do
        if [ -e "$(dirname "$page")/$link" ]; then echo "found $link"; else echo "lost $link"; fi
      done
    done)sh");
  EXPECT_THAT(links, AllOf(Prints("found docs/tutorial.md"), Prints("found samples"),
                           Not(Prints("lost "))));
}

TEST_F(Installed, NoFileNamesTheCheckoutOrTheFirstPrefix) {
  const Outcome found = shell(R"(grep -rlIF -e "$SOURCE/" -e "$BUILD/" -e /first/ "$PREFIX")");
  EXPECT_EQ(found.status, 1) << found.output;
}

TEST_F(Installed, AToolchainFileBuildsTheRuntimeForTheTargetAndAGeneratorForTheHost) {
  write("aarch64.cmake", R"(
    set(CMAKE_SYSTEM_NAME Linux)
    set(CMAKE_SYSTEM_PROCESSOR aarch64)
    set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
    set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++))");
  write_lists(kFind + kGenerating, "C CXX");
  ASSERT_THAT(configure("-G Ninja --toolchain aarch64.cmake"), Succeeds());
  const std::string run = "cmake --build b; qemu-aarch64 -L /usr/aarch64-linux-gnu b/app";
  ASSERT_THAT(shell(run), Prints("y=63."));
  write("factor.h", "constexpr int kFactor = 4;\n");
  EXPECT_THAT(shell(run), Prints("y=84."));
}

using Package = UserProject;

TEST_F(Package, TheTarballBuildsAProgram) {
  ASSERT_THAT(shell(R"(
    cpack --config "$BUILD/CPackConfig.cmake" -G TGZ -B "$PWD/packed"
    mkdir "$PREFIX"; tar xf packed/*.tar.gz -C "$PREFIX" --strip-components 1)"),
              Succeeds());
  write_lists(kFind + kDoubling);
  ASSERT_THAT(configure(), Succeeds());
  EXPECT_THAT(build_and_run(), Prints("y=42."));
}

TEST_F(Package, TheDebNamesItsDependenciesAndBuildsAProgram) {
  ASSERT_THAT(shell(R"(
    cpack --config "$BUILD/CPackConfig.cmake" -G DEB -B "$PWD/packed"
    dpkg-deb -x packed/*.deb unpacked; mv unpacked/usr "$PREFIX")"),
              Succeeds());
  EXPECT_THAT(shell("dpkg-deb -f packed/*.deb Depends"), Prints("libllvm19"));
  write_lists(kFind + kDoubling);
  ASSERT_THAT(configure(), Succeeds());
  EXPECT_THAT(build_and_run(), Prints("y=42."));
}

using Subproject = UserProject;

// Both ways share one build folder, so that the compiler is built once.
TEST_F(Subproject, BuildsAProgramAndLeavesTheParentAlone) {
  ASSERT_THAT(shell(R"(
    mkdir ../origin; cd "$SOURCE"
    cp -r CMakeLists.txt cmake driver lower runtime targets te tir "$OLDPWD/../origin"
    cd "$OLDPWD/../origin"; git init -q -b main; git add .
    git -c user.name=test -c user.email=test@example.invalid commit -qm snapshot)"),
              Succeeds());
  write_lists(R"(
    include(FetchContent)
    FetchContent_Declare(stridegen GIT_REPOSITORY "file://${PROJECT_SOURCE_DIR}/../origin"
                         GIT_TAG main)
    FetchContent_MakeAvailable(stridegen)
  )" + kDoubling,
              "C CXX");
  ASSERT_THAT(configure("-G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"), Succeeds());
  ASSERT_THAT(build_and_run(), Prints("y=42."));

  write_lists("add_subdirectory(b/_deps/stridegen-src _deps/stridegen-build)\n" + kGenerating,
              "C CXX");
  EXPECT_THAT(build_and_run(), Prints("y=63."));

  EXPECT_THAT(shell("ctest --test-dir b -N"), Prints("Total Tests: 0"));
  EXPECT_THAT(shell(R"(grep '"command".*app\.dir/main\.c' b/compile_commands.json)"),
              AllOf(Succeeds(), Not(Prints(" -W")), Not(Prints(" -O")), Not(Prints(" -std"))));
  EXPECT_THAT(shell("cmake --install b --prefix ../nothing; test ! -e ../nothing"), Succeeds());
}

}  // namespace
}  // namespace stridegen
