"""Options apart from arguments, and NumPy's scalars wherever a number is taken."""

import json

import kiln
import kiln.torch as kt
import numpy as np
import pytest
import torch

MODULE = kiln.Module.from_string("""
const SHIFT = 0

kernel clash(out y: i64[N], target: i64, stream: i64, warps: i64,
             const emit = 1, const generic = 1):
    grid(1)
    store(y[arange(32)], target + stream + warps + emit + generic)

kernel echo(x: f32[N], out whole: u64[], out real: f64[], a: u64, b: f64, flag: bool, const C = 0):
    grid(1)
    store(whole[()], a + u64(flag) + C + SHIFT)
    store(real[()], b)
""")
clash, echo = map(MODULE.kernel, MODULE.kernel_names)


def test_an_option_that_a_parameter_shadows():
    forward = kiln.Module.from_library("logprob").kernel("forward")
    assert ".target sm_80" in forward.with_options(target="sm_80").compile()
    assert ".target sm_90" in forward.compile()


def test_options_and_arguments_of_the_same_names():
    chosen = clash.with_options(warps=2, emit="report", stream=0)
    assert json.loads(chosen.compile(emit=5, generic=6))["warps"] == 2
    assert chosen(N=1, target=1, stream=20, warps=300, emit=4000, generic=0) == 4321


def test_options_add_up_and_leave_the_first_kernel_alone():
    first = MODULE.kernel("echo", warps=2)
    second = first.with_options(target="sm_80").with_options(unroll=2)
    assert ".target sm_80" in second.compile() and ".reqntid 64" in second.compile()
    assert ".target sm_86" in second.compile(target="sm_86")
    assert ".reqntid 256" in second.with_options(warps=8).compile()
    assert ".target sm_90" in second.with_options(target=None).compile()
    assert ".target sm_90" in first.compile() and ".reqntid 64" in first.compile()


def test_a_schedule_as_text_joins_the_other_options():
    first = MODULE.kernel("echo", schedule="warps=2", prefetch=False)
    assert ".reqntid 64" in first.compile()
    assert ".reqntid 256" in first.with_options(schedule="stages=1, warps=8").compile()
    assert ".reqntid 128" in first.with_options(schedule=None, warps=4).compile()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"taget": "sm_80"}, "no option 'taget'.* target"),
        ({"emit": "sass"}, "'emit' is 'sass'"),
        ({"stream": -1}, "'stream' is -1"),
        ({"warps": 2.5}, "'warps' is 2.5"),
        ({"warps": 3}, "warp count is 3"),
        ({"schedule": {"warps": 2}}, "'schedule' is {'warps': 2}, but it must be text"),
        ({"schedule": "warps=2\0, pack=3"}, "it must be text"),
        ({"schedule": "warps=2, warps=2"}, "gives 'warps' twice"),
        ({"schedule": "stages=3", "prefetch": True}, "'prefetch' asks for stages=2, but"),
        ({"fixed_extents": "M"}, "'M'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        echo.with_options(**options)


@pytest.mark.parametrize("real", [np.float16, np.float32, np.float64, np.longdouble, np.int8])
def test_numpy_scalars_as_arguments(real):
    x = np.ones(1, np.float32)
    result = echo(x, a=np.uint64(2**63), b=real(3), flag=np.True_, C=np.int8(2), SHIFT=np.uint8(4))
    assert (result.whole, result.real) == (2**63 + 7, 3)
    assert clash.outputs(N=np.int64(3)) == [kiln.Output("y", "i64", (3,))]


def test_numpy_scalars_as_options():
    kernel = MODULE.kernel("clash", warps=np.int64(2), unroll=np.uint8(1), prefetch=np.False_)
    assert ".reqntid 64" in kernel.with_options(generic=np.True_).compile()
    result = echo(np.ones(1, np.float32), a=1, b=2, flag=False, stream=np.uint64(0))
    assert result.whole == 1


def test_numpy_scalars_in_a_custom_operator():
    operator = kt.custom_op("test_options::echo", echo, SHIFT=np.int32(4))
    x = torch.ones(1)
    whole, real = operator(x, np.uint64(2**63), np.float32(0.5), flag=np.True_, C=np.int8(2))
    assert (whole.item(), real.item()) == (2**63 + 7, 0.5)


LOGITS, TARGET = torch.linspace(-3, 3, 64).view(4, 16), torch.arange(4)
WEIGHT = torch.linspace(-1, 1, 256).view(16, 16)
LOGPROB = {
    "temperature": np.float16(0.7),
    "logit_scale": np.uint8(200),
    "softcap": np.longdouble(30),
    "extras": np.True_,
    "fast": np.False_,
}
DIVERGENCE = {"beta": np.float32(0.3), "student_scale": np.int64(2), "teacher_softcap": np.half(9)}


@pytest.mark.parametrize(
    ("function", "tensors", "numbers"),
    [
        (kt.sample, [LOGITS], {"seed": np.uint64(2**63), "offset": np.uint64(2**64 - 1)}),
        (kt.sample, [LOGITS], {"seed": np.int8(-1), "top_k": np.uint8(3), "top_p": np.half(0.9)}),
        (kt.sample, [LOGITS], {"seed": np.True_, "temperature": np.longdouble(2)}),
        (kt.log_softmax, [LOGITS], {"fast": np.False_}),
        (kt.logprob, [LOGITS, TARGET], LOGPROB),
        (kt.linear_logprob, [LOGITS, WEIGHT, TARGET], LOGPROB),
        (kt.divergence, [LOGITS, -LOGITS], DIVERGENCE),
        (kt.linear_divergence, [LOGITS, WEIGHT, -LOGITS, WEIGHT], DIVERGENCE),
    ],
)
def test_numpy_scalars_in_the_operators(function, tensors, numbers):
    kinds = {"b": bool, "i": int, "u": int, "f": float}
    plain = {name: kinds[value.dtype.kind](value) for name, value in numbers.items()}
    found, expected = function(*tensors, **numbers), function(*tensors, **plain)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
