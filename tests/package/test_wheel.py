"""A wheel around the library that KILN_LIBRARY names, installed in a new virtual environment."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
KERNEL = ROOT / "tools/package/double.kiln"
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
# Without the stable ABI, the CMake that built the library is new enough.
BUILD = *PIP, "wheel", "--no-build-isolation", "-Cwheel.py-api=", "-Ccmake.version=>=3.25"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    assert "KILN_LIBRARY" in os.environ, "run this through CTest"
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*BUILD, "--wheel-dir", folder, ROOT], check=True)
    (file,) = folder.iterdir()
    return file


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    subprocess.run([*PIP, "--python", folder, "install", "--no-index", wheel], check=True)
    return folder


def run(*command, **options):
    environment = {"KILN_CACHE_DIR": os.environ["KILN_CACHE_DIR"]}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60, **options}
    return subprocess.run(command, env=environment, text=True, check=False, **options)


def test_it_holds_the_library_once_and_every_licence(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if "libkiln" in name] == ["kiln/libkiln.so.0"]
    licences = {name.partition(".dist-info/licenses/")[2] for name in names}
    assert {"LICENSE", *(f"licenses/{file.name}" for file in ROOT.glob("licenses/*"))} <= licences


def test_the_package_uses_the_library_beside_it(prefix):
    program = "import kiln; print(open('/proc/self/maps').read())"
    (mapped,) = set(re.findall(r"\S+/libkiln\S+", run(prefix / "bin/python", "-c", program).stdout))
    assert Path(mapped).is_relative_to(prefix)


def test_the_commands_run(prefix):
    assert "[42, 42]" in run(prefix / "bin/kiln", "run", KERNEL, "x=21", "--shape", "N=2").stdout
    assert "kiln-quantize" in run(prefix / "bin/kiln-quantize", "--help").stdout


def test_no_library_comes_from_the_working_directory(prefix, tmp_path):
    (tmp_path / "libgcc_s.so.1").write_text("not a library")
    assert run(prefix / "bin/kiln", "--version", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(("arguments", "status"), [(["check", "no such.kiln"], 1), (["--no"], 2)])
def test_a_failure_keeps_its_status(prefix, arguments, status):
    result = run(prefix / "bin/kiln", *arguments)
    assert result.returncode == status
    assert arguments[-1] in result.stderr


def test_the_command_is_the_process_that_signals_reach(prefix):
    # It waits for the end of its source.
    command = [prefix / "bin/kiln", "check", "/dev/stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        deadline = time.monotonic() + 30
        while Path(f"/proc/{process.pid}/exe").resolve().name != "kiln":
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM


def test_a_closed_pipe_ends_it_as_it_does_the_program(prefix):
    (program,) = prefix.glob("lib/*/site-packages/kiln/bin/kiln")
    reader, writer = os.pipe()
    os.close(reader)
    direct, wrapped = (run(p, "--help", stdout=writer) for p in (program, prefix / "bin/kiln"))
    os.close(writer)
    assert direct.returncode != 0
    assert (wrapped.returncode, wrapped.stderr) == (direct.returncode, direct.stderr)


def test_a_package_without_the_programs_says_so(tmp_path):
    shutil.copy(ROOT / "python/_kiln_commands.py", tmp_path)
    result = run(sys.executable, "-c", "import _kiln_commands as c; c.kiln()", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith("kiln: error: there is no ")
