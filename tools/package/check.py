"""Fails on a wheel or an archive that is not fit to hand out: check.py PACKAGE...

It looks at every ELF file in them, with `readelf`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LARGEST_WHEEL = 25_000_000
# What every system with glibc 2.28 has, and the newest versions of symbols in those.
SYSTEM_LIBRARIES = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
}
NEWEST = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}
PUBLIC_SYMBOL = re.compile(r"kiln_\w+|KILN_[\w.]+|PyInit__native")


def readelf(option: str, file: Path) -> str:
    command = ["readelf", "--wide", option, str(file)]
    return subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})


def dynamic_entries(file: Path, tag: str) -> list[str]:
    return re.findall(rf"\((?:{tag})\).*\[(.*)\]", readelf("--dynamic", file))


def dependency_faults(file: Path, tree: Path) -> Iterator[str]:
    folders = []
    for entry in (e for path in dynamic_entries(file, "RPATH|RUNPATH") for e in path.split(":")):
        folder = Path(entry.replace("$ORIGIN", str(file.parent))).resolve()
        if entry.startswith("$ORIGIN") and folder.is_relative_to(tree):
            folders.append(folder)
        else:
            yield f"looks for libraries in '{entry}', outside the package"
    for name in dynamic_entries(file, "NEEDED"):
        is_ours = name.startswith("libkiln") and any((f / name).exists() for f in folders)
        if not is_ours and name not in SYSTEM_LIBRARIES:
            yield f"needs {name}, which a user may lack"


def version_faults(file: Path) -> Iterator[str]:
    for version in re.findall(r"Name: (\S+) +Flags:", readelf("--version-info", file)):
        match = re.fullmatch(r"([A-Z]+)_([0-9.]+)", version)
        is_old = match and tuple(map(int, match[2].split("."))) <= NEWEST.get(match[1], ())
        if not is_old and not version.startswith("KILN_"):
            yield f"needs symbols of version {version}"


def library_faults(file: Path) -> Iterator[str]:
    sonames = dynamic_entries(file, "SONAME")
    if file.name.startswith("lib") and not any(re.search(r"\.so\.\d+$", s) for s in sonames):
        yield "has no versioned SONAME"
    rows = (line.split() for line in readelf("--dyn-syms", file).splitlines())
    defined = (
        row[7].partition("@")[0]
        for row in rows
        if len(row) > 7 and row[4] in ("GLOBAL", "WEAK", "UNIQUE") and row[6] != "UND"
    )
    if private := [name for name in defined if not PUBLIC_SYMBOL.fullmatch(name)]:
        yield f"exports {len(private)} symbols beyond the C ABI, such as {private[0]}"


def is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def tree_faults(tree: Path) -> Iterator[str]:
    files = sorted(path for path in tree.rglob("*") if path.is_file() and not path.is_symlink())
    binaries = list(filter(is_elf, files))
    for name in "kiln", "kiln-quantize", "libkiln.so*":
        if (found := sum(file.match(name) for file in binaries)) != 1:
            yield f"holds {found} copies of {name}"
    for licence in ROOT / "LICENSE", *sorted((ROOT / "licenses").iterdir()):
        if licence.read_bytes() not in (f.read_bytes() for f in files if f.name == licence.name):
            yield f"lacks {licence.relative_to(ROOT)}"
    for file in binaries:
        faults = [*dependency_faults(file, tree), *version_faults(file)]
        if ".so" in file.suffixes:
            faults += library_faults(file)
        yield from (f"{file.relative_to(tree)} {fault}" for fault in faults)


def package_faults(package: Path) -> Iterator[str]:
    is_wheel = package.suffix == ".whl"
    if is_wheel and package.stat().st_size > LARGEST_WHEEL:
        yield f"is larger than {LARGEST_WHEEL:,} bytes"
    with tempfile.TemporaryDirectory() as folder:
        if is_wheel:
            shutil.unpack_archive(package, folder, "zip")
        else:
            subprocess.run(["tar", "-xzf", package, "-C", folder], check=True)
        yield from tree_faults(Path(folder).resolve())


def main() -> int:
    packages = [Path(name) for name in sys.argv[1:]]
    if not packages or not all(package.is_file() for package in packages):
        sys.exit("usage: check.py PACKAGE..., where each is a wheel or a .tar.gz file")
    failed = False
    for package in packages:
        faults = list(package_faults(package))
        for fault in faults:
            print(f"{package.name}: error: {fault}", file=sys.stderr)
        if not faults:
            print(f"{package.name}: {package.stat().st_size / 1e6:.1f} MB")
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
