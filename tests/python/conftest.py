"""Every test that takes `device` runs on the CPU, and on a GPU where there is one."""

import contextlib
import hashlib
import os
from pathlib import Path

import pytest
import torch

pytest.register_assert_rewrite("reference")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the tests marked slow too")


def pytest_configure():
    # Inductor's cache cannot tell that an operator's fake or backward function has changed.
    sources = sorted((Path(__file__).parents[2] / "python/kiln/torch").glob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    with contextlib.suppress(AttributeError):  # PyTorch 2.6 has no such tag.
        torch.compiler.config.cache_key_tag = digest.hexdigest()


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("needs --slow")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture(params=["tiles", "fused"])
def head_path(request, monkeypatch):
    """Either way to project a 16-bit head, on any device."""
    from kiln.torch import _projection

    monkeypatch.setattr(_projection, "has_wgmma", lambda _: request.param == "fused")


@pytest.fixture
def real_model():
    """A small language model's name on the Hugging Face hub, or a folder that holds it."""
    return os.environ.get("KILN_TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
