"""A vocabulary sharded over gloo processes or a NCCL group of one, and DTensor heads."""

import multiprocessing
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

import kiln
import kiln.torch as kt
import pytest
import reference
import torch
import torch.distributed as dist
import torch.nn.functional as F
from reference import assert_near, gradients, leaf, project, targets

WIDTH, WORLD = 1031, 4
EDGES = {2: (0, 700, WIDTH), 3: (0, 1, 600, WIDTH), 4: (0, 300, 300, 905, WIDTH)}
BETAS = {"forward": 0, "jsd": 0.5, "reverse": 1}


def problem(device, columns=slice(None)):
    """`near` and `teacher` make distributions that are near the first ones."""
    torch.manual_seed(0)
    logits, hidden, weight = torch.randn(2, 9, WIDTH), torch.randn(2, 9, 8), torch.randn(WIDTH, 8)
    sharded = {
        "logits": logits,
        "near": logits + torch.randn_like(logits) / 100,
        "upstream": torch.randn_like(logits),
    }
    tensors = {name: x[..., columns] for name, x in sharded.items()}
    tensors |= {
        "hidden": hidden,
        "weight": weight[columns],
        "teacher": (weight + torch.randn_like(weight) / 10)[columns],
    }
    tensors |= {
        "target": targets(2, 9, width=WIDTH),
        "ids": torch.randint(WIDTH, (2, 9, 3)),
        "mask": torch.rand(2, 9) < 0.7,
    }
    return SimpleNamespace(
        **{
            name: x.to(device).requires_grad_(name in ("logits", "hidden", "weight"))
            for name, x in tensors.items()
        }
    )


def kiln_losses(x, group, start):
    shard = {"group": group, "vocab_start": start, "temperature": 0.7}
    head, smooth = (x.hidden, x.weight), {"label_smoothing": 0.1, **shard}
    losses = {
        "logprob": tuple(kt.logprob(x.logits, x.target, **shard))[:3],
        "cross_entropy": [kt.cross_entropy(x.logits, x.target, **smooth)],
        "linear_logprob": tuple(kt.linear_logprob(*head, x.target, **shard))[:3],
        "linear_masked": tuple(kt.linear_logprob(*head, x.target, mask=x.mask, **shard))[:1],
        "linear_frozen": tuple(kt.linear_logprob(x.hidden, x.weight.detach(), x.target, **shard))[
            :1
        ],
        "linear_scores": tuple(kt.linear_logprob(*head, x.target, score_ids=x.ids, **shard))[-1:],
        "linear_cross_entropy": [kt.linear_cross_entropy(*head, x.target, **smooth)],
    }
    for name, beta in BETAS.items():
        losses["divergence " + name] = kt.divergence(x.logits, x.near, beta=beta, **shard)
        losses["linear_divergence " + name] = kt.linear_divergence(
            *head, x.hidden, x.teacher, beta=beta, **shard
        )
    return losses, kt.log_softmax(x.logits, group=group)


def plain_losses(x):
    def cross_entropy(logits):
        return [F.cross_entropy(logits.double().mT / 0.7, x.target, label_smoothing=0.1)]

    logits, teacher = project(x.hidden, x.weight), project(x.hidden, x.teacher)
    losses = {
        "logprob": reference.logprob(x.logits, x.target, 0.7),
        "cross_entropy": cross_entropy(x.logits),
        "linear_logprob": reference.logprob(logits, x.target, 0.7),
        "linear_masked": [reference.logprob(logits, x.target, 0.7)[0] * x.mask],
        "linear_frozen": reference.logprob(project(x.hidden, x.weight.detach()), x.target, 0.7)[:1],
        "linear_scores": [(logits / 0.7).log_softmax(-1).gather(-1, x.ids)],
        "linear_cross_entropy": cross_entropy(logits),
    }
    for name, beta in BETAS.items():
        losses["divergence " + name] = reference.divergence(x.logits, x.near, beta, 0.7)
        losses["linear_divergence " + name] = reference.divergence(logits, teacher, beta, 0.7)
    return losses, x.logits.double().log_softmax(-1)


