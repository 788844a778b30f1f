"""Becomes the `tenon` command that the wheel carries."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these two, and a program that it becomes would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(__file__), "bin", "tenon")
    try:
        os.execv(command, ["tenon", *sys.argv[1:]])
    except OSError as error:
        print(f"tenon: cannot run {command}: {error.strerror}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
