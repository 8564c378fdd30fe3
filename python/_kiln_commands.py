"""The wheel's commands. Each replaces the interpreter with a program of kiln/bin.

This is outside the package `kiln`, which would load the compiler only for it to be thrown away.
"""

import os
import signal
import sys


def kiln() -> None:
    _become("kiln")


def kiln_quantize() -> None:
    _become("kiln-quantize")


def _become(name: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "kiln", "bin", name)
    if not os.path.exists(program):
        sys.exit(
            f"{name}: error: there is no {program}. A package that is built around KILN_LIBRARY "
            f"has it only if bin/{name} was beside the library's folder."
        )
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{name}: error: cannot run {program}: {error.strerror}")
