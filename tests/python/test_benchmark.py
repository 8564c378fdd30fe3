"""The benchmark's calls and checks of Kiln's kernels, on the CPU and on small shapes."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "tools"))

from benchmark import tensors
from benchmark.contenders import Kiln
from benchmark.families import all_rows


def rows(group, **choices):
    return {row.name: row for row in all_rows(Kiln(choices, None), Path()) if row.group == group}


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(tensors, "DEVICE", "cpu")


@pytest.mark.parametrize("name", [name for name in rows("kernels") if not name.endswith("/odd")])
def test_a_row_passes_its_check_and_a_spoilt_result_does_not(name):
    row = rows("kernels")[name]
    inputs = row.inputs(3, 576)
    (call,) = row.contenders["Kiln"](*inputs).values()
    first, *others = tensors.as_tuple(call())
    row.check(inputs, [first, *others], True)
    with pytest.raises(tensors.WrongResult):
        row.check(inputs, [first * 0 + (100 if first.is_floating_point() else -1), *others], True)


def test_trying_schedules():
    row = rows("widths", pack=[0, 2], stages=[2])["q8_0.unpack"]
    inputs = row.inputs(3, 64)
    settings = row.contenders["Kiln"](*inputs)
    assert list(settings) == ["pack=0 stages=2", "pack=2 stages=2"]
    row.check(inputs, [settings["pack=2 stages=2"]()], True)
    with pytest.raises(ValueError, match="pack is 3"):
        rows("widths", pack=[3])["q8_0.unpack"].contenders["Kiln"](*inputs)
