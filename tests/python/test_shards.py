"""A vocabulary sharded over gloo processes, and over a NCCL group of one."""

import multiprocessing
from datetime import timedelta
from unittest import mock

import kiln
import kiln.torch as kt
import pytest
import reference
import torch
import torch.distributed as dist
from reference import assert_near, gradients, leaf, targets

WIDTH, WORLD = 1031, 4
EDGES = {2: (0, 700, WIDTH), 3: (0, 1, 600, WIDTH), 4: (0, 300, 300, 905, WIDTH)}
OPERATORS = kt.logprob, kt.linear_logprob, kt.log_softmax
REPLICATED = ("logprob", "linear", "grad_hidden")


def problem(device):
    torch.manual_seed(0)
    tensors = [leaf(*shape, device=device) for shape in ((2, 3, WIDTH), (2, 3, 8), (WIDTH, 8))]
    return *tensors, targets(2, 3, width=WIDTH, device=device), torch.randn(2, 3, WIDTH).to(device)


def collect(outputs, inputs, upstream):
    """What a rank has, with the vocabulary as the last axis of whatever is sharded."""
    (logprob, linear, log_softmax), (logits, hidden, weight) = outputs, inputs
    grad_hidden, grad_weight = gradients(linear, [hidden, weight])
    return {
        "logprob": torch.stack(logprob[:3]).detach(),
        "linear": torch.stack(linear[:3]).detach(),
        "log_softmax": log_softmax.detach(),
        "grad_logits": gradients(logprob, [logits])[0],
        "grad_hidden": grad_hidden,
        "grad_weight": grad_weight.T,
        "grad_x": torch.autograd.grad(log_softmax, logits, upstream)[0],
    }


def run_shard(group, start, stop, device="cpu", operators=OPERATORS):
    logits, hidden, weight, target, upstream = problem(device)
    inputs = [
        x.detach().requires_grad_() for x in (logits[..., start:stop], hidden, weight[start:stop])
    ]
    logprob, linear_logprob, log_softmax = operators
    options = {"temperature": 0.7, "group": group, "vocab_start": start}
    with (
        mock.patch.object(dist, "all_gather", wraps=dist.all_gather) as gathers,
        mock.patch.object(dist, "all_reduce", wraps=dist.all_reduce) as reduces,
    ):
        outputs = (
            logprob(inputs[0], target, **options),
            linear_logprob(*inputs[1:], target, **options),
            log_softmax(inputs[0], group=group),
        )
    assert (gathers.call_count, reduces.call_count) == (len(outputs), 0)
    return collect(outputs, inputs, upstream[..., start:stop])


def assert_agrees_with_one_process(ranks, device="cpu"):
    *inputs, target, upstream = problem(device)
    logits, hidden, weight = inputs
    outputs = (
        reference.logprob(logits, target, 0.7),
        reference.logprob(hidden @ weight.T, target, 0.7),
        logits.double().log_softmax(-1),
    )
    for name, expected in collect(outputs, inputs, upstream).items():
        parts = [rank[name] for rank in ranks]
        if name in REPLICATED:
            assert all(torch.equal(part, parts[0]) for part in parts), name
        assert_near(parts[0] if name in REPLICATED else torch.cat(parts, -1), expected, 1e-5)


def work(rank, folder):
    torch.set_num_threads(1)
    store, timeout = dist.FileStore(str(folder / "store"), WORLD), timedelta(minutes=5)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=WORLD, timeout=timeout)
    for size, edges in EDGES.items():
        # The last ranks, so that a rank in the group is not its rank in the world.
        group = dist.new_group(list(range(WORLD - size, WORLD)))
        if (index := dist.get_rank(group)) >= 0:
            torch.save(run_shard(group, *edges[index : index + 2]), folder / f"{size}.{index}")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    # Importing PyTorch is most of the cost, so it is done once.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "kiln.torch", "torch._dynamo"])
    with mock.patch.dict("os.environ", GLOO_SOCKET_IFNAME="lo"):
        torch.multiprocessing.start_processes(work, (folder,), WORLD, start_method="forkserver")
    return folder


@pytest.mark.parametrize("size", EDGES)
def test_unequal_shards(results, size):
    assert_agrees_with_one_process([torch.load(results / f"{size}.{i}") for i in range(size)])


@pytest.fixture
def group_of_one(device, monkeypatch):
    for backend in ("GLOO", "NCCL"):
        monkeypatch.setenv(f"{backend}_SOCKET_IFNAME", "lo")
    backend = "nccl" if device == "cuda" else "gloo"
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    yield dist.group.WORLD
    dist.destroy_process_group()


def test_a_group_of_one(device, group_of_one):
    assert_agrees_with_one_process([run_shard(group_of_one, 0, WIDTH, device)], device)
    logits, _, _, target, _ = problem(device)
    with pytest.raises(kiln.ArgumentError, match="'vocab_start' is missing"):
        kt.logprob(logits, target, group=group_of_one)


@pytest.mark.slow
def test_a_group_compiles(device, group_of_one):
    compiled = [torch.compile(op, fullgraph=True, dynamic=True) for op in OPERATORS]
    assert_agrees_with_one_process([run_shard(group_of_one, 0, WIDTH, device, compiled)], device)
