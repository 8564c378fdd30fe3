"""Fails on an include that runs against the order of the folders: check_includes.py FILE...

It runs in the root of the checkout, and takes paths from there.
"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A row is a group's name and then a part, or several with `|` between them. A part may include
# itself and the rows above it. It is made of folders: `folder` leaves out the sub-folders, and
# `folder/**` has those that no other row names.
ORDER = """
public      runtime/include/**
library     llvm/** llvm-c/**
base        support
compiler    mlir/**
compiler    dialect
compiler    kernels_dsl
compiler    kernels_dsl/frontend/source
compiler    kernels_dsl/frontend/syntax
compiler    kernels_dsl/frontend/check
compiler    kernels_dsl/frontend/builtins
compiler    kernels_dsl/frontend
compiler    lowering/layout
compiler    lowering/analysis
compiler    lowering/passes
compiler    lowering/thread
compiler    lowering/ops
compiler    lowering/scalar
compiler    lowering
compiler    codegen/math
compiler    codegen/common
compiler    codegen/nvptx | codegen/host
compiler    codegen
runtime     runtime/interface
runtime     runtime/device/cuda | runtime/device/cpu
runtime     runtime/device
runtime     runtime/launch
runtime     runtime/bundle
runtime     runtime/api
jit         runtime/jit
jit         runtime/jit/bundler
jit         runtime/jit/api
client      tools/** examples/** | python/**
developer   tools/kiln-opt | tools/kiln-translate
developer   tests/**
"""

# What a group may not include, although it is above.
HIDDEN = {
    "runtime": {"compiler"},
    "client": {"base", "compiler", "runtime", "jit"},
}

INCLUDERS = (".c", ".cpp", ".cu", ".def", ".h", ".inc", ".td")
INCLUDE = re.compile(r'\s*#?\s*include\s*["<]([^">]+)[">]')
PUBLIC_HEADERS = "runtime/include"


@dataclass(frozen=True)
class Part:
    row: int
    group: str
    paths: tuple[str, ...]


PARTS = [
    Part(row, line.split()[0], tuple(paths.split()))
    for row, line in enumerate(ORDER.strip().splitlines())
    for paths in line.split(maxsplit=1)[1].split("|")
]
# What an include may start with, if it is not of the system's headers.
ROOTS = {path.split("/")[0] for part in PARTS for path in part.paths}


def find_part(file: Path) -> tuple[Part, str] | None:
    """The part that holds `file`, and the path that says so."""
    for path in (str(file.parent), *(f"{folder}/**" for folder in file.parents)):
        for part in PARTS:
            if path in part.paths:
                return part, path.removesuffix("/**")
    return None


def resolve(name: str, includer: Path) -> Path | None:
    """The file that an include names, which may be a generated one. None for the system's."""
    for folder in (includer.parent, PUBLIC_HEADERS, "."):
        path = Path(os.path.relpath(Path(folder, name)))
        if path.is_file() and path.parts[0] != "..":
            return path
    path = Path(os.path.normpath(name))
    return path if path.parts[0] in ROOTS else None


def find_objection(user: Part, used: Part) -> str | None:
    if used.row > user.row:
        return "which comes after it"
    if used.row == user.row and used != user:
        return "which stands beside it"
    if used.group in HIDDEN.get(user.group, ()):
        return f"since the group '{used.group}' is hidden from the group '{user.group}'"
    return None


def find_faults(file: Path) -> Iterator[str]:
    user = find_part(file)
    if not user:
        yield f"{file}: error: the order of the folders has no place for '{file.parent}'"
        return
    for number, line in enumerate(file.read_text(errors="replace").splitlines(), 1):
        include = INCLUDE.match(line)
        header = resolve(include[1], file) if include else None
        if not header:
            continue
        error = f"{file}:{number}: error:"
        used = find_part(header)
        if not used:
            yield f"{error} the order of the folders has no place for '{header.parent}'"
        elif objection := find_objection(user[0], used[0]):
            yield f"{error} '{user[1]}' may not include '{header}' of '{used[1]}', {objection}"


def main() -> int:
    faults = [fault for name in sys.argv[1:] for fault in find_faults(Path(name))]
    if faults:
        print(*faults, "The order is the table in tools/check_includes.py.", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
