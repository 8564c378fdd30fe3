"""Runs check_includes.py, clang-format, clang-tidy, ruff and mypy, for `tools/dev lint`.

clang-tidy takes seconds a file, so each pass is remembered under a hash of all that could change
it. The hash leaves out the checkout's path and the optimisation level, so clones share results.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from check_includes import INCLUDERS

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kiln-lint"
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
# What was written against a release is never edited, so no rule of today's applies to it.
FROZEN = re.compile(r"tests/released/[^/]+/")
# It reaches most of MLIR, whose headers take two thirds of clang-tidy's time.
COMMON_HEADER = "mlir/Dialect/SCF/IR/SCF.h"
FEWEST_TO_PRECOMPILE = 6
MISSING_HEADER = re.compile(r"error: ('[^']+') file not found")


@dataclass(frozen=True)
class Unit:
    """One source file and the flags that decide how it parses."""

    source: Path
    flags: tuple[str, ...]
    is_built: bool = True

    @property
    def include_folders(self) -> tuple[Path, ...]:
        matches = (re.fullmatch(r"(?:-I|-isystem)(.+)", flag) for flag in self.flags)
        return tuple(Path(match[1]) for match in matches if match)

    @functools.cached_property
    def inputs(self) -> list[Path]:
        """The source, and every header of the checkout that it reaches, generated ones too."""
        folders = tuple(folder for folder in self.include_folders if folder.is_relative_to(ROOT))
        found = [self.source]
        for file in found:
            found += [header for header in includes_of(file, folders) if header not in found]
        return found

    @property
    def uses_mlir(self) -> bool:
        names = (name for file in self.inputs for name in INCLUDE.findall(file.read_bytes()))
        return self.is_built and any(name.startswith(b"mlir/") for name in names)

    def cache_entry(self) -> Path:
        digest = hashlib.sha256(tidy_identity())
        if self.is_built:
            digest.update(shlex.join(self.flags).replace(str(ROOT), "").encode())
        for file in self.inputs:
            digest.update(hashlib.sha256(file.read_bytes()).digest())
        return CACHE / digest.hexdigest()


@functools.cache
def includes_of(file: Path, folders: tuple[Path, ...]) -> tuple[Path, ...]:
    headers = []
    for name in INCLUDE.findall(file.read_bytes()):
        candidates = (folder / name.decode() for folder in (file.parent, *folders))
        headers += [path.resolve() for path in candidates if path.is_file()][:1]
    return tuple(dict.fromkeys(headers))


@functools.cache
def tidy_identity() -> bytes:
    version = subprocess.check_output(["clang-tidy", "--version"]).splitlines()[0]
    return version + (ROOT / ".clang-tidy").read_bytes()


def parsing_flags(command: str) -> tuple[str, ...]:
    words = shlex.split(command.replace(" -isystem ", " -isystem"))
    return tuple(word for word in words if re.match(r"-(D|U|I|isystem|std=|fno-(?!pch)|m)", word))


def is_frozen(file: Path) -> bool:
    return FROZEN.match(os.path.relpath(file, ROOT)) is not None


def units_of(sources: list[Path], build: Path) -> list[Unit]:
    commands = json.loads((build / "compile_commands.json").read_text())
    built: dict[Path, Unit] = {}
    for command in commands:
        source = Path(command["file"])
        if not is_frozen(source):
            built.setdefault(source, Unit(source, parsing_flags(command["command"])))
    # Examples and fuzzers are built apart, and see every folder that some built file sees.
    folders = dict.fromkeys(folder for unit in built.values() for folder in unit.include_folders)
    flags = [
        f"-I{f}" if f.is_relative_to(ROOT) and not f.is_relative_to(build) else f"-isystem{f}"
        for f in folders
    ]
    standard = {".c": "-std=c11", ".cpp": "-std=c++20"}
    return [built.get(s) or Unit(s, (standard[s.suffix], *flags), is_built=False) for s in sources]


def units_covering(files: list[Path], units: list[Unit]) -> list[Unit]:
    """A header is linted through one source that includes it: its namesake, if it has one."""
    chosen = [unit for unit in units if unit.source in files]
    for header in (file for file in files if file.suffix == ".h"):
        if not any(header in unit.inputs for unit in chosen):
            users = [unit for unit in units if header in unit.inputs]
            chosen += sorted(users, key=lambda unit: unit.source.stem != header.stem)[:1]
    return chosen


def precompile(units: list[Unit], folder: Path) -> dict[Unit, tuple[str, ...]]:
    """Parses MLIR's headers once for the most units that agree in their flags."""
    users = [unit for unit in units if unit.uses_mlir]
    for flags, count in Counter(unit.flags for unit in users).most_common(1):
        if count >= FEWEST_TO_PRECOMPILE:
            header, parsed = folder / "common.h", folder / "common.pch"
            header.write_text(f"#include <{COMMON_HEADER}>\n")
            options = ["-x", "c++-header", "-fpch-instantiate-templates", "-o", str(parsed)]
            subprocess.run(["clang++", *flags, *options, str(header)], check=True)
            return {unit: ("-include-pch", str(parsed)) for unit in users if unit.flags == flags}
    return {}


