"""The package as pip builds it, used outside the checkout. pip downloads the build's tools."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import kiln
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
PROGRAM = """
import os, kiln, torch, kiln.torch
assert kiln.__file__.startswith(os.getcwd())
assert f"{os.getcwd()}/kiln/libkiln.so.0" in open("/proc/self/maps").read()
x = torch.randn(2, 8, requires_grad=True)
y = kiln.torch.log_softmax(x)
torch.testing.assert_close(y, x.log_softmax(-1))
y.sum().backward()
"""


def install_and_run(requirement, site):
    subprocess.run([*PIP, "install", "--target", site, requirement], check=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=site, env=environment, check=True)
    version = subprocess.check_output(
        [site / "bin/kiln", "--version"], env={"PYTHONPATH": site}, text=True
    )
    assert kiln.__version__ in version


def test_a_wheel_around_the_library_in_use(tmp_path, monkeypatch):
    mapped = Path("/proc/self/maps").read_text().split()
    monkeypatch.setenv("KILN_LIBRARY", next(path for path in mapped if "/libkiln.so" in path))
    subprocess.run([*PIP, "wheel", "--wheel-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob(f"kiln_jit-{kiln.__version__}-*.whl")
    assert "kiln/py.typed" in zipfile.ZipFile(wheel).namelist()
    install_and_run(wheel, tmp_path / "site")


def test_a_git_url(tmp_path):
    """Builds the whole compiler, from the last commit."""
    install_and_run(f"git+{ROOT.as_uri()}", tmp_path)
