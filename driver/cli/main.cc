#include "driver/cli/commands.h"

int main(int count, char** words) { return stridegen::driver::cli::run_program(count, words); }
