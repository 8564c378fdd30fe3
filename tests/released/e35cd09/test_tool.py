"""Every command and flag of the tool, whose path is KILN_TOOL, and the keys of its JSON."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import reference
from reference import HERE, KERNELS, near, normal, read_safetensors, same

COMMANDS = ("check", "compile", "run", "inspect", "bench", "tune", "list", "cache")
SCALE = "scale.kiln --kernel scale"
# The flags that `run`, `bench` and `tune` share.
CALL = f"{SCALE} -D NEGATE=True --warps 1 --shape N=5 --without total --inputs written.safetensors"
CALL += " x=randn:2x5:f32 --seed 3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(KERNELS / "scale.kiln", tmp_path)
    shutil.copy(HERE / "data/written.safetensors", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path


def kiln(line, status=0):
    command = [os.environ["KILN_TOOL"], *line.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


def run(line):
    kiln(f"run {line} --device cpu -o out.safetensors")
    return read_safetensors("out.safetensors")


def has_keys(entry, **types):
    for key, expected in types.items():
        assert isinstance(entry[key], expected), key


def test_usage():
    usage = kiln("--help").stdout
    for command in COMMANDS:
        assert command in usage and command in kiln(f"{command} --help").stdout
    assert re.search(r"\d+\.\d+\.\d+", kiln("--version").stdout)
    kiln("check scale.kiln --no-such-option", status=2)


def test_check():
    assert kiln(f"check scale.kiln {KERNELS}/imports.kiln").stdout == ""
    kiln("check scale.kiln -D BLOCK=16 --warps 2")
    assert re.match(r"scale\.kiln:\d+:\d+: error: ", kiln("check scale.kiln -D BLOCK=17", 1).stderr)


def test_compile(folder):
    flags = "-D T=bf16 --warps 2 --shape N=100 --with bias --without total"
    for target in ("sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"):
        assert f".target {target}" in kiln(f"compile {SCALE} {flags} --target {target}").stdout
    for stage in ("ir", "layout", "thread", "llvm", "ptx"):
        assert "count" in kiln(f"compile scale.kiln --kernel count --generic --emit {stage}").stdout
    if shutil.which("ptxas"):
        kiln("compile scale.kiln --kernel count --emit cubin -o count.cubin")
        assert (folder / "count.cubin").read_bytes().startswith(b"\x7fELF")


def test_the_recipe_for_launching_ptx(folder):
    """Two addresses and two extents, on blocks of 32 threads a warp, and nothing more to set up."""
    kiln("compile q8_0.pack --warps 4 -o pack.ptx")
    ptx = (folder / "pack.ptx").read_text()
    parameters = re.search(r"\.visible \.entry pack\((.*?)\)", ptx, re.DOTALL)[1]
    assert re.findall(r"\.param \.[bu](\d+)", parameters) == ["64"] * 4
    assert ".target sm_90" in ptx and re.search(r"\.reqntid 128\b", ptx)
    assert ".extern .shared" not in ptx and ".reqnctapercluster" not in ptx


def test_run_takes_each_kind_of_value(folder):
    x = normal(2, 5)
    np.save("x.npy", x)
    np.save("fortran.npy", np.asfortranarray(x).astype(">f4"))
    for name in ("x.npy", "fortran.npy"):
        outputs = run(f"{SCALE} x={name} bias=0.5 factor=-2")
        same(outputs["y"], x * -2 + 0.5)
        near(outputs["total"], (x * -2 + 0.5).sum(1))
    same(run(f"{SCALE} x=zeros:2x5:i32 bias=0x10")["y"], np.full((2, 5), 16))
    assert run("scale.kiln --kernel count counter=zeros::u64 step=3 --shape N=65")["counter"] == 6

    first, again, other = (run(f"{SCALE} x=randn:64x64:f32 --seed {n}")["y"] for n in (1, 1, 2))
    same(first, again)
    assert abs(first.mean()) < 0.1 and abs(first.std() - 1) < 0.1 and (first != other).any()
    assert set(run(CALL)) == {"y"}
    assert (
        "2.079" in kiln("run logprob.forward logits=zeros:2x8:bf16 target=3 --device auto").stdout
    )


def test_run_reads_what_the_release_wrote(folder):
    """The release wrote the file by `kiln run q8_0.pack`, with x = normal(2, 64)."""
    _, values = reference.q8_0(normal(2, 64))
    index = {"weight_map": {"packed": "written.safetensors"}}
    (folder / "index.json").write_text(json.dumps(index))
    for source in ("packed=written.safetensors:packed", "packed=index.json:packed"):
        same(run(f"q8_0.unpack {source} -D T=f32")["y"], values)
    same(run("q8_0.unpack --inputs written.safetensors -D T=f32")["y"], values)


def test_run_checks():
    fill = "run scale.kiln --kernel fill --shape N=100 --check"
    assert "warning" not in kiln(f"{fill} stride=32").stderr
    assert "warning" in kiln(f"{fill} stride=33").stderr
    assert "error" in kiln(f"{fill} stride=31", status=1).stderr


def test_inspect():
    line = f"inspect {SCALE} -D T=f32 --warps 2 --shape N=1024 --with bias --target sm_80"
    assert ".entry" in kiln(f"{line} --without total --generic --ptx").stdout
    report = json.loads(kiln(f"{line} --ptx --json").stdout)
    assert (report["target"], report["warps"], report["same_bits"]) == ("sm_80", 2, True)
    has_keys(report, kernel=str, grid=str, shared_bytes=int, ptx_bytes=int, annotated_ptx=str)
    has_keys(report, inexact_builtins=list, assumptions=list, assembler=str | None)
    has_keys(report, registers=int | None, spill_bytes=int | None)
    has_keys(report["stages"][0], name=str, milliseconds=int | float)
    access, exchange = report["accesses"][0], report["exchanges"][0]
    for entry in (access, exchange):
        has_keys(entry, file=str, line=int, column=int, source=str, operation=str, in_tail=bool)
    has_keys(access, tensor=str, bytes=int, masked=bool, note=str)
    has_keys(exchange, barriers=int, shuffles=int, in_loop=bool)
    assert {(entry["operation"], entry["tensor"]) for entry in report["accesses"]} == {
        ("load", "x"),
        ("load", "bias"),
        ("store", "y"),
        ("store", "total"),
    }


def test_bench():
    report = json.loads(kiln(f"bench {CALL} --device cpu --runs 1 --json").stdout)
    has_keys(report, kernel=str, device=str)
    assert (report["runs"], report["bytes"]) == (1, 80)
    assert 0 < report["min_seconds"] <= report["seconds"] <= report["max_seconds"]
    share = report["bytes_per_second"] / report["copy_bytes_per_second"]
    assert report["share_of_copy"] == pytest.approx(share)


def test_tune():
    report = json.loads(kiln(f"tune {CALL} --device cpu --json").stdout)
    has_keys(report, kernel=str, device=str)
    best = report["trials"][report["best"]]
    has_keys(best, warps=int, unroll=int, prefetch=bool, seconds=float, same_bits=bool)


def test_list():
    assert "q8_0.pack" in kiln("list").stdout and "q8_0.unpack" in kiln("list q8_0").stdout
    released = {entry["name"] for entry in json.loads((HERE / "data/library.json").read_text())}
    assert {entry["name"] for entry in json.loads(kiln("list --json").stdout)} >= released
    scale = json.loads(kiln("list scale.kiln --json").stdout)[0]
    assert scale["name"].endswith("scale") and scale["doc"] == "x * factor + bias."
    assert scale["types"] == {"T": ["f32", "bf16", "i32"]} and scale["extents"] == ["M", "N"]
    assert "out y: T[M, N]" in scale["declaration"]
    keys = ("name", "kind", "dtype", "shape", "optional", "default")
    described = [[parameter[key] for key in keys] for parameter in scale["parameters"]]
    assert described[1] == ["bias", "in", "f32", ["N"], True, None]
    assert described[4] == ["factor", "scalar", "f32", None, False, "1.0"]


def test_the_cache_and_its_variables(folder, monkeypatch):
    def compiles():
        return "compiled" in kiln(f"run {CALL} --device cpu").stderr

    monkeypatch.setenv("KILN_LOG", "compile")
    assert compiles() and not compiles()
    assert str(folder / "cache") in kiln("cache info").stdout
    kiln("cache clear")
    assert compiles()
    monkeypatch.setenv("KILN_CACHE_DIR", "")
    assert compiles()
