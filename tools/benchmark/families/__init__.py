"""The rows, a file for each family. A peer may be absent, so it is imported where it is used."""

from pathlib import Path

import torch

from ..contenders import Kiln, eager
from ..results import COPY, SWEEPS
from ..rows import DeviceRow, Row
from ..tensors import exactly, randn
from . import (
    attention,
    divergence,
    head,
    latency,
    logprob,
    mxfp4,
    nvfp4,
    nvfp4_searches,
    nvfp4_stacked,
    plain,
    products,
    q8_0,
    sampling,
    softmax,
)

_COPY_ELEMENTS = 1 << 29


def all_rows(kiln: Kiln, build: Path) -> list[Row]:
    copy = DeviceRow(
        COPY,
        (_COPY_ELEMENTS,),
        inputs=lambda elements: [randn(elements)],
        check=exactly(lambda x: x),
        contenders={COPY: eager(torch.clone)},
        bytes_per_element=4,
        group="copy",
    )
    quantisers = (nvfp4, nvfp4_searches, nvfp4_stacked, mxfp4, q8_0)
    kernels = (logprob, divergence, softmax, sampling, *quantisers, plain, products, attention)
    rows: list[Row] = [copy, *(row for family in kernels for row in family.rows(kiln))]
    # The sweeps are the most of a run, so they go last in case it is cut short.
    return sorted([*rows, *head.rows(), *latency.rows(build)], key=lambda r: r.group in SWEEPS)
