"""Input past each of the language's limits is refused at once, in a process with little memory."""

import json
import subprocess
import sys

import pytest

# Reads [[source, file or None], ...], and prints each one's error and its processor time.
CHILD = """
import json, resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import kiln

results = []
for source, path in json.load(sys.stdin):
    start, message = time.process_time(), ""
    try:
        module = kiln.Module.from_file(path) if path else kiln.Module.from_string(source)
        module.kernel("k").compile()
    except kiln.Error as error:
        message = str(error)
    results.append((message, time.process_time() - start))
json.dump(results, sys.stdout)
"""


def kernel(*body, before="", warps=1):
    head = ["kernel k(x: f32[N], out y: f32[N], s: f32, n: i64):"]
    lines = [f"schedule(warps={warps})"] if warps else []
    lines += ["grid(1)", "v = load(x[arange(8192)])", *body, "store(y[arange(8192)], v)"]
    return before + "\n".join(head + ["    " + line for line in lines])


def unrolled(count, statement, warps=1):
    return kernel(f"for i in unroll({count}): {statement}", warps=warps)


def chain(count, text):
    return "".join(text.format(this=i, next=i + 1) for i in range(count))


THREAD = "past the limit of 2000000"
PAST_LIMITS = {
    "source": ("#" * (8 << 20), "limit of 1048576 bytes"),
    "nesting": (kernel("v = " + "(" * 100_000 + "v" + ")" * 100_000), "nest more than 100 deep"),
    "calls": (
        kernel("f0()", before=chain(1000, "def f{this}(): f{next}()\n")),
        "calls nest more than 100 deep",
    ),
    "regions": (
        kernel("if n == -1: pass", *chain(1000, "elif n == {this}: pass\n").splitlines()),
        "branches nest more than 100 deep",
    ),
    "inlined nesting": (
        kernel(before=chain(1000, "const A{this} = A{next}\n")),
        "nest more than 400 deep",
    ),
    "operations": (unrolled(1 << 40, "v = v + s"), "limit of 500000 operations"),
    "arithmetic": (unrolled(30_000, "v = v * s + v"), THREAD),
    "functions": (unrolled(30_000, "v = exp(v)", warps=0), THREAD),
    "loads": (unrolled(1000, "v += load(x[i + arange(8192)])"), THREAD),
    "scans": (unrolled(20_000, "v = cumsum(v, 0)", warps=32), THREAD),
    "header": ("kernel k(a: i64):\n" + "  a = a * a\n" * 2000 + "  grid(1)", "limit of 1024 steps"),
    "parameters": (
        "kernel k(" + chain(10_000, "a{this}: f32, ") + "): grid(1)",
        "limit of 256 parameters",
    ),
    "integer": (kernel("a = 10 ** 10 ** 10"), "limit of 128 bits"),
    "tuple": (kernel("a = 1", "for i in unroll(64): a = (a, a)"), "limit of 4096 items"),
    "axes": (kernel("a = zeros([2, 2, 2, 2, 2], f32)"), "limit of 4"),
    "elements": (kernel("a = arange(1 << 40)"), "limit of 65536 elements"),
    "held elements": (kernel("a = arange(16384)"), "past the limit of 256"),
    "print": (kernel("print(" + "s, " * 25 + ")"), "past the limit of 24"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for number in range(200):
        (folder / f"m{number}.kiln").write_text(f"import m{number + 1}\n")
    with (folder / "huge.kiln").open("wb") as sparse:
        sparse.truncate(16 << 30)
    inputs = {name: (source, None) for name, (source, _) in PAST_LIMITS.items()}
    inputs |= {name: ("", str(folder / name)) for name in ("m0.kiln", "huge.kiln")}
    child = subprocess.run(
        [sys.executable, "-c", CHILD],
        input=json.dumps(list(inputs.values())),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=300,
    )
    return dict(zip(inputs, json.loads(child.stdout), strict=True))


EXPECTED = {name: words for name, (_, words) in PAST_LIMITS.items()} | {
    "m0.kiln": "imports nest more than 100 deep",
    "huge.kiln": "limit of 1048576 bytes",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_input_past_a_limit_is_refused_within_a_second(outcomes, name):
    message, seconds = outcomes[name]
    assert EXPECTED[name] in message
    assert seconds < 1
