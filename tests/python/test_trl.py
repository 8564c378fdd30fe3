"""`kiln.integrations.trl`, on a stand-in for TRL, and with --slow on its own trainers."""

import contextlib
import copy
import sys
import types

import kiln
import kiln.integrations.trl
import kiln.torch as kt
import pytest
import reference
import torch
from reference import assert_matches, assert_norm_near, project

WIDTH, STEPS = 1031, 2


@pytest.fixture
def stand_in(monkeypatch):
    """The modules of TRL that hold the names, where a head is whole only while it is gathered."""
    names = "trl", "trl.trainer.utils", "trl.trainer.distillation_trainer"
    top, utils, distillation = modules = [types.ModuleType(name) for name in names]
    top.__version__, utils.wholes = "1.20.0", {}
    utils._ChunkedLogProbFunction = utils._fused_logprob_entropy = "stock"
    distillation.ChunkedDivergenceFunction = "stock"

    @contextlib.contextmanager
    def gather(*parameters):
        parameters = [x for x in parameters if id(x) in utils.wholes]
        for parameter in parameters:
            parameter.data = utils.wholes[id(parameter)].clone()
        yield
        for parameter in parameters:
            parameter.data.fill_(torch.nan)
            parameter.data = torch.empty(0)

    utils.maybe_gather_lm_head_ctx = gather
    for module in modules:
        monkeypatch.setitem(sys.modules, module.__name__, module)
    return modules


def test_handles_put_back_what_was_there(stand_in):
    _, utils, distillation = stand_in
    first, second = kiln.integrations.trl.enable(), kiln.integrations.trl.enable()
    first.disable()
    first.disable()
    assert utils._ChunkedLogProbFunction != "stock" != utils._fused_logprob_entropy
    second.disable()
    assert utils._ChunkedLogProbFunction == distillation.ChunkedDivergenceFunction == "stock"


def test_an_unknown_version_is_refused(stand_in):
    stand_in[0].__version__ = "1.2.0"
    with pytest.raises(kiln.Error, match=r"found TRL 1\.2\.0, but .* knows only 1\.20"):
        kiln.integrations.trl.enable()
    assert stand_in[1]._ChunkedLogProbFunction == "stock"


@pytest.mark.parametrize("loss", ["logprob", "divergence"])
def test_a_partitioned_head_is_gathered_again_for_the_backward_pass(stand_in, loss):
    _, utils, distillation = stand_in
    student, teacher = (reference.head(40, width=WIDTH) for _ in range(2))
    target, whole = torch.randint(WIDTH, (40,)), copy.deepcopy(student)
    logits = project(*whole)
    if loss == "logprob":
        expected = reference.logprob(logits, target)[0]
    else:
        expected = reference.divergence(logits, project(*teacher), 0.5)[0]
    for parameter in (*student[1:], *teacher[1:]):
        utils.wholes[id(parameter)], parameter.data = parameter.data, torch.empty(0)

    with kiln.integrations.trl.enable():
        if loss == "logprob":
            actual = utils._ChunkedLogProbFunction.apply(*student, target, 1.0, 8192)[0]
        else:
            actual = distillation.ChunkedDivergenceFunction.apply(*student, *teacher, 0.5)[0]
    torch.testing.assert_close(actual, expected.float())
    for pair in zip(
        reference.gradients([actual], student), reference.gradients([expected], whole), strict=True
    ):
        assert_norm_near(*pair, 1e-5)
    assert student[1].numel() == 0 and teacher[1].requires_grad


def test_every_output_is_that_of_trls_own_function(device):
    utils = pytest.importorskip("trl.trainer.utils")
    inputs = reference.head(20, width=WIDTH, device=device)
    ids = torch.randint(WIDTH, (20, 5), device=device)
    outputs = "entropy", "log_sum_sq_probs", "mean_logits", "is_top1"
    arguments = *inputs, ids[:, 0].clone(), 0.7, 512, 9.0, 2.0, outputs, ids, ids[:, 1:3].clone()
    expected = utils._ChunkedLogProbFunction.apply(*arguments)
    with kiln.integrations.trl.enable():
        assert_matches(
            utils._ChunkedLogProbFunction.apply(*arguments), expected, inputs, grads=1e-4
        )


PROMPTS = ["A kiln is", "Clay turns hard when", "The glaze on a pot", "Bricks are made of"]
ENDINGS = [" an oven for pottery.", " it is fired.", " melts into glass.", " clay and sand."]


def sft(trl, model, options):
    rows = {"prompt": PROMPTS, "completion": ENDINGS}
    return trl.SFTTrainer, rows, {"args": trl.SFTConfig(**options)}


def dpo(trl, model, options):
    rows = {"prompt": PROMPTS, "chosen": ENDINGS, "rejected": ENDINGS[::-1]}
    return trl.DPOTrainer, rows, {"args": trl.DPOConfig(**options), "ref_model": quantised(model)}


def grpo(trl, model, options):
    def length(completions, **_):
        return [float(len(completion)) for completion in completions]

    args = trl.GRPOConfig(**options, num_generations=2, max_completion_length=6, temperature=0.8)
    return trl.GRPOTrainer, {"prompt": PROMPTS}, {"args": args, "reward_funcs": length}


def distillation(trl, model, options):
    args = trl.DistillationConfig(**options, max_completion_length=6, beta=0.5)
    return (
        trl.DistillationTrainer,
        {"prompt": PROMPTS},
        {"args": args, "teacher_model": quantised(model)},
    )


def quantised(model):
    """A copy that is close to it."""
    model = copy.deepcopy(model)
    for parameter in model.parameters():
        if parameter.dim() == 2:
            parameter.data = kt.q8_0_unpack(kt.q8_0_pack(parameter))
    return model


def train(setup, name, device, folder):
    """Each step's loss, and its gradient as one vector."""
    trl, datasets, transformers = map(pytest.importorskip, ("trl", "datasets", "transformers"))
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    options = {
        "output_dir": str(folder),
        "use_cpu": device == "cpu",
        "bf16": False,
        "max_steps": STEPS,
        "per_device_train_batch_size": 4,
        "optim": "sgd",
        "learning_rate": 1e-3,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "gradient_checkpointing": False,
    }
    losses, grads = [], []

    class Recorder(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            grads.append(torch.cat([x.grad.flatten() for x in model.parameters()]))

    kind, rows, arguments = setup(trl, model, options)

    class Trainer(kind):
        def training_step(self, *inputs):
            losses.append(super().training_step(*inputs))
            return losses[-1]

    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    data = {"train_dataset": datasets.Dataset.from_dict(rows), "processing_class": tokenizer}
    Trainer(model=model, **data, **arguments, callbacks=[Recorder()]).train()
    return torch.stack(losses), grads


@pytest.mark.slow
@pytest.mark.parametrize("setup", [sft, dpo, grpo, distillation])
def test_a_trainer_follows_its_stock_losses_and_gradients(device, setup, real_model, tmp_path):
    stock_losses, stock_grads = train(setup, real_model, device, tmp_path)
    with kiln.integrations.trl.enable(), pytest.MonkeyPatch.context() as patch:
        for name in ("ChunkedLogProbFunction", "chunked_divergence.ChunkedDivergenceFunction"):
            patch.delattr(f"trl.kernels.{name}.forward")
        losses, grads = train(setup, real_model, device, tmp_path)
    torch.testing.assert_close(losses, stock_losses, rtol=1e-3, atol=1e-7)
    assert len(grads) == STEPS and all(grad.norm() > 0 for grad in stock_grads)
    for pair in zip(grads, stock_grads, strict=True):
        assert_norm_near(*pair, 1e-3)
