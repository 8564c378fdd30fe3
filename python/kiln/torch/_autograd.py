"""What the operators' backward functions share."""

from typing import Any

from torch import Tensor


def gradients(ctx: Any, *leading: Tensor) -> tuple[Tensor | None, ...]:
    """One entry for each input: the gradients of the first ones where needed, and else None."""
    return tuple(
        leading[index] if needed and index < len(leading) else None
        for index, needed in enumerate(ctx.needs_input_grad)
    )
