// The command line as one function.
#pragma once

namespace stridegen::driver::cli {

// Takes main's arguments, and returns the exit status.
int run_program(int count, const char* const* words);

}  // namespace stridegen::driver::cli
