"""kiln-quantize on small models, as its users run it: quantize_test.py BIN_FOLDER"""

import fnmatch
import json
import math
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(sys.argv.pop(1)).resolve()
LAYER = "model.layers.0"
TRANSFORMERS = "--layout compressed-tensors"


class Tensor(NamedTuple):
    dtype: str
    shape: list
    data: bytes


def f32(value):
    return struct.pack("<f", value)


def full(value=1, shape=(2, 16)):
    return Tensor("F32", list(shape), f32(value) * math.prod(shape))


def weights(*modules):
    return {f"{module}.weight": full() for module in modules}


def llama(layers="model.layers"):
    attention = [f"{layers}.0.self_attn.{part}_proj" for part in "qkvo"]
    mlp = [f"{layers}.0.mlp.{part}_proj" for part in ("gate", "up", "down")]
    return weights(*attention, *mlp)


def experts(count=2, parts=("gate_proj", "up_proj", "down_proj")):
    return weights(*(f"{LAYER}.mlp.experts.{i}.{part}" for i in range(count) for part in parts))


LLAMA = llama() | weights("model.embed_tokens") | {"model.norm.weight": full(shape=[16])}


def save(path, tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + len(tensor.data)]
        header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.data
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def header_of(path):
    content = Path(path).read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    return json.loads(content[8 : 8 + length]), content[8 + length :]


def load(path):
    header, data = header_of(path)
    header.pop("__metadata__", None)
    return {
        name: Tensor(entry["dtype"], entry["shape"], data[slice(*entry["data_offsets"])])
        for name, entry in header.items()
    }


def read_json(path):
    return json.loads(Path(path).read_text())


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def make_model(tensors=LLAMA, **config):
    write({"in/config.json": json.dumps({"model_type": "llama", **config})})
    save("in/model.safetensors", tensors)


def make_shards():
    """Fused weights fall in different shards."""
    make_model()
    os.remove("in/model.safetensors")
    tensors = LLAMA | {f"{LAYER}.mlp.up_proj.weight": full(2)}
    files = {name: "b.safetensors" if "up_proj" in name else "a.safetensors" for name in tensors}
    for file in set(files.values()):
        save(f"in/{file}", {name: tensors[name] for name in tensors if files[name] == file})
    write({"in/model.safetensors.index.json": json.dumps({"weight_map": files})})


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def is_ignored(module, entries):
    """By compressed-tensors' rule."""
    return any(re.match(e[3:], module) if e[:3] == "re:" else e == module for e in entries)


def is_excluded(module, entries):
    """By vLLM's rule for Model Optimizer's layout."""
    return any(entry in module or fnmatch.fnmatch(module, entry) for entry in entries)


def setUpModule():
    cache = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(cache.cleanup)
    os.environ.update(PATH=f"{PROGRAMS}:{os.environ['PATH']}", KILN_CACHE_DIR=cache.name)


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, "/")
        os.chdir(folder.name)

    def shell(self, command, status=0):
        result = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=120)
        self.assertEqual(result.returncode, status, result.stderr)
        self.messages = result.stderr
        return result.stdout

    def quantize(self, arguments="in -o out/"):
        self.shell(f"kiln-quantize --device cpu {arguments}")

    def to_file(self, tensors, options=""):
        """With no config."""
        save("in.safetensors", tensors)
        self.quantize(f"in.safetensors -o out.safetensors {options}")
        return load("out.safetensors")

    def to_folder(self, tensors, options="", **config):
        make_model(tensors, **config)
        self.quantize(f"in -o out/ {options}")
        return load("out/model.safetensors")

    def assertRefused(self, arguments, message, before=""):
        files = snapshot()
        self.shell(f"{before} kiln-quantize --device cpu {arguments}", status=1)
        self.assertIn(message, self.messages)
        self.assertEqual(snapshot(), files)

    def assertNamed(self, names, reason):
        for name in names:
            self.assertRegex(self.messages, rf"{reason}.*:\n(  .*\n)*  {re.escape(name)}\n")

    def assertKept(self, output, tensors, reason):
        self.assertEqual({name: output[name] for name in tensors}, tensors)
        self.assertNamed(tensors, reason)

    def assertPacked(self, output, names):
        packed = {name.removesuffix("_scale") for name in output if name.endswith("weight_scale")}
        self.assertEqual(packed, set(names))


