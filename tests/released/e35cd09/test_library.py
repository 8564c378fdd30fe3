"""Every library kernel, called as its released signature allows."""

import json

import kiln
import numpy as np
import pytest
import reference
from reference import HERE, log_softmax, near, normal, same

SIGNATURES = json.loads((HERE / "data/library.json").read_text())
X, TEACHER, TARGET = normal(3, 48), normal(3, 48, seed=1), np.array([5, 47, 0])
PARTS = (slice(0, 16), slice(16, 48))
ROWS = np.arange(3)


def kernel(name):
    module, _, name = name.partition(".")
    return kiln.Module.from_library(module).kernel(name)


@pytest.mark.parametrize("released", SIGNATURES, ids=lambda released: released["name"])
def test_signature(released):
    """A kernel may gain optional inputs and defaults after its last parameter, and types."""
    today = kernel(released["name"])
    for name, choices in released["types"].items():
        assert today.type_parameters[name][0] == choices[0]
        assert set(today.type_parameters[name]) >= set(choices)
    assert set(today.extents) >= set(released["extents"])

    count = len(released["parameters"])
    for old, new in zip(released["parameters"], today.parameters[:count], strict=True):
        assert (new.name, new.kind, new.dtype) == (old["name"], old["kind"], old["dtype"])
        assert len(new.shape) == len(old["shape"] or ()) and new.optional >= old["optional"]
        assert new.default is not None or old["default"] is None
        if old["default"] in ("0", "1.0", "False"):
            assert new.default == old["default"]
    for new in today.parameters[count:]:
        assert new.kind != "out" and (new.optional or new.default is not None)


def test_logprob():
    scalars = {"temperature": 0.7, "logit_scale": 1.5, "softcap": 5.0}
    log_p, z = log_softmax(X, *scalars.values())
    p = np.exp(log_p)
    expected = {
        "logprob": log_p[ROWS, TARGET],
        "log_z": (z - log_p)[:, 0],
        "entropy": -(p * log_p).sum(1),
        "log_sum_sq_probs": np.log((p * p).sum(1)),
        "mean_logit": z.mean(1),
        "is_top1": X.argmax(1) == TARGET,
    }
    fold = kernel("logprob.fold")
    states = [fold(X[:, part], TARGET, vocab_start=part.start, **scalars) for part in PARTS]
    assert states[0].shape == (3, 11)
    for result in (
        kernel("logprob.forward")(X, TARGET, **scalars),
        kernel("logprob.finish")(kernel("logprob.merge")(np.stack(states)), TARGET),
    ):
        assert result._fields == tuple(expected)
        near(np.array(result, np.float64), np.array(list(expected.values())))


def test_logprob_in_chunks_with_defaults():
    log_p, _ = log_softmax(X)
    state = None
    for part in PARTS:
        state = kernel("logprob.fold")(X[:, part], TARGET, state, None, part.start, STATE=5)
    logprob, log_z = np.empty((2, 3), np.float32)
    kernel("logprob.finish").launch(state, TARGET, logprob, log_z)
    near(logprob, log_p[ROWS, TARGET])
    gradient = kernel("logprob.backward")(X, TARGET, log_z, np.ones(3, np.float32), FAST=True)
    near(gradient, np.eye(48)[TARGET] - np.exp(log_p))


def test_divergence():
    (log_s, _), (log_p, _) = log_softmax(X), log_softmax(TEACHER)
    s, p = np.exp(log_s), np.exp(log_p)
    log_m = np.log(0.75 * s + 0.25 * p)
    expected = {
        0: p * (log_p - log_s),
        0.25: 0.25 * p * (log_p - log_m) + 0.75 * s * (log_s - log_m),
        1: s * (log_s - log_p),
    }
    parts = [(X[:, part], TEACHER[:, part]) for part in PARTS]
    state = kernel("divergence.merge")(np.stack([kernel("divergence.fold")(*x) for x in parts]))
    mixtures = np.stack([kernel("divergence.mix")(*x, state, beta=0.25) for x in parts])
    assert state.shape == (3, 9) and mixtures.shape == (2, 3, 2)
    for beta, terms in expected.items():
        whole = kernel("divergence.forward")(X, TEACHER, beta=beta)
        for divergence, entropy, saved in (
            whole,
            kernel("divergence.finish")(state, mixtures, beta=beta),
        ):
            near(divergence, terms.sum(1))
            near(entropy, -(s * log_s).sum(1))
            assert saved.shape == (3, 5)
        if beta == 0:
            ones = np.ones(3, np.float32)
            near(kernel("divergence.backward")(X, TEACHER, whole.saved, ones, beta=0), s - p)


def test_softmax():
    log_p, _ = log_softmax(X)
    near(kernel("softmax.log_softmax")(X), log_p)
    stats = np.stack([kernel("softmax.shard_stats")(X[:, part]) for part in PARTS])
    top = X[:, :16].max(1, keepdims=True)
    near(stats[0], np.hstack([top, np.exp(X[:, :16] - top).sum(1, keepdims=True)]))
    near(kernel("softmax.apply_stats")(X[:, 16:], stats), log_p[:, 16:])


def test_nvfp4():
    """NumPy has no 8-bit float, so test_torch.py has `pack` and `unpack`."""
    amax = np.zeros((), np.float32)
    kernel("nvfp4.amax")(X, amax)
    assert amax == abs(X).max()
    same(kernel("nvfp4.fake_quant")(X, amax), reference.nvfp4(X, amax)[3])

    def errors(block_amax):
        values = reference.nvfp4(X, amax, block_amax)[3]
        return ((values - X) ** 2).reshape(3, 3, 16).sum(-1)

    swept = kernel("nvfp4.scale_sweep")(X, amax)
    scales = np.unique(reference.e4m3(np.geomspace(2.0**-9, 448, 2000))).astype(np.float32)
    near(errors(swept), np.min([errors(np.full((3, 3), amax * c / 448)) for c in scales], 0))
    same(kernel("nvfp4.fake_quant_static")(X, swept, amax), reference.nvfp4(X, amax, swept)[3])


def test_q8_0():
    packed, values = reference.q8_0(normal(3, 64))
    same(kernel("q8_0.pack")(normal(3, 64)), packed)
    same(kernel("q8_0.unpack")(packed, T="f32"), values)


def test_sampling():
    """Rows of one distribution, with a seed each: greedy, top-k, top-p and unfiltered."""
    logits = np.tile(np.log(np.array([0.1, 0.4, 0.2, 0.3], np.float32)), (64, 1))
    tokens = kernel("sampling.sample")(
        logits,
        np.tile(np.array([0, 1, 1, 1], np.float32), 16),
        np.tile(np.array([0, 2, 0, 0], np.int32), 16),
        np.tile(np.array([1, 1, 0.3, 1], np.float32), 16),
        np.arange(64, dtype=np.uint64),
        np.zeros(64, np.uint64),
    )
    greedy, top_k, top_p, free = (set(column) for column in tokens.reshape(16, 4).T)
    assert greedy == top_p == {1} and top_k == {1, 3} and {1, 3} != free <= {0, 1, 2, 3}

    draft, sampled = (
        np.array([[1, 2], [1, 2]], np.int32),
        np.array([[1, 2, 3], [1, 5, 2]], np.int32),
    )
    same(kernel("sampling.accept")(draft, sampled), [3, 2])