def collect(x, losses, log_softmax):
    """What every rank has, and what is sharded, with the vocabulary last."""
    replicated = {
        f"{name} {i}": y.detach() for name, outputs in losses.items() for i, y in enumerate(outputs)
    }
    sharded = {"log_softmax": log_softmax.detach()}
    sharded["log_softmax by logits"] = torch.autograd.grad(
        log_softmax, x.logits, x.upstream, retain_graph=True
    )[0]
    for name, outputs in losses.items():
        if name == "linear_frozen":
            replicated[f"{name} by hidden"] = gradients(outputs, [x.hidden], keep=True)[0]
        elif name.startswith("linear"):
            replicated[f"{name} by hidden"], by_weight = gradients(
                outputs, [x.hidden, x.weight], keep=True
            )
            sharded[f"{name} by weight"] = by_weight.T
        else:
            sharded[f"{name} by logits"] = gradients(outputs, [x.logits], keep=True)[0]
    return replicated, sharded


def run_shard(group, start, stop, device="cpu", losses=kiln_losses):
    x = problem(device, slice(start, stop))
    return collect(x, *losses(x, group, start))


def assert_agrees_with_one_process(ranks, device="cpu"):
    x = problem(device)
    replicated, sharded = collect(x, *plain_losses(x))
    for name, expected in replicated.items():
        assert all(torch.equal(rank[0][name], ranks[0][0][name]) for rank in ranks), name
        assert_near(ranks[0][0][name], expected, 5e-5)
    for name, expected in sharded.items():
        assert_near(torch.cat([rank[1][name] for rank in ranks], -1), expected, 5e-5)


def fused_problem():
    """Some targets are hopeless, and so is all of their shard."""
    torch.manual_seed(0)
    hidden, weight, _ = reference.head(20, width=WIDTH, dtype=torch.bfloat16)
    hidden.detach()[:10, 0], weight.detach()[:, 0] = 16, 0
    hidden.detach()[10:, 0], weight.detach()[700:, 0] = 0, 16
    return hidden, weight, targets(20, width=WIDTH)


def run_fused_shard(group, start, stop):
    hidden, weight, target = fused_problem()
    inputs = hidden, weight.detach()[start:stop].requires_grad_()
    with mock.patch("kiln.torch._projection.has_wgmma", return_value=True):
        result = kt.linear_logprob(*inputs, target, group=group, vocab_start=start)
        return result.logprob.detach(), *gradients([result.logprob, result.log_z], inputs)


def head_losses(hidden, head, teacher, target):
    options = {"student_bias": head.bias, "beta": 0.5}
    return (
        kt.linear_cross_entropy(hidden, head.weight, target, bias=head.bias)
        - kt.linear_logprob(hidden, head.weight, target, bias=head.bias).logprob.mean()
        + kt.linear_divergence(hidden, head.weight, hidden, teacher, **options).divergence.mean()
    )


def head_problem():
    """With a batch for each rank."""
    torch.manual_seed(0)
    target = torch.randint(WIDTH, (WORLD, 9))
    return torch.nn.Linear(8, WIDTH), leaf(WORLD, 9, 8), torch.randn(WIDTH, 8), target


def run_dtensors(rank):
    """FSDP gives each rank its own batch, and tensor parallelism gives all the first."""
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import DTensor, Replicate, parallel

    mesh, results = dist.init_device_mesh("cpu", (WORLD,)), {}
    for kind in ("fsdp", "tensor", "replicated"):
        head, hidden, teacher, target = head_problem()
        if kind == "fsdp":
            fully_shard(head, mesh=mesh)
        else:
            parallel.parallelize_module(head, mesh, parallel.ColwiseParallel())
        batch = rank if kind == "fsdp" else 0
        own = (
            DTensor.from_local(hidden[0], mesh, [Replicate()])
            if kind == "replicated"
            else hidden[batch]
        )
        loss = head_losses(own, head, teacher, target[batch])
        loss.backward()
        grads = [x.grad.full_tensor() for x in head.parameters()]
        results[kind] = loss.detach(), hidden.grad[batch], *grads
    with pytest.raises(kiln.ArgumentError, match="'weight' is a DTensor; leave out the group"):
        kt.linear_logprob(hidden, head.weight, target, group=dist.group.WORLD, vocab_start=0)
    return results


