"""The searches for each NVFP4 block's scale."""

import functools
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from ..contenders import MODEL_OPTIMIZER, Kiln, Settings, eager, like_first_input
from ..rows import DeviceRow
from ..tensors import WrongResult, divide, empty, randn
from . import nvfp4_format as nvfp4
from .nvfp4 import weights
from .nvfp4_format import BLOCK
from .quantisers import PEER_OUTLIERS, quantiser_rows

_CHECK_STRIDE = 97  # An exhaustive search of every row would take seconds.
_SAMPLES = 512


def _weights_and_hessian(height: int, width: int) -> list[Tensor]:
    """The inputs' channels have log-normal sizes, and those of a block are correlated."""
    noise = functools.partial(randn, width // BLOCK, dtype=torch.float32)
    inputs = (noise(_SAMPLES, BLOCK) + noise(_SAMPLES, 1)) * noise(1, BLOCK).exp()
    return [*weights(height, width), inputs.mT @ inputs / _SAMPLES]


def _kiln_sweep(
    launch: Callable[..., object], x: Tensor, global_amax: Tensor, *hessian: Tensor
) -> Tensor:
    block_amax = empty(len(x), x.shape[1] // BLOCK)
    launch(x, global_amax, block_amax, *hessian)
    return block_amax


def _optimizer_sweep(x: Tensor, global_amax: Tensor, *hessian: Tensor) -> object:
    from modelopt.torch.kernels.quantization.gemm import nvfp4_fp8_sweep as sweeps

    run = sweeps.nvfp4_fp8_scale_sweep_hessian if hessian else sweeps.nvfp4_fp8_scale_sweep
    return run(x, global_amax, *hessian).view(len(x), -1)


def _optimizer_four_over_six(x: Tensor, global_amax: Tensor) -> Settings:
    """As its recipe runs it, but for each block's largest magnitude, which it is handed."""
    from modelopt.torch.kernels.quantization.gemm import static_blockwise_fp4_fake_quant
    from modelopt.torch.quantization.calib import MseCalibrator

    largest = nvfp4.block_amax(x).view(-1, 1)
    quantise = functools.partial(
        static_blockwise_fp4_fake_quant, global_amax=global_amax, fp8_max_for_normalization=256.0
    )

    def search() -> object:
        calibrator = MseCalibrator(largest, 0, 0.5, 1.0, 1.5, quantise)
        calibrator.collect(x.view(-1, BLOCK))
        return calibrator.compute_amax().view(len(x), -1)

    return {"": search}


def _loss(x: Tensor, step: Tensor, hessian: Tensor | None = None) -> Tensor:
    errors = (nvfp4.rounded(x, step) - nvfp4.blocks(x)).double()
    if hessian is None:
        return errors.square().sum(2)
    return torch.einsum("rbi,bij,rbj->rb", errors, hessian.double(), errors)


def _require_least(found: Tensor, losses: Iterable[Tensor], ours: bool) -> None:
    least = functools.reduce(torch.minimum, losses)
    worse = int((~(found <= least * 1.0001)).sum())
    if worse > (0 if ours else PEER_OUTLIERS * least.numel()):
        raise WrongResult(f"{worse:,} of {least.numel():,} blocks have a better scale")


def _check_sweep(inputs: Sequence[Tensor], outputs: Sequence[Tensor], ours: bool) -> None:
    x, global_amax, *hessian = inputs
    x, step = x[::_CHECK_STRIDE], nvfp4.steps(outputs[0][::_CHECK_STRIDE], global_amax)
    scales = torch.arange(1, 127, device=x.device).byte().view(torch.float8_e4m3fn).float()
    tried = (scale.expand_as(step) * nvfp4.global_scale(global_amax) for scale in scales)
    _require_least(_loss(x, step, *hessian), (_loss(x, other, *hessian) for other in tried), ours)


def _four_over_six_steps(largest: Tensor, global_amax: Tensor) -> Tensor:
    global_scale = divide(global_amax, 6 * 256)
    scales = (largest / (6 * global_scale)).clamp(2**-9, 448).to(torch.float8_e4m3fn)
    return scales.float() * global_scale


def _both_steps(x: Tensor, global_amax: Tensor) -> list[Tensor]:
    return [_four_over_six_steps(share * nvfp4.block_amax(x), global_amax) for share in (1, 1.5)]


def _check_choice(inputs: Sequence[Tensor], outputs: Sequence[Tensor], ours: bool) -> None:
    x, global_amax = inputs[0][::_CHECK_STRIDE], inputs[1]
    found = _loss(x, _four_over_six_steps(outputs[0][::_CHECK_STRIDE], global_amax))
    _require_least(found, (_loss(x, step) for step in _both_steps(x, global_amax)), ours)


def _check_chosen_values(inputs: Sequence[Tensor], outputs: Sequence[Tensor], ours: bool) -> None:
    x, y = inputs[0][::_CHECK_STRIDE], nvfp4.blocks(outputs[0][::_CHECK_STRIDE])
    steps = _both_steps(x, inputs[1])
    losses = [_loss(x, step) for step in steps]
    matches = [(nvfp4.rounded(x, step).to(x.dtype) == y).all(2) for step in steps]
    found = torch.where(torch.stack(matches), torch.stack(losses), torch.inf).amin(0)
    _require_least(found, losses, ours)


def rows(kiln: Kiln) -> list[DeviceRow]:
    row = functools.partial(quantiser_rows, kiln)
    sweeps = {MODEL_OPTIMIZER: eager(_optimizer_sweep)}
    return [
        *row("nvfp4.scale_sweep", weights, _kiln_sweep, _check_sweep, sweeps),
        *row("nvfp4.scale_sweep/hessian", _weights_and_hessian, _kiln_sweep, _check_sweep, sweeps),
        *row(
            "nvfp4.scale_sweep/four-over-six",
            weights,
            _kiln_sweep,
            _check_choice,
            {MODEL_OPTIMIZER: _optimizer_four_over_six},
            FOUR_OVER_SIX=True,
        ),
        *row(
            "nvfp4.fake_quant/four-over-six",
            weights,
            like_first_input,
            _check_chosen_values,
            {},
            bytes_per_element=4,
            FOUR_OVER_SIX=True,
        ),
    ]
