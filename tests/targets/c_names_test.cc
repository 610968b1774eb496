#include "targets/c_names.h"

#include <gtest/gtest.h>

namespace stridegen::targets {
namespace {

TEST(CLibraryNames, FunctionsAndVariablesOfLibcAndLibmAreTaken) {
  for (const char* name : {"printf", "memcpy", "pthread_create", "environ", "exp", "gamma", "y1"}) {
    EXPECT_TRUE(is_in_c_library(name)) << name;
  }
}

TEST(CLibraryNames, FirstAndLastOfTheListAreTaken) {
  EXPECT_TRUE(is_in_c_library("a64l"));
  EXPECT_TRUE(is_in_c_library("ynl"));
}

TEST(CLibraryNames, VerdictIsTheSameOnEveryBuildMachine) {
  EXPECT_TRUE(is_in_c_library("iopl"));      // only x86-64 has it
  EXPECT_FALSE(is_in_c_library("strlcpy"));  // glibc has it only from 2.38
}

TEST(CLibraryNames, OnlyWholeNamesMatch) {
  for (const char* name : {"", "print", "rintf_", "emcpy", "Exp", "softmax", "exp\nexp10"}) {
    EXPECT_FALSE(is_in_c_library(name)) << name;
  }
}

TEST(CLibraryNames, SymbolsKeptOnlyForOldProgramsAreFree) {
  EXPECT_FALSE(is_in_c_library("step"));
  EXPECT_FALSE(is_in_c_library("advance"));
}

}  // namespace
}  // namespace stridegen::targets