class FusedWeights(Case):
    def test_they_share_the_largest_global_scale(self):
        groups = {
            "mlp": ["gate_proj", "up_proj"],
            "self_attn": ["q_proj", "k_proj", "v_proj"],
            "attention.self": ["query", "key", "value"],
            "attention": ["wq", "wk", "wv"],
            "latent": ["q_a_proj", "kv_a_proj_with_mqa"],
            "linear_attn": ["in_proj_qkv", "in_proj_z"],
            "other_linear_attn": ["in_proj_b", "in_proj_a"],
            "mlp.experts.0": ["w1", "w3"],
        }
        tensors = {
            f"{LAYER}.{parent}.{leaf}.weight": full(2 if leaf == leaves[-1] else 1)
            for parent, leaves in groups.items()
            for leaf in leaves
        }
        alone = weights(
            f"{LAYER}.mlp.down_proj",
            f"{LAYER}.self_attn.o_proj",
            f"{LAYER}.mlp.experts.0.w2",
            f"{LAYER}.mlp.experts.1.w1",
            "model.layers.1.mlp.gate_proj",
        )
        for convert in (self.to_file, self.to_folder):
            output = convert(tensors | alone)
            for name in tensors | alone:
                largest = 1 if name in alone else 2
                self.assertEqual(output[name + "_scale_2"], ("F32", [], f32(largest / 2688)), name)
            # 1 = 6 * 224 * (2 / 2688), and 2 = 6 * 448 * (2 / 2688).
            for leaf, scale in [("gate_proj", b"\x76"), ("up_proj", b"\x7e")]:
                name = f"{LAYER}.mlp.{leaf}.weight"
                self.assertEqual(output[name], ("U8", [2, 8], b"\x77" * 16))
                self.assertEqual(output[name + "_scale"], ("F8_E4M3", [2, 1], scale * 2))

    def test_with_no_layer_and_with_the_sweep(self):
        tensors = {"gate_proj.weight": full(1), "up_proj.weight": full(2)}
        output = self.to_file(tensors, "--calibration mse")
        for name in tensors:
            self.assertEqual(output[name + "_scale_2"].data, f32(2 / 2688))

    def test_a_folder_keeps_all_of_a_group_or_none(self):
        tensors = LLAMA | experts()
        output = self.to_folder(tensors, "--keep k_proj,experts.1.down")
        fused = weights(f"{LAYER}.self_attn.q_proj", f"{LAYER}.self_attn.v_proj") | experts(1)
        self.assertKept(output, fused, "warning: left out, as engines fuse")
        self.assertPacked(output, (n for n in llama() if ".mlp." in n or "o_proj" in n))

    def test_a_file_keeps_just_what_is_named(self):
        self.assertPacked(
            self.to_file(llama(), "--keep k_proj"), (n for n in llama() if "k_" not in n)
        )
        self.assertNamed([f"{LAYER}.self_attn.q_proj.weight"], "warning: quantised, although")


