"""The training example, and every Python block of the manual."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^```(python|kiln)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["python.md", "pytorch.md"])
def test_the_manual(page, tmp_path, monkeypatch):
    """A page's blocks run in order, beside the files that its `kiln` blocks name."""
    monkeypatch.chdir(tmp_path)
    blocks = FENCE.findall((ROOT / "docs" / page).read_text())
    assert any("assert" in text for _, text in blocks)
    scope = {"__name__": __name__}
    for language, text in blocks:
        if language == "kiln":
            Path(text.split()[1]).write_text(text)
        else:
            exec(compile(text, page, "exec"), scope)


def test_the_line_for_trl():
    pytest.importorskip("trl")
    scope = {}
    exec(FENCE.findall((ROOT / "docs/trl.md").read_text())[0][1], scope)
    with scope["handle"]:
        assert "kiln" in sys.modules["trl.trainer.utils"]._ChunkedLogProbFunction.__module__


@pytest.mark.slow
def test_the_page_for_model_optimizer():
    pytest.importorskip("modelopt")
    scope = {}
    exec(FENCE.findall((ROOT / "docs/modelopt.md").read_text())[0][1], scope)
    with scope["handle"]:
        assert scope["y"].isfinite().all() and scope["model"][0].weight_quantizer.amax is not None


@pytest.mark.slow
@pytest.mark.parametrize("task", ["finetune", "distil"])
def test_training_follows_plain_pytorch(task):
    """Downloads the models. The example itself fails if the losses part."""
    pytest.importorskip("transformers")
    subprocess.run([sys.executable, ROOT / "examples/pytorch/train.py", task], check=True)
