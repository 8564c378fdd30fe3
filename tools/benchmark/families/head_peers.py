"""The peers' losses of a head, each as a mean over the tokens that count."""

from torch import Tensor

_IGNORED = -100


def quack(hidden: Tensor, weight: Tensor, target: Tensor, chunk: int) -> Tensor:
    from quack.linear_cross_entropy import chunked_linear_cross_entropy

    loss: Tensor = chunked_linear_cross_entropy(hidden, weight, target, chunk, tuned=False)
    return loss


def liger(*inputs: Tensor, budget: int) -> Tensor:
    from liger_kernel.ops import LigerFusedLinearCrossEntropyFunction

    defaults = (
        None,
        None,
        _IGNORED,
        0.0,
        0.0,
        "mean",
        None,
        False,
        None,
        False,
        False,
        False,
        None,
        None,
    )
    loss: Tensor = LigerFusedLinearCrossEntropyFunction.apply(*inputs, *defaults, budget)[0]
    return loss


def liger_by_token(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    from liger_kernel.ops import LigerFusedLinearScaledCrossEntropyFunction

    losses: Tensor = LigerFusedLinearScaledCrossEntropyFunction.apply(hidden, weight, target)
    return losses.sum() / (target != _IGNORED).sum()


def trl(hidden: Tensor, weight: Tensor, target: Tensor, chunk: int) -> Tensor:
    """Its trainers pick out the tokens that count, as this does."""
    from trl.kernels import ChunkedLogProbFunction

    mask, options = target != _IGNORED, (1.0, chunk, None, 1.0, ("entropy",), None, None)
    logprob: Tensor = ChunkedLogProbFunction.apply(
        hidden[mask], weight, None, target[mask], *options
    )[0]
    return -logprob.mean()


def trl_divergence(*inputs: Tensor, beta: float) -> Tensor:
    from trl.kernels.chunked_divergence import ChunkedDivergenceFunction

    values: Tensor = ChunkedDivergenceFunction.apply(*inputs[:2], None, *inputs[2:], None, beta)[0]
    return values.mean()


def liger_divergence(*inputs: Tensor, beta: float) -> Tensor:
    from liger_kernel.ops import LigerFusedLinearJSDFunction

    options = (None, beta, _IGNORED, 1.0, None, None, None)
    loss: Tensor = LigerFusedLinearJSDFunction.apply(*inputs, *options)
    return loss
