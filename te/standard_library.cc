// The files of te/std, which CMake turns into the rows of this table.
#include "te/imports.h"

namespace stridegen::te {

const std::vector<SourceFile>& standard_library() {
  static const std::vector<SourceFile> files = {
#include "embedded/standard_library.inc"
  };
  return files;
}

}  // namespace stridegen::te