class TellingTensorsApart(Case):
    def check(self, reason, tensors, others=LLAMA):
        linears = [name for name in others if "_proj" in name]
        self.assertKept(output := self.to_file(others | tensors), tensors, reason)
        self.assertPacked(output, linears)
        modules = [name.rpartition(".")[0] for name in tensors if name.endswith(".weight")]
        for options, matches in [("", is_excluded), (TRANSFORMERS, is_ignored)]:
            self.assertKept(output := self.to_folder(others | tensors, options), tensors, reason)
            self.assertPacked(output, linears)
            entries = read_json("out/config.json")["quantization_config"]["ignore"]
            self.assertEqual([m for m in [*modules, "lm_head"] if not matches(m, entries)], [])
            self.assertEqual([n for n in linears if matches(n[: -len(".weight")], entries)], [])

    def test_routers(self):
        leaves = "mlp.gate mlp.shared_expert_gate moe.router moe.router.layer ffn.gate.wg"
        self.check("routers", weights(*(f"{LAYER}.{x}" for x in leaves.split())), LLAMA | experts())

    def test_stacked_experts(self):
        names = "mlp.experts.up", "mlp.experts.gate_up_proj", "block_sparse_moe.input_linear.weight"
        stacked = {f"{LAYER}.{name}": full(shape=[4, 16, 32]) for name in names}
        self.check("warning: left out, as experts", stacked)
        entries = read_json("out/config.json")["quantization_config"]["ignore"]
        self.assertTrue(is_ignored(f"{LAYER}.mlp.experts.0.up_proj", entries))  # vLLM asks so.

    def test_experts_and_their_router_alone_are_refused_by_name(self):
        save("in", {"mlp.experts.up": full(shape=[4, 16, 32]), "mlp.gate.weight": full()})
        self.assertRefused("in -o out", "has nothing to quantise")
        self.assertNamed(["mlp.experts.up"], "experts")
        self.assertNamed(["mlp.gate.weight"], "routers")

    def test_embeddings_and_heads(self):
        tables = "shared", "tok_embeddings", "model.wpe", f"{LAYER}.attn.relative_attention_bias"
        self.check("embeddings", weights(*tables))
        self.check("heads", weights("lm_head", "embed_out", "output", "score"))

    def test_towers(self):
        towers = llama("vision_tower.encoder.layers") | llama("model.audio_tower.layers")
        self.check(
            "tower", towers | weights("multi_modal_projector.fc1", "visual.blocks.0.attn.qkv")
        )
        entries = read_json("out/config.json")["quantization_config"]["ignore"]
        self.assertTrue(is_ignored("model.visual.blocks.0.attn.qkv", entries))

    def test_a_tower_and_a_table_under_any_name(self):
        unknown = llama("model.eyes.layers") | weights("model.lookup", "model.bridge.fc1")
        self.check("warning: left out, as not known", unknown)
        self.check("warning: left out, as not known", llama("eyes.layers"), llama())
        # Where no stack has a usual name, the token table or the patches tell.
        patches = {"eyes.patches.weight": full(shape=[2, 3, 16, 16])}
        for sign in (weights("mind.embed_tokens"), patches):
            self.check("as not known", llama("eyes.layers"), llama("mind.layers") | sign)

    def test_other_parameters(self):
        self.check("state-space", weights(f"{LAYER}.mixer.dt_proj", f"{LAYER}.mixer.x_proj"))
        others = {f"{LAYER}.conv1d.weight": full(shape=[2, 1, 16]), f"{LAYER}.mixer.A_log": full()}
        self.check("convolutions", others)
        drafts = llama("mtp.layers") | weights(
            "model.layers.1.eh_proj", "model.layers.1.mlp.up_proj"
        )
        self.check("multi-token", drafts)
        ragged = {"model.layers.1.mlp.down_proj.weight": full(shape=[16, 24])}
        self.check("warning: left out, as empty or not a multiple of 16", ragged)

    def test_an_entry_does_not_exclude_a_longer_name(self):
        self.check("heads", weights("output"), LLAMA | weights(f"{LAYER}.output.down_proj"))

    def test_conv1d(self):
        gpt = weights("h.0.attn.c_attn", "h.0.attn.c_proj", "h.0.mlp.c_fc")
        make_model(gpt | weights("wte"), model_type="gpt2")
        for output in ("out/", "out.safetensors"):
            self.assertRefused(f"in -o {output} --linear c_", "has nothing to quantise")
            self.assertNamed(gpt, "Conv1D weights")
        self.assertPacked(self.to_folder(gpt, model_type="gpt_bigcode"), gpt)

        save("in.safetensors", gpt)
        self.assertRefused("in.safetensors -o out.safetensors", "has nothing to quantise")
        self.assertNamed(gpt, "no config tells")
        self.assertPacked(self.to_file(gpt, "--linear c_"), gpt)

    def test_linear_opts_in_only_what_is_unknown(self):
        novel = weights(f"{LAYER}.novel")
        output = self.to_folder(LLAMA | novel, "--linear novel,embed")
        self.assertPacked(output, llama() | novel)

    def test_made_up_names(self):
        tensors = weights("a", "fc1", "layers.0.attn.q", "layers.0.mix")
        self.assertPacked(self.to_file(tensors), tensors)
        self.assertNamed(["a.weight", "layers.0.mix.weight"], "warning: quantised as matrices")
        make_model(weights("a"))
        self.assertRefused("in -o out/", "name them with --linear:\n  a.weight\n")

    def test_keep_replaces_its_default_in_a_file(self):
        tensors = LLAMA | weights("lm_head", f"{LAYER}.mlp.gate")
        for keep, given_up in [("''", ["lm_head", "model.embed_tokens"]), ("embed", ["lm_head"])]:
            self.assertPacked(self.to_file(tensors, f"--keep {keep}"), llama() | weights(*given_up))
            self.assertNamed(weights(*given_up), "warning: quantised, although")

    def test_keep_gives_up_only_an_untied_head_in_a_folder(self):
        tensors = LLAMA | weights("lm_head")
        self.assertPacked(self.to_folder(tensors, "--keep ''", tie_word_embeddings=True), llama())
        output = self.to_folder(tensors, f"--keep '' {TRANSFORMERS}", tie_word_embeddings=False)
        self.assertPacked(output, llama() | weights("lm_head"))
        entries = read_json("out/config.json")["quantization_config"]["ignore"]
        self.assertFalse(is_ignored("lm_head", entries))

    def test_a_long_list_is_summed_up(self):
        self.to_folder(LLAMA | experts(40), "--keep experts")
        self.assertNamed(["model.layers.*.mlp.experts.*.up_proj.weight (40)"], "by --keep")

    def test_a_quantised_model_is_refused(self):
        for config in [{"quantization_config": {}}, {"text_config": {"quantization_config": {}}}]:
            make_model(**config)
            self.assertRefused("in -o out/", "quantised already")
        for name, dtype in [("weight", "F8_E4M3"), ("qweight", "U8"), ("weight_packed", "U8")]:
            make_model(LLAMA | {f"{LAYER}.mlp.up_proj.{name}": Tensor(dtype, [2, 16], bytes(32))})
            self.assertRefused("in -o out", f"quantised already: '{LAYER}.mlp.up_proj.{name}' is")