def work(rank, folder):
    torch.set_num_threads(1)
    store, timeout = dist.FileStore(str(folder / "store"), WORLD), timedelta(minutes=5)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=WORLD, timeout=timeout)
    for size, edges in EDGES.items():
        # The last ranks, so that a rank in the group is not its rank in the world.
        group = dist.new_group(list(range(WORLD - size, WORLD)))
        if (index := dist.get_rank(group)) >= 0:
            shard = group, *edges[index : index + 2]
            torch.save(run_shard(*shard), folder / f"{size}.{index}")
            torch.save(run_fused_shard(*shard), folder / f"fused.{size}.{index}")
    torch.save(run_dtensors(rank), folder / f"dtensors.{rank}")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    # Importing PyTorch is most of the cost, so it is done once.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["pytest", "kiln.torch", "torch._dynamo", "torch.distributed.fsdp"]
    )
    with mock.patch.dict("os.environ", GLOO_SOCKET_IFNAME="lo"):
        torch.multiprocessing.start_processes(work, (folder,), WORLD, start_method="forkserver")
    return folder


@pytest.mark.parametrize("size", EDGES)
def test_unequal_shards(results, size):
    assert_agrees_with_one_process([torch.load(results / f"{size}.{i}") for i in range(size)])


@pytest.mark.parametrize("size", EDGES)
def test_unequal_shards_of_a_fused_head(results, size):
    hidden, weight, target = fused_problem()
    logprob, _, log_z = reference.logprob(project(hidden, weight), target)
    expected = logprob, *gradients([logprob, log_z], [hidden, weight])
    ranks = [torch.load(results / f"fused.{size}.{i}") for i in range(size)]
    actual = *ranks[0][:2], torch.cat([rank[2] for rank in ranks])
    for *pair, share in zip(actual, expected, (1e-6, 2**-7, 2**-7), strict=True):
        assert_near(*pair, share)


@pytest.mark.parametrize("kind", ["fsdp", "tensor", "replicated"])
def test_a_head_that_is_a_dtensor(results, kind):
    head, hidden, teacher, target = head_problem()
    losses = []
    for batch in range(WORLD if kind == "fsdp" else 1):
        logits = project(hidden[batch], *head.parameters())
        value = reference.divergence(logits, project(hidden[batch], teacher), 0.5)[0].mean()
        losses.append(value + 2 * F.cross_entropy(logits, target[batch]))
    by_hidden, *grads = torch.autograd.grad(sum(losses), [hidden, *head.parameters()])
    for rank in range(WORLD):
        batch = rank if kind == "fsdp" else 0
        expected = losses[batch], by_hidden[batch], *(grad / len(losses) for grad in grads)
        for pair in zip(torch.load(results / f"dtensors.{rank}")[kind], expected, strict=True):
            assert_near(*pair, 1e-5)


def test_a_forward_pass_takes_one_collective(group_of_one, device):
    x = problem(device)
    with mock.patch.object(dist, "all_gather", wraps=dist.all_gather) as gathers:
        kt.logprob(x.logits, x.target, group=group_of_one, vocab_start=0)
        kt.linear_logprob(x.hidden, x.weight, x.target, group=group_of_one, vocab_start=0)
        kt.divergence(x.logits, x.near, beta=0, group=group_of_one)
    assert gathers.call_count == 3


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
    x = problem(device)
    with pytest.raises(kiln.ArgumentError, match="'vocab_start' is missing"):
        kt.logprob(x.logits, x.target, group=group_of_one)


@pytest.mark.slow
def test_a_group_compiles(device, group_of_one, monkeypatch):
    monkeypatch.setattr("torch._functorch.config.donated_buffer", False)  # The graph is retained.
    compiled = torch.compile(kiln_losses, fullgraph=True, dynamic=True)
    assert_agrees_with_one_process([run_shard(group_of_one, 0, WIDTH, device, compiled)], device)
