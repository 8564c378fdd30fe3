"""What the tests on real checkpoints share."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(os.environ.get("KILN_TEST_PROGRAMS", ROOT / "build/bin"))
# The text that perplexities are measured on.
TEXT = ROOT / "LICENSE"


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stderr
    return result


def folder_of(model):
    if Path(model).is_dir():
        return Path(model)
    hub = pytest.importorskip("huggingface_hub")
    # The files that Transformers loads, and not the other formats' weights.
    for name in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]:
        path = hub.hf_hub_download(model, name)
    return Path(path).parent
