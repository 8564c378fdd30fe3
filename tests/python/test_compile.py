"""The operators under `torch.compile(fullgraph=True, dynamic=True)`, with Inductor."""

import kiln
import kiln.torch as kt
import pytest
import torch
from formats import random_hessian
from reference import gradients, leaf, targets

WIDTH, SIZE = 1031, 16


@pytest.fixture(autouse=True)
def fresh_graphs():
    torch.compiler.reset()


def every_loss(hidden, weight, logits, teacher, target, beta, temperature):
    scalars = {"beta": beta, "temperature": temperature}
    return (
        *tuple(kt.logprob(logits, target, temperature=temperature))[:3],
        *tuple(kt.linear_logprob(hidden[0], weight[0], target, temperature=temperature))[:3],
        *kt.divergence(logits, teacher, **scalars),
        *kt.linear_divergence(hidden[1], weight[1], hidden[2], weight[2], **scalars),
    )


def batch(leading, device):
    hidden = [leaf(*leading, SIZE, device=device) for _ in range(3)]
    weight = [leaf(WIDTH, SIZE, device=device) for _ in range(3)]
    logits, teacher = (leaf(*leading, WIDTH, device=device) for _ in range(2))
    inputs = hidden, weight, logits, teacher, targets(*leading, width=WIDTH, device=device)
    return inputs, [*hidden[:2], *weight[:2], logits]


def assert_equals_eager(function, compiled, inputs, trained):
    actual, expected = compiled(*inputs), function(*inputs)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    pair = gradients(actual, trained), gradients(expected, trained)
    assert all(grad.count_nonzero() for grad in pair[0])
    torch.testing.assert_close(*pair, rtol=0, atol=0)


def kernels_made():
    statistics = kiln.cache_statistics()
    return statistics.compiles + statistics.disk_hits


def test_new_batch_shapes_compile_nothing(device):
    compiled = torch.compile(every_loss, fullgraph=True, dynamic=True)
    inputs, trained = batch((2, 5), device)
    assert_equals_eager(every_loss, compiled, (*inputs, 0.5, 0.7), trained)
    before = kernels_made()
    with torch.compiler.set_stance("fail_on_recompile"):
        for leading in ((3, 4), (2, 16), (7, 19)):
            inputs, trained = batch(leading, device)
            assert_equals_eager(every_loss, compiled, (*inputs, 0.5, 0.7), trained)
    assert kernels_made() == before


@pytest.mark.slow
def test_cross_entropies_masks_and_supports(device):
    def losses(hidden, weight, logits, _, target):
        mask, ids = target % 3 > 0, torch.stack([target.abs(), target.abs() // 2], -1)
        options = {"label_smoothing": 0.1, "z_loss": 0.01}
        return (
            kt.cross_entropy(logits, target, **options),
            kt.linear_cross_entropy(hidden[0], weight[0], target, **options),
            kt.linear_logprob(hidden[0], weight[0], target, mask=mask).logprob,
            kt.linear_logprob(hidden[1], weight[1], target, support_ids=ids, score_ids=ids)[-1],
            kt.linear_divergence(hidden[1], weight[1], hidden[2], weight[2], beta=0, mask=mask)[0],
        )

    compiled = torch.compile(losses, fullgraph=True, dynamic=True)
    # The few rows are all kept, and the many are not. An older PyTorch compiles again for that.
    few = (2, 3) if torch.__version__ >= "2.10" else (2, 5)
    for leading, stance in ((few, "default"), ((7, 19), "fail_on_recompile")):
        inputs, trained = batch(leading, device)
        with torch.compiler.set_stance(stance):
            actual, expected = compiled(*inputs), losses(*inputs)
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(gradients(actual, trained), gradients(expected, trained))


def test_new_scalars_take_effect(device):
    def distil(student, teacher, beta, temperature):
        return kt.divergence(student, teacher, beta=beta, temperature=temperature)

    compiled = torch.compile(distil, fullgraph=True, dynamic=True)
    student, teacher = leaf(3, WIDTH, device=device), torch.randn(3, WIDTH, device=device)
    for scalars in ((0.5, 0.7), (0.25, 0.7), (0.0, 2.0)):
        assert_equals_eager(distil, compiled, (student, teacher, *scalars), [student])


@pytest.mark.slow
def test_the_other_operators_and_autocast(device):
    def others(x, y, weight, target):
        with torch.autocast(device, torch.bfloat16):
            projected = kt.linear_logprob(kt.nvfp4_fake_quant(x), weight, target, extras=True)
        return (
            *projected,
            kt.log_softmax(y),
            kt.nvfp4_unpack(*kt.nvfp4_pack(x, None, kt.nvfp4_scale_sweep(x))),
            kt.q8_0_unpack(kt.q8_0_pack(x), dtype=torch.bfloat16),
            kt.sample(y, temperature=0.8, top_k=5, top_p=0.9, seed=3),
        )

    compiled = torch.compile(others, fullgraph=True, dynamic=True)
    for leading in ((2, 5), (3, 7)):
        x, y = (leaf(*leading, 64, device=device) for _ in range(2))
        trained = [x, y, leaf(WIDTH, 64, device=device)]
        target = targets(*leading, width=WIDTH, device=device)
        assert_equals_eager(others, compiled, (*trained, target), trained)


@pytest.mark.slow
def test_the_quantisers_and_their_options(device):
    def quantisers(x, hessian):
        amax = kt.nvfp4_amax(x, stacked=True)
        blocks = kt.nvfp4_scale_sweep(x, amax, hessian=hessian, block_size=32)
        return (
            kt.nvfp4_fake_quant(x, amax, blocks, block_size=32, pass_through_bwd=False),
            kt.nvfp4_fake_quant(
                x, amax[0] / 2, quantize_block_scales=False, pass_through_bwd=False
            ),
            kt.nvfp4_unpack(*kt.nvfp4_pack(x, amax, four_over_six=True)),
            kt.mxfp4_fake_quant(x),
            kt.mxfp4_unpack(*kt.mxfp4_pack(x)),
            kt.q8_0_fake_quant(x),
            kt.q8_0_unpack(kt.q8_0_pack(x).flatten(-2)),
        )

    compiled = torch.compile(quantisers, fullgraph=True, dynamic=True)
    for leading in ((2, 5), (3, 7)):
        x = leaf(*leading, 64, device=device)
        assert_equals_eager(quantisers, compiled, (x, random_hessian(2, 32).to(device)), [x])


@pytest.mark.slow
def test_cuda_graphs(cuda):
    compiled = torch.compile(every_loss, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        inputs, trained = batch((2, 5), cuda)
        assert_equals_eager(every_loss, compiled, (*inputs, 0.5, 0.7), trained)