class OtherDtypes(Case):
    def test_they_are_copied(self):
        bits = {"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6, "F8_E8M0": 8, "F8_E4M3FNUZ": 8, "C64": 64}
        bits |= {"F8_E5M2FNUZ": 8, "F8_E4M3": 8, "BOOL": 8, "F64": 64}
        others = {x: Tensor(x, [3, 4], bytes(range(12 * n // 8))) for x, n in bits.items()}
        output = self.to_file(weights("a") | others)
        self.assertEqual({name: output[name] for name in others}, others)
        self.assertEqual(header_of("out.safetensors")[0]["C64"]["data_offsets"][0] % 8, 0)

    def test_a_damaged_one_is_refused(self):
        for tensor, message in [
            (Tensor("C64", [2], bytes(8)), "'x' is C64[2], which does not take the 8 bytes"),
            (Tensor("F4", [3], bytes(2)), "'x' is F4[3], which does not take"),
            (Tensor("F5", [1], bytes(1)), "'x' has dtype 'F5'"),
        ]:
            save("in", weights("a") | {"x": tensor})
            self.assertRefused("in -o out", message)

    def test_kiln_run_minds_one_only_if_it_is_used(self):
        save("in.safetensors", {"x": full(3), "e": Tensor("F8_E8M0", [2, 16], bytes(32))})
        command = "kiln run nvfp4.amax --device cpu amax=0 x=in.safetensors"
        self.assertIn("= 3\n", self.shell(f"{command}:x"))
        self.shell(f"{command}:e", status=1)
        self.assertIn("tensor 'e' has dtype 'F8_E8M0'", self.messages)


class Configs(Case):
    def test_model_optimizers(self):
        self.to_folder(LLAMA)
        ours = read_json("out/hf_quant_config.json")
        kept = ["lm_head", "model.embed_tokens"]
        self.assertEqual(ours["producer"]["name"], "modelopt")
        self.assertEqual(
            ours["quantization"],
            {
                "quant_algo": "W4A16_NVFP4",
                "kv_cache_quant_algo": None,
                "group_size": 16,
                "exclude_modules": kept,
            },
        )
        config = read_json("out/config.json")["quantization_config"]
        self.assertEqual(
            [config[key] for key in ("quant_method", "quant_algo", "ignore")],
            ["modelopt", "W4A16_NVFP4", kept],
        )
        self.assertEqual(header_of("out/model.safetensors")[0]["__metadata__"], {"format": "pt"})

    def test_compressed_tensors(self):
        name = f"{LAYER}.mlp.up_proj.weight"
        output = self.to_folder(LLAMA | {name: full(2688 / 4)}, TRANSFORMERS)
        self.assertEqual(
            {key.removeprefix(name): output[key] for key in output if key.startswith(name)},
            {
                "_packed": ("U8", [2, 8], b"\x77" * 16),
                "_scale": ("F8_E4M3", [2, 1], b"\x7e" * 2),
                "_global_scale": ("F32", [1], f32(4)),
            },
        )
        config = read_json("out/config.json")["quantization_config"]
        self.assertEqual(config["format"], "nvfp4-pack-quantized")
        self.assertEqual(config["config_groups"]["group_0"]["weights"]["strategy"], "tensor_group")
        self.assertEqual(sorted(os.listdir("out")), ["config.json", "model.safetensors"])
        self.assertNotIn("warning", self.messages)

    def test_what_transformers_gets_wrong_is_named(self):
        self.to_folder(LLAMA | experts(), TRANSFORMERS)
        self.assertNamed([f"{LAYER}.mlp.experts"], "warning: .*drops the global scales")
        self.assertNamed(["F32"], 'needs dtype="bfloat16"')
        for model_type, reason in [("falcon", "dequantize=True"), ("llama4", "does not load")]:
            self.to_folder(LLAMA, TRANSFORMERS, model_type=model_type)
            self.assertNamed([model_type], f"warning: Transformers.*{reason}")

    def test_values_survive(self):
        members = (
            r'"a": 1.0, "b": 1e-05, "c": 123456789012345678901234567890, "d": [0.0, Infinity], '
            r'"e": -Infinity, "f": NaN, "g": "NaN \" é }", "h": {"quantization_config": null}'
        )
        make_model()
        for text in [
            "{ }",
            "{" + members + "}",
            "\ufeff{\r\n" + members + "\r\n}\r\n",
            '{"quantization_config" : null, ' + members + "}",
        ]:
            write({"in/config.json": text})
            self.quantize()
            before = json.loads(text.removeprefix("\ufeff"), object_pairs_hook=list)
            after = json.loads(Path("out/config.json").read_text("utf-8"), object_pairs_hook=list)
            (added,) = (pair for pair in after if pair[0] == "quantization_config")
            self.assertIn(("quant_method", "modelopt"), added[1])
            after.remove(added)
            self.assertEqual(repr(after), repr([pair for pair in before if pair[1] is not None]))

    def test_a_bad_one_stops_a_folder_but_not_a_file(self):
        make_model()
        for content, message in [
            ('{"a": 1,}', "config.json: the config is not valid JSON"),
            ("[]", "not a JSON object"),
            ("", "the file is empty"),
            ("[" * 100000, "nests more than"),
            ("{}".encode("utf-16"), "save it as UTF-8"),
            ("version https://git-lfs", "Git LFS pointer"),
        ]:
            write({"in/config.json": content})
            self.assertRefused("in -o out/", message)
        self.quantize("in -o out.safetensors")
        self.assertIn("going on without the config", self.messages)
        os.remove("in/config.json")
        self.assertRefused("in -o out/", "it has no config.json")


class Folders(Case):
    def test_what_o_means(self):
        make_model()
        os.mkdir("old")
        for output in ["old", "new/", "a/b/c/", "named --layout modelopt"]:
            self.quantize(f"in/model.safetensors -o {output}")
            self.assertTrue(Path(output.split()[0], "hf_quant_config.json").is_file())
        for output in ["file", f"file {TRANSFORMERS}", f"x.safetensors {TRANSFORMERS}"]:
            self.quantize(f"in -o {output}")
            self.assertPacked(load(output.split()[0]), llama())
            self.assertIn("note: this file holds the tensors alone", self.messages)
        self.assertRefused("in -o file/", "file: it is not a folder")

    def test_a_snapshot_of_links(self):
        copied = ["tokenizer.json", "tokenizer.model", "merges.txt", "chat_template.jinja"]
        copied += ["generation_config.json", "modeling_x.py", "LICENSE", "README.md"]
        copied += ["additional_chat_templates/tools.jinja"]
        others = ["pytorch_model.bin", "pytorch_model.bin.index.json", "x.gguf", "y.safetensors"]
        make_model()
        write({f"in/{name}": name for name in [*copied, *others, "onnx/config.json", ".hidden"]})
        write({"in/empty.py": ""})
        for number, path in enumerate([path for path in Path("in").rglob("*") if path.is_file()]):
            path.symlink_to(path.rename(f"blob{number}").resolve())
        self.quantize()
        found = {str(p.relative_to("out")): p for p in Path("out").rglob("*") if p.is_file()}
        made = ["config.json", "hf_quant_config.json", "model.safetensors", "empty.py"]
        self.assertEqual(set(found), {*copied, *made})
        self.assertEqual([found[name].read_text() for name in copied], copied)
        self.assertFalse(any(path.is_symlink() for path in found.values()))
        self.assertNamed([*others, "onnx"], "not copied")

        Path("in/tokenizer.json").resolve().unlink()
        self.assertRefused("in -o out/", "tokenizer.json: cannot open it")

    def test_shards(self):
        make_shards()
        self.quantize()
        index = read_json("out/model.safetensors.index.json")
        shards = {
            f: load(f"out/{f}") for f in (f"model-0000{i}-of-00002.safetensors" for i in "12")
        }
        self.assertEqual(index["weight_map"], {name: f for f in shards for name in shards[f]})
        output = {name: tensor for shard in shards.values() for name, tensor in shard.items()}
        self.assertEqual(index["metadata"]["total_size"], sum(len(t.data) for t in output.values()))
        self.assertPacked(output, llama())
        self.assertEqual(output[f"{LAYER}.mlp.gate_proj.weight_scale_2"].data, f32(2 / 2688))
        self.assertRefused("in/a.safetensors -o part/", "it is not its folder's whole model")

    def test_a_second_run_replaces_the_model_and_nothing_else(self):
        make_shards()
        write({"in/README.md": "card", "in/chat_template.jinja": "old"})
        self.quantize()
        write({"out/notes.txt": "mine", "out/README.md": "mine"})
        shutil.rmtree("in")
        write({"in/README.md": "card"})
        self.to_folder(LLAMA, TRANSFORMERS)
        self.assertEqual(
            sorted(os.listdir("out")),
            ["README.md", "chat_template.jinja", "config.json", "model.safetensors", "notes.txt"],
        )
        self.assertEqual(Path("out/README.md").read_text(), "mine")
        self.assertNamed(["out/chat_template.jinja"], "warning: these were in the folder already")
        make_shards()
        self.quantize()
        self.assertFalse(Path("out/model.safetensors").exists())

    def test_nothing_of_the_users_is_replaced(self):
        make_model()
        write({"in/LICENSE": "the model's", "project/LICENSE": "mine"})
        write({"trained/model-00001-of-00002.safetensors": "mine"})
        shutil.copytree("in", "other")
        os.symlink("in", "link")
        os.makedirs("odd/model.safetensors")
        os.mkdir("store")
        os.rename("in/model.safetensors", "store/model.safetensors")
        os.symlink("../store/model.safetensors", "in/model.safetensors")
        for output, message in {
            "in": "it is the input's folder",
            "link/": "it is the input's folder",
            "store": "it is the input 'in/model.safetensors'",
            "other": "config.json: cannot replace it: it is not an NVFP4 model's",
            "project": "LICENSE: cannot replace it",
            "trained": "00002.safetensors: it would pass for a part of the new model",
            "odd": "it is not a regular file",
            "in/config.json": "it is the input",
        }.items():
            self.assertRefused(f"in -o {output}", message)

    def test_a_link_in_the_output_is_replaced_and_not_followed(self):
        make_model()
        write({"blob": "someone else's", "out/notes": ""})
        os.symlink("../blob", "out/model.safetensors")
        self.quantize()
        self.assertEqual(Path("blob").read_text(), "someone else's")
        self.assertPacked(load("out/model.safetensors"), llama())

    def test_from_inside_the_model_with_a_log(self):
        make_model()
        for _ in range(2):
            self.shell("cd in && kiln-quantize --device cpu . -o nvfp4/ >log.txt 2>&1")
        self.assertEqual(len(os.listdir("in/nvfp4")), 3)

    def test_a_full_disk_changes_nothing(self):
        make_model()
        self.quantize()
        write({"in/tokenizer.json": bytes(100000)})
        for output in ("out", "new/folder/"):
            for blocks in (1, 50):  # It fails in the weights, or after them.
                arguments = f"in -o {output} {TRANSFORMERS}"
                self.assertRefused(arguments, "file too large", before=f"ulimit -f {blocks};")

    def test_a_signal_changes_nothing(self):
        make_shards()
        self.quantize()
        files = snapshot()
        for output in ("out", "new/folder/"):
            # With this pipe full, it waits to print its first message.
            source, sink = os.pipe()
            os.set_blocking(sink, False)
            os.write(sink, b" " * 2**20)
            os.set_blocking(sink, True)
            command = ["kiln-quantize", "--device", "cpu", "in", "-o", output]
            process = subprocess.Popen(command, stderr=sink)
            self.addCleanup(process.kill)
            deadline = time.monotonic() + 120
            while len(list(Path(output).glob(".kiln-*/.kiln-*"))) < 2:
                self.assertIsNone(process.poll())
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.01)
            process.terminate()
            self.assertEqual(process.wait(), -signal.SIGTERM)
            self.assertEqual(snapshot(), files)
            os.close(source)
            os.close(sink)


if __name__ == "__main__":
    unittest.main()
