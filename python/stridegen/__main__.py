"""The `stridegen` command. `--cmake-dir` prints the folder of the CMake package."""

import os
import signal
import sys
from pathlib import Path

PREFIX = Path(__file__).parent


def main() -> None:
    if sys.argv[1:] == ["--cmake-dir"]:
        print(PREFIX / "share" / "cmake" / "stridegen")
        return
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PREFIX / "bin" / "stridegen", ["stridegen", *sys.argv[1:]])


if __name__ == "__main__":
    main()
