"""Fine-tunes or distils a small language model, with Kiln's losses and with plain PyTorch's.

Each run starts from the same weights and sees the same batches, so the losses should agree. Needs
the `transformers` package, and downloads the models.
"""

import argparse
import copy
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import kiln.torch as kt
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear
from transformers import AutoModelForCausalLM, AutoTokenizer

Loss = Callable[..., Tensor]


def kiln_finetune(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return kt.linear_cross_entropy(hidden, weight, target)


def plain_finetune(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return cross_entropy(linear(hidden, weight).flatten(0, -2).float(), target.flatten())


def kiln_distil(
    hidden: Tensor, weight: Tensor, teacher: tuple[Tensor, Tensor], beta: float, temperature: float
) -> Tensor:
    result = kt.linear_divergence(hidden, weight, *teacher, beta=beta, temperature=temperature)
    return result.divergence.mean()


def plain_distil(
    hidden: Tensor, weight: Tensor, teacher: tuple[Tensor, Tensor], beta: float, temperature: float
) -> Tensor:
    def kl(log_a: Tensor, log_b: Tensor) -> Tensor:
        return (log_a.exp() * (log_a - log_b)).sum(-1).mean()

    log_s = (linear(hidden, weight).float() / temperature).log_softmax(-1)
    log_p = (linear(*teacher).float() / temperature).log_softmax(-1)
    if beta in (0, 1):
        return kl(log_s, log_p) if beta else kl(log_p, log_s)
    log_m = torch.logaddexp(log_s + math.log(1 - beta), log_p + math.log(beta))
    return beta * kl(log_p, log_m) + (1 - beta) * kl(log_s, log_m)


def head_of(model: torch.nn.Module, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The last hidden state, and the weight that would turn it into logits."""
    hidden = model.get_submodule(str(model.base_model_prefix))(tokens, use_cache=False)[0]
    return hidden, model.get_submodule("lm_head").get_parameter("weight")


def train(
    model: torch.nn.Module,
    loss_of: Loss,
    steps: Sequence[tuple[Tensor, tuple[object, ...]]],
    learning_rate: float,
) -> list[float]:
    """A step is a batch of tokens, and the loss's arguments after the hidden state and weight."""
    model = copy.deepcopy(model).eval()  # Dropout would make the runs differ.
    optimizer = torch.optim.AdamW(model.parameters(), lr=learning_rate, fused=True)
    losses = []
    for tokens, arguments in steps:
        loss = loss_of(*head_of(model, tokens), *arguments)
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        print(".", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return losses


def batches(tokens: Tensor, count: int, rows: int, length: int) -> list[Tensor]:
    """Random windows of the text. Their length varies, as that of real batches does."""
    generator = torch.Generator().manual_seed(0)
    starts = torch.randint(len(tokens) - length, (count, rows, 1), generator=generator)
    return [tokens[starts[i] + torch.arange(length + 1 - i % 4)] for i in range(count)]


def report(runs: dict[str, list[float]], tolerance: float) -> bool:
    print("step" + "".join(f"{name:>16}" for name in runs))
    table = torch.tensor(list(runs.values()), dtype=torch.float64).T
    for step, losses in enumerate(table.tolist(), start=1):
        print(f"{step:4}" + "".join(f"{loss:16.6f}" for loss in losses))
    worst = (table / table[:, :1] - 1).abs().max().item()
    print(f"largest relative difference from plain PyTorch: {worst:.1e}")
    return worst <= tolerance


def best_device() -> str:
    """The first GPU that Kiln supports, else the CPU."""
    for index in range(torch.cuda.device_count()):
        if torch.cuda.get_device_capability(index) >= (8, 0):
            return f"cuda:{index}"
    return "cpu"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    option = parser.add_argument
    option("task", choices=("finetune", "distil"))
    option("--model", default="distilbert/distilgpt2", help="the model to train")
    option("--teacher", default="openai-community/gpt2", help="one with the same vocabulary")
    option("--text", type=Path, default=Path(__file__).parents[2] / "LICENSE", help="to train on")
    option("--steps", type=int, default=20, help="for each run")
    option("--batch", type=int, default=2, help="sequences in a step")
    option("--length", type=int, default=24, help="of the longest sequence, at least 5")
    option("--learning-rate", type=float, default=5e-5, help="AdamW's")
    option("--beta", type=float, default=0.5, help="0 is forward KL, 1 reverse, and between is JSD")
    option("--temperature", type=float, default=1.0, help="of both models, in distillation")
    option("--tolerance", type=float, default=1e-3, help="fail if the losses differ by more")
    option("--device", default=best_device(), help="to run on")
    return parser.parse_args()


def main() -> int:
    options = parse_options()

    def load(name: str) -> torch.nn.Module:
        model: torch.nn.Module = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        return model.to(options.device)

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    text = " ".join(options.text.read_text().split())
    tokens = torch.tensor(tokenizer.encode(text, verbose=False), device=options.device)
    if not 5 <= options.length < len(tokens):
        sys.exit(
            f"--length is {options.length}, but it must be 5 to {len(tokens) - 1} for this text"
        )
    windows = batches(tokens, options.steps, options.batch, options.length)

    plain: Loss
    fused: Loss
    steps: list[tuple[Tensor, tuple[object, ...]]]
    if options.task == "finetune":
        plain, fused = plain_finetune, kiln_finetune
        steps = [(window[:, :-1], (window[:, 1:],)) for window in windows]
    else:
        plain, fused = plain_distil, kiln_distil
        teacher, scalars = (
            load(options.teacher).requires_grad_(False),
            (options.beta, options.temperature),
        )
        steps = [(window, (head_of(teacher, window), *scalars)) for window in windows]

    compiled = torch.compile(fused, fullgraph=True, dynamic=True)
    losses = {"plain PyTorch": plain, "Kiln": fused, "Kiln, compiled": compiled}
    model = load(options.model)
    runs = {name: train(model, loss, steps, options.learning_rate) for name, loss in losses.items()}
    return 0 if report(runs, options.tolerance) else 1


if __name__ == "__main__":
    sys.exit(main())
