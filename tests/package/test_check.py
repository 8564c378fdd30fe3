"""tools/package/check.py passes a small sound package, and names each fault that is put in it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = "lib/libkiln.so.0"
SONAME = "-Wl,-soname,libkiln.so.0"


def link(output, source, *flags):
    """Without the system's libraries, whose versions are whatever this machine has."""
    command = ["gcc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-xnone", "-o", output, *flags]
    subprocess.run(command, input=source, text=True, check=True)


def link_tool(tree, library, rpath="$ORIGIN/../lib"):
    source = "void kiln_f(void); void start(void) { kiln_f(); }"
    link(tree / "bin/kiln", source, library, f"-Wl,-rpath,{rpath}")


def link_tool_to_system(tree, soname, version):
    library, script = tree.parent / soname, tree.parent / "versions.map"
    script.write_text(f"{version} {{ global: *; }};")
    link(library, "void kiln_f(void) {}", f"-Wl,-soname,{soname},--version-script={script}")
    link_tool(tree, library)


@pytest.fixture
def tree(tmp_path):
    tree = tmp_path / "tree"
    shutil.copytree(ROOT / "licenses", tree / "licenses")
    shutil.copy(ROOT / "LICENSE", tree)
    (tree / "bin").mkdir()
    (tree / "lib").mkdir()
    link(tree / LIBRARY, "void kiln_f(void) {}", SONAME)
    link_tool(tree, tree / LIBRARY)
    shutil.copy(tree / "bin/kiln", tree / "bin/kiln-quantize")
    return tree


def faults(tree, kind="gztar"):
    package = Path(shutil.make_archive(tree.parent / "package", kind, tree))
    if kind == "zip":
        package = package.rename(package.with_suffix(".whl"))
    command = [sys.executable, ROOT / "tools/package/check.py", package]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == bool(result.stderr)
    return [line.partition(": error: ")[2] for line in result.stderr.splitlines()]


def test_a_sound_package(tree):
    link_tool_to_system(tree, "libc.so.6", "GLIBC_2.28")
    assert faults(tree) == faults(tree, "zip") == []


@pytest.mark.parametrize("version", ["GLIBC_2.29", "GLIBC_ABI_DT_RELR", "GLIBCXX_3.4", "GCC_12.0"])
def test_a_version_above_the_floor(tree, version):
    link_tool_to_system(tree, "libc.so.6", version)
    assert faults(tree) == [f"bin/kiln needs symbols of version {version}"]


def test_a_library_that_a_user_may_lack(tree):
    link_tool_to_system(tree, "libzstd.so.1", "")
    assert faults(tree) == ["bin/kiln needs libzstd.so.1, which a user may lack"]


@pytest.mark.parametrize("entry", ["/opt/toolchain/lib", "$ORIGIN/../../lib", "lib"])
def test_a_path_out_of_the_package(tree, entry):
    link_tool(tree, tree / LIBRARY, f"$ORIGIN/../lib:{entry}")
    assert faults(tree) == [f"bin/kiln looks for libraries in '{entry}', outside the package"]


def test_a_library_out_of_reach(tree):
    link_tool(tree, tree / LIBRARY, "$ORIGIN")
    assert faults(tree) == ["bin/kiln needs libkiln.so.0, which a user may lack"]


def test_any_library_is_held_to_the_rules(tree):
    link(tree / "lib/libother.so", "void LLVMf(void) {}", "-Wl,-soname,libother.so")
    assert faults(tree) == [
        "lib/libother.so has no versioned SONAME",
        "lib/libother.so exports 1 symbols beyond the C ABI, such as LLVMf",
    ]


def test_missing_and_repeated_files(tree):
    (tree / "bin/kiln-quantize").unlink()
    (tree / "licenses/zstd.txt").write_text("")
    shutil.copy(tree / LIBRARY, tree / "lib/libkiln.so")
    assert faults(tree) == [
        "holds 0 copies of kiln-quantize",
        "holds 2 copies of libkiln.so*",
        "lacks licenses/zstd.txt",
    ]


def test_a_large_wheel(tree):
    (tree / "noise").write_bytes(os.urandom(25_000_000))
    assert faults(tree, "zip") == ["is larger than 25,000,000 bytes"]
