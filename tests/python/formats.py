"""The quantised formats by their definitions, on the CPU, whose division is IEEE's."""

import torch

FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
SCALES = torch.arange(1, 127, dtype=torch.uint8).view(torch.float8_e4m3fn).float()


def blocks_of(x, size):
    return x.detach().cpu().float().unflatten(-1, (-1, size))


def rounded(x, step):
    """To multiples of each block's step. Of two nearest codes, `argmin` takes the even one."""
    step = step[..., None]
    blocks, levels = blocks_of(x, x.shape[-1] // step.shape[-2]), FP4[[0, 2, 4, 6, 1, 3, 5, 7]]
    nearest = levels[((blocks / step).abs()[..., None] - levels).abs().argmin(-1)]
    return (nearest.copysign(blocks) * step).flatten(-2).to(x.device, x.dtype)


def nvfp4(x, global_amax=None, block_amax=None, size=16, top=448):
    b = blocks_of(x, size).abs().amax(-1) if block_amax is None else block_amax.cpu()
    g = (b.max() if global_amax is None else global_amax.cpu()) / (6 * top)
    return rounded(x, (b / (6 * g)).clamp(2**-9, 448).to(torch.float8_e4m3fn).float() * g)


def nvfp4_losses(x, global_amax, block_amax, hessian, top=448):
    size = hessian.shape[-1]
    errors = blocks_of(nvfp4(x.float(), global_amax, block_amax, top=top) - x, size).double()
    return torch.einsum("...bi,bij,...bj->...b", errors, hessian.cpu().double(), errors)


def random_hessian(blocks, size=16):
    inputs = (torch.randn(blocks, 64, size) + 1) * torch.randn(blocks, 1, size).exp()
    return inputs.mT @ inputs


def mxfp4(x):
    """The values, and the exponents of the scales."""
    exponents = blocks_of(x, 32).abs().amax(-1).double().log2().floor().float() - 2
    return rounded(x, 2**exponents), exponents


def q8_0(x):
    """The values, and the bytes. Random values in f32 meet no ties."""
    blocks = blocks_of(x, 32)
    d = blocks.abs().amax(-1, keepdim=True) / 127
    codes = (blocks * (1 / d)).round()
    packed = torch.cat([d.half().view(torch.uint8), codes.char().view(torch.uint8)], -1)
    return (codes * d.half()).flatten(-2).to(x.device), packed.to(x.device)
