"""The benchmark's calls and checks of Kiln's kernels, on the CPU and on small shapes."""

import sys
from pathlib import Path

import pytest
import torch

sys.path.append(str(Path(__file__).parents[2] / "tools"))

from benchmark import races, tensors
from benchmark.contenders import Kiln, eager, sweep
from benchmark.families import all_rows
from benchmark.rows import working


def rows(group, **choices):
    return {row.name: row for row in all_rows(Kiln(choices, None), Path()) if row.group == group}


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(tensors, "DEVICE", "cpu")


KERNELS = rows("kernels") | rows("quantisers")


@pytest.mark.parametrize("name", [name for name in KERNELS if not name.endswith("/odd")])
def test_a_row_passes_its_check_and_a_spoilt_result_does_not(name):
    row = KERNELS[name]
    inputs = row.inputs(3, 576)
    (call,) = row.contenders["Kiln"](*inputs).values()
    first, *others = tensors.as_tuple(call())
    row.check(inputs, [first, *others], True)
    with pytest.raises(tensors.WrongResult):
        row.check(inputs, [first * 0 + (100 if first.is_floating_point() else -1), *others], True)


SMALL_SHAPES = {"causal": (1, 2, 40, 32), "paged_decode": (2, 4, 2, 41, 32)}


@pytest.mark.parametrize("name", rows("dot"))
def test_the_contenders_of_a_product_pass_its_check_and_a_spoilt_result_does_not(name):
    row = rows("dot")[name]
    inputs = row.inputs(*SMALL_SHAPES.get(name.partition("/")[0], (8, 64, 13)))
    for contender in row.contenders.keys() - {"Triton"}:  # It needs a GPU.
        for call in working(row.contenders[contender](*inputs)).values():
            output = call()
            row.check(inputs, [output], True)
            output[-1, -1] += 0.1
            with pytest.raises(tensors.WrongResult):
                row.check(inputs, [output], True)


@pytest.mark.parametrize("name", rows("operators"))
def test_a_head_passes_its_check_and_a_spoilt_result_does_not(name):
    row = rows("operators")[name]
    inputs = row.inputs(8, 64, 77)
    *others, last = row.contenders["Kiln"](*inputs)[""]()
    row.check(inputs, [*others, last], True)
    with pytest.raises(tensors.WrongResult):
        row.check(inputs, [*others, last * 1.05], True)
    products = row.contenders["bare products"](*inputs)[""]()
    assert len(products) == 1 + len(others) + ("divergence" in name)


def test_a_race_times_all_at_once_and_gives_each_its_own_result(monkeypatch):
    fields = []

    def seconds_in_turns(works):
        fields.append(len(works))
        return [float(work()) for work in works]

    def absent(x):
        raise ModuleNotFoundError("no module named 'absent'")

    monkeypatch.setattr(races, "seconds_in_turns", seconds_in_turns)
    monkeypatch.setattr("benchmark.rows.with_peak_bytes", lambda work: (work(), 0))
    contenders = {
        "Kiln": sweep(torch.mul, other=(3, 1)),
        "Absent": absent,
        "Unwanted": eager(torch.clone),
        "Wrong": eager(lambda x: x + 1),
    }
    row = races.RacedRow("r", (1,), lambda n: [torch.ones(n)], tensors.exactly(abs), contenders)
    row.withdraw({"Unwanted"})
    ours = row.measure("Kiln")
    assert (ours.status, ours.setting, ours.seconds) == ("ok", "other=1", 1)
    with pytest.raises(ModuleNotFoundError):
        row.measure("Absent")
    assert row.measure("Wrong").status == "wrong"
    assert fields == [3]


def test_trying_schedules():
    row = rows("weights", pack=[0, 2], stages=[2])["q8_0.unpack"]
    inputs = row.inputs(3, 64)
    settings = row.contenders["Kiln"](*inputs)
    assert list(settings) == ["pack=0 stages=2", "pack=2 stages=2"]
    row.check(inputs, [settings["pack=2 stages=2"]()], True)
    with pytest.raises(ValueError, match="pack is 3"):
        rows("weights", pack=[3])["q8_0.unpack"].contenders["Kiln"](*inputs)
