"""Kiln's kernels as PyTorch operators, which work in eager mode and under `torch.compile`."""

import torch as _torch

if _torch.__version__ < "2.6.0.dev0":
    raise ImportError(f"found PyTorch {_torch.__version__}, but kiln.torch needs 2.6 or later")

from kiln.torch._cross_entropy import cross_entropy, linear_cross_entropy
from kiln.torch._custom_op import custom_op
from kiln.torch._divergence import Divergence, divergence
from kiln.torch._linear_divergence import linear_divergence
from kiln.torch._linear_logprob import ScoredLogprob, linear_logprob
from kiln.torch._log_softmax import log_softmax
from kiln.torch._logprob import Logprob, logprob
from kiln.torch._mxfp4 import MXFP4, mxfp4_fake_quant, mxfp4_pack, mxfp4_unpack
from kiln.torch._nvfp4 import (
    NVFP4,
    nvfp4_amax,
    nvfp4_fake_quant,
    nvfp4_pack,
    nvfp4_scale_sweep,
    nvfp4_unpack,
)
from kiln.torch._q8_0 import q8_0_fake_quant, q8_0_pack, q8_0_unpack
from kiln.torch._sampling import accept, sample

__all__ = [
    "MXFP4",
    "NVFP4",
    "Divergence",
    "Logprob",
    "ScoredLogprob",
    "accept",
    "cross_entropy",
    "custom_op",
    "divergence",
    "linear_cross_entropy",
    "linear_divergence",
    "linear_logprob",
    "log_softmax",
    "logprob",
    "mxfp4_fake_quant",
    "mxfp4_pack",
    "mxfp4_unpack",
    "nvfp4_amax",
    "nvfp4_fake_quant",
    "nvfp4_pack",
    "nvfp4_scale_sweep",
    "nvfp4_unpack",
    "q8_0_fake_quant",
    "q8_0_pack",
    "q8_0_unpack",
    "sample",
]
