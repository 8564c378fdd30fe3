"""`sample` and `accept`."""

import kiln
import kiln.torch as kt
import pytest
import torch


def test_temperature_zero_takes_the_maximum(device):
    logits = torch.randn(2, 3, 8, device=device)
    assert torch.equal(kt.sample(logits, temperature=0), logits.argmax(-1))
    assert torch.equal(kt.sample(logits[0, 0], top_k=1), logits[0, 0].argmax())


def test_rows_with_one_seed_draw_from_the_filtered_distribution(device):
    rows = 64
    logits = torch.tensor([0.3, 0.1, 0.4, 0.2, 0, 0, 0, 0], device=device).log().expand(rows, 8)
    counts = kt.sample(logits.contiguous(), top_k=3, top_p=0.7, seed=1).bincount(minlength=8)
    # Top-k leaves 4/9, 3/9 and 2/9, and top-p the first two. The bound is four deviations.
    assert counts[0] + counts[2] == rows
    assert abs(counts[2] - rows * 4 / 7) < 16


def test_a_row_depends_on_its_own_values_alone(device):
    logits = torch.randn(16, 8, device=device)
    options = {
        "temperature": torch.rand(16, device=device) + 1,
        "seed": torch.arange(16, device=device),
        "offset": torch.arange(16, device=device).flip(0),
    }
    flipped = {name: value.flip(0) for name, value in options.items()}
    assert torch.equal(kt.sample(logits, **options), kt.sample(logits.flip(0), **flipped).flip(0))


def test_a_number_gives_each_row_a_seed_of_its_own(device):
    logits, seed = torch.zeros(8, 8, device=device), 2**64 - 2**33
    seeds = torch.tensor([(seed + i * 2**32) % 2**64 for i in range(8)], dtype=torch.uint64)
    assert torch.equal(kt.sample(logits, seed=seed), kt.sample(logits, seed=seeds.to(device)))


def test_without_a_seed_it_follows_pytorchs_generator(device):
    logits = torch.zeros(32, 8, device=device)
    torch.manual_seed(5)
    first, second = kt.sample(logits), kt.sample(logits)
    torch.manual_seed(5)
    assert torch.equal(kt.sample(logits), first)
    assert not torch.equal(first, second)


def test_accept(device):
    draft = torch.tensor([[1, 2], [1, 2], [1, 2]], device=device)
    sampled = torch.tensor([[0, 2, 3], [1, 0, 3], [1, 2, 3]], device=device)
    assert kt.accept(draft, sampled).tolist() == [1, 2, 3]


def test_accept_matches_no_padding_and_no_id_that_is_equal_in_its_low_bits(device):
    pairs = [(-1, -1), (-100, -100), (-(2**63), 0), (2**32 + 5, 5), (5, 2**32 + 5), (0, 0)]
    draft = torch.tensor([[1, drafted] for drafted, _ in pairs], device=device)
    sampled = torch.tensor([[1, drawn, -1] for _, drawn in pairs], device=device)
    assert kt.accept(draft, sampled).tolist() == [2, 2, 2, 2, 2, 3]
    narrow = kt.accept(draft[:2].int(), sampled[:2])
    assert narrow.tolist() == [2, 2] and narrow.dtype == torch.int64


def test_it_traces_whole(device):
    def draw(logits):
        return kt.sample(logits, temperature=0.8, top_k=5, top_p=0.9, seed=3, offset=7)

    logits = torch.randn(4, 8, device=device)
    compiled = torch.compile(draw, fullgraph=True, dynamic=True, backend="aot_eager")
    assert torch.equal(compiled(logits), draw(logits))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 0.5}, "'top_k' is 0.5"),
        ({"top_p": torch.ones(3)}, r"'top_p' has shape \[3\]"),
        ({"seed": torch.ones(2)}, "'seed' has dtype torch.float32"),
        ({"offset": 2**70}, "'offset' is"),
        ({"temperature": "hot"}, "'temperature' is of type str"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        kt.sample(torch.zeros(2, 8), **options)