def tidy(unit: Unit, entry: Path, precompiled: tuple[str, ...]) -> bool:
    command = ["clang-tidy", "--quiet", str(unit.source), "--", *unit.flags, *precompiled]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    name = unit.source.relative_to(ROOT)
    if result.returncode == 0:
        entry.touch()
        print(f"clang-tidy: {name}", flush=True)
        return True
    if not unit.is_built and (missing := MISSING_HEADER.search(result.stdout)):
        print(f"clang-tidy: skipped {name}, which is not built and needs {missing[1]}", flush=True)
        return True
    print(f"clang-tidy: {name} failed\n{result.stdout or result.stderr}", flush=True)
    return False


def tidy_all(units: list[Unit], jobs: int) -> bool:
    CACHE.mkdir(parents=True, exist_ok=True)
    entries = {unit: unit.cache_entry() for unit in units}
    stale = [unit for unit in units if not entries[unit].exists()]
    print(f"==> clang-tidy: {len(stale)} to check, {len(units) - len(stale)} cached", flush=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        extra = precompile(stale, Path(folder))
        return all(list(pool.map(lambda u: tidy(u, entries[u], extra.get(u, ())), stale)))


def run(command: str, files: list[Path]) -> bool:
    if not files:
        return True
    print(f"==> {command}", flush=True)
    names = [str(file.relative_to(ROOT)) for file in files]
    return subprocess.run([*command.split(), *names], cwd=ROOT, check=False).returncode == 0


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def with_suffix(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix in suffixes]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev lint")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", nargs="*", type=lambda name: Path(name).resolve())
    arguments = parser.parse_args()

    everything = project_files()
    files = arguments.files or everything
    for stranger in set(files) - set(everything):
        parser.error(f"{stranger} is not a file of the project")
    everything, files = ([f for f in group if not is_frozen(f)] for group in (everything, files))

    units = units_of(with_suffix(everything, ".c", ".cpp"), arguments.build)
    python = with_suffix(files, ".py", ".pyi")
    typed = [file for file in python if "tests" not in file.relative_to(ROOT).parts]
    try:
        passed = [
            run("python3 tools/check_includes.py", with_suffix(files, *INCLUDERS)),
            run("clang-format --dry-run --Werror", with_suffix(files, ".c", ".cpp", ".h")),
            run("ruff format --check --quiet", python),
            run("ruff check --quiet", python),
            run("mypy --no-error-summary", typed),
            tidy_all(units_covering(files, units), arguments.jobs),
        ]
    except FileNotFoundError as error:
        sys.exit(f"tools/dev: error: found no {error.filename}; see docs/building.md")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
