"""However a program is started or stopped, it loses no file: lost_data_test.py BIN_FOLDER"""

import contextlib
import json
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PROGRAMS = Path(sys.argv.pop(1)).resolve()
COUNT = 8192  # Enough for a tensor to be mapped.

SOURCE = """import util

kernel k(x: f32[N], out y: f32[N], lines: i64 = 0):
    grid(cdiv(N, 256))
    if program_id(0) == 0:
        for line in range(lines):
            print("a line that is long enough to fill a pipe soon", line)
    i = N - 1 - program_id(0) * 256 - arange(256)
    store(y[i], load(x[i]) * util.GAIN)
"""


def floats(value, count=COUNT):
    return struct.pack("<f", value) * count


def safetensors(tensors):
    header, data = {}, b""
    for name, (shape, content) in tensors.items():
        offsets = [len(data), len(data) + len(content)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        data += content
    text = json.dumps(header).encode().ljust(504)
    return struct.pack("<Q", len(text)) + text + data


def tensors_of(content):
    """Each tensor's bytes. They must fill the file."""
    (length,) = struct.unpack_from("<Q", content)
    data = content[8 + length :]
    spans = {name: at["data_offsets"] for name, at in json.loads(content[8 : 8 + length]).items()}
    assert max(end for _, end in spans.values()) == len(data)
    return {name: data[start:end] for name, (start, end) in spans.items()}


NPY_HEADER = repr({"descr": "<f4", "fortran_order": False, "shape": (COUNT,)}).encode().ljust(118)
FILES = {
    "k.kiln": SOURCE.encode(),
    "util.kiln": b"import inner\nconst GAIN = inner.GAIN\n",
    "inner.kiln": b"const GAIN = 2.0\n",
    "x.npy": b"\x93NUMPY\1\0\x76\0" + NPY_HEADER + floats(3),
    "x.safetensors": safetensors({"x": ([COUNT], floats(3))}),
    "w.safetensors": safetensors({"a.weight": ([COUNT // 16, 16], floats(2688))}),
    "model.safetensors.index.json": json.dumps(
        {"weight_map": {"x": "x.safetensors", "a.weight": "w.safetensors"}}
    ).encode(),
    "out": b"old",
}

# Links such as /dev/stdout, but our own: a faulty program that runs as root would replace those.
LINKS = {"stdin": 0, "stdout": 1, "stderr": 2}

RUN = "kiln run k.kiln --device cpu x=x.safetensors:x"
# It waits, part of the way, until its standard output is read.
SLOW_RUN = f"{RUN} lines=4000"
QUANTIZE = "kiln-quantize --device cpu ."
COMPILE = "kiln compile k.kiln --emit ir"
# For 2688 = 6 * 448: the codes are 6, the block scales 448, and the global scale 1.
QUANTIZED = {
    "a.weight": b"\x77" * (COUNT // 2),
    "a.weight_scale": b"\x7e" * (COUNT // 16),
    "a.weight_scale_2": floats(1, 1),
    "x": floats(3),
}
RESULTS = {RUN: {"y": floats(6)}, QUANTIZE: QUANTIZED}


def setUpModule():
    # One folder and one cache for all, so that each kernel compiles once.
    scratch = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(scratch.cleanup)
    work = Path(scratch.name, "work")
    work.mkdir()
    os.chdir(work)
    os.environ.update(
        PATH=f"{PROGRAMS}:{os.environ['PATH']}",
        KILN_CACHE_DIR=f"{scratch.name}/cache",
        KILN_LOG="compile",
        TMPDIR=str(work),
        CUDA_VISIBLE_DEVICES="",
    )
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def shell(command, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run(command, shell=True, timeout=120, **options)


class Case(unittest.TestCase):
    def setUp(self):
        for path in Path().iterdir():
            path.unlink()
        for name, content in FILES.items():
            Path(name).write_bytes(content)
        for name, descriptor in LINKS.items():
            os.symlink(f"/proc/self/fd/{descriptor}", name)

    @contextlib.contextmanager
    def afresh(self, *label):
        self.setUp()
        with self.subTest(label):
            yield

    def assertNothingChanged(self, but=()):
        found = {path.name: path.read_bytes() for path in Path().iterdir() if not path.is_symlink()}
        changed = {name for name in {*found, *FILES} if found.get(name) != FILES.get(name)}
        self.assertEqual(changed, set(but))

    def assertFails(self, command, message):
        result = shell(command)
        self.assertEqual(result.returncode, 1)
        self.assertIn(message, result.stderr.decode())

    def succeed(self, command, **options):
        result = shell(command, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def assertSaved(self, program=RUN):
        self.assertEqual(tensors_of(Path("out").read_bytes()), RESULTS[program])

    def start(self, command, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen(command.split(), **options)
        self.addCleanup(process.kill)
        return process

    def start_slow_run(self, command=f"{SLOW_RUN} -o out", **options):
        process = self.start(command, bufsize=0, **options)
        self.assertIn(b"a line", process.stdout.readline())
        return process

    def start_slow_quantize(self, **options):
        """It waits to print its first message. Returns the process, and what lets it finish."""
        source, sink = os.pipe()
        os.set_blocking(sink, False)
        os.write(sink, b" " * 2**20)
        os.set_blocking(sink, True)
        process = self.start(f"{QUANTIZE} -o out", stderr=sink, **options)
        os.close(sink)
        deadline = time.monotonic() + 120
        while not list(Path().glob(".kiln-*")):
            self.assertIsNone(process.poll())
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

        def finish():
            with open(source) as messages:
                text = messages.read().strip()
            process.communicate()
            return process.returncode, text

        return process, finish


class OutputIsAnInput(Case):
    def test_each_kind_of_input(self):
        sources = ["k.kiln", "util.kiln", "inner.kiln"]
        shards = ["model.safetensors.index.json", "x.safetensors", "w.safetensors"]
        for command, inputs in {
            COMPILE: sources,
            RUN: [*sources, "x.safetensors"],
            "kiln run k.kiln x=.:x": shards,
            "kiln run k.kiln x=x.npy --inputs w.safetensors": ["x.npy", "w.safetensors"],
            QUANTIZE: shards,
        }.items():
            for name in inputs:
                with self.afresh(command, name):
                    os.symlink(name, "link")
                    self.assertFails(f"{command} -o link", "link: cannot write it: it is the input")
                    self.assertNothingChanged()

    def test_each_spelling(self):
        for ending in [
            "-o x.safetensors",
            '-o "$PWD/../work//x.safetensors"',
            "-o /dev/fd/5 5>> x.safetensors",
            "-o stdin < x.safetensors",
            "-o stdout >> x.safetensors",
            ">> x.safetensors",
            ">> inner.kiln",
        ]:
            with self.afresh(ending):
                self.assertFails(f"{RUN} {ending}", "input")
                self.assertNothingChanged()

    def test_a_hard_link(self):
        os.link("x.safetensors", "same")
        self.assertFails(f"{RUN} -o same", "it is the input 'x.safetensors'")
        self.assertTrue(os.path.samefile("same", "x.safetensors"))

    def test_not_even_the_message_is_written_to_an_input(self):
        self.assertEqual(shell(f"{RUN} >> x.safetensors 2>&1").returncode, 1)
        self.assertNothingChanged()

    def test_two_outputs_that_are_one_file(self):
        self.assertFails(f"{RUN} -o out >> out", "standard output leads to it too")
        self.assertNothingChanged()

    def test_the_optimiser(self):
        text = self.succeed(COMPILE).stdout
        Path("out").write_bytes(text)
        self.assertFails("kiln-opt out --simplify -o ./out", "it is the input")
        self.assertEqual(Path("out").read_bytes(), text)


class Streams(Case):
    def test_a_pipe_gets_the_file_and_nothing_else(self):
        for program, expected in RESULTS.items():
            for ending in ["stdout", "stdout 2>&1", "stderr 2>&1 >/dev/null"]:
                with self.afresh(program, ending):
                    content = self.succeed(f"{program} -o {ending}").stdout
                    self.assertEqual(tensors_of(content), expected)
                    self.assertNothingChanged()

    def test_what_would_be_printed_to_it_goes_to_standard_error(self):
        result = self.succeed(f"{RUN} lines=1 -o stdout")
        self.assertEqual(tensors_of(result.stdout), RESULTS[RUN])
        self.assertIn(b"a line", result.stderr)
        self.assertIn(b"relative error", self.succeed(f"{QUANTIZE} -o stdout").stderr)

    def test_a_redirected_descriptor_is_written_where_it_stands(self):
        for program, expected in RESULTS.items():
            for redirection, opening in [(">", b"<"), (">>", b"old<")]:
                for name in ["stdout", "/dev/fd/7 7>&1 >/dev/null"]:
                    with self.afresh(program, redirection, name):
                        self.succeed(
                            f"(printf '<' && {program} -o {name} && printf '>') {redirection} out"
                        )
                        content = Path("out").read_bytes()
                        self.assertEqual(content[: len(opening)] + content[-1:], opening + b">")
                        self.assertEqual(tensors_of(content[len(opening) : -1]), expected)

    def test_code_is_appended(self):
        self.succeed(f"{COMPILE} -o stdout >> out")
        self.assertEqual(Path("out").read_bytes(), b"old" + self.succeed(COMPILE).stdout)

    def test_a_socket(self):
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb") as received:
            with theirs:
                process = self.start(f"{RUN} -o stdout", stdout=theirs)
            self.assertEqual(tensors_of(received.read()), RESULTS[RUN])
        process.communicate()

    def test_a_named_pipe(self):
        os.mkfifo("pipe")
        self.succeed(f"cat pipe > out & {QUANTIZE} -o pipe && wait")
        self.assertSaved(QUANTIZE)
        self.assertTrue(Path("pipe").is_fifo())

    def test_a_run_that_fails_sends_it_only_the_error(self):
        result = shell("kiln run q8_0.pack x=zeros:1x48:f32 --device cpu -o stdout 2>&1")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stdout.decode(), r"\A[^\0]*error: .*multiple of 32")

    def test_a_link_to_a_file_that_is_not_there_yet(self):
        os.remove("out")
        os.symlink("out", "link")
        self.succeed(f"{RUN} -o link")
        self.assertSaved()


class ClosedDescriptors(Case):
    def test_the_file_is_good(self):
        for program, options in [(RUN, "lines=1"), (QUANTIZE, "")]:
            for closed in ["<&-", ">&-", "2>&-", "<&- >&- 2>&-", "2>/dev/full"]:
                with self.afresh(program, closed):
                    self.succeed(f"{program} {options} -o out {closed}")
                    self.assertSaved(program)
        # With no input to hold it, the lowest descriptor would go to the output.
        self.succeed("kiln run k.kiln --device cpu x=3 --shape N=8192 -o out 2>&-")
        self.assertSaved()

    def test_a_result_that_goes_to_one_is_an_error(self):
        for command in [f"{COMPILE} >&-", f"{RUN} -o stdout >&-", f"{RUN} -o /dev/fd/9 9>&-"]:
            with self.afresh(command):
                self.assertFails(command, "cannot write it: bad file descriptor")
                self.assertNothingChanged()


class Signals(Case):
    def test_one_that_is_ignored_stays_so(self):
        def ignore_interrupts():
            signal.signal(signal.SIGINT, signal.SIG_IGN)

        process = self.start_slow_run(f"nohup {SLOW_RUN} -o out", preexec_fn=ignore_interrupts)
        for number in [signal.SIGHUP, signal.SIGINT, signal.SIGWINCH]:
            process.send_signal(number)
        process.communicate()
        self.assertEqual(process.returncode, 0)
        self.assertSaved()

        process, finish = self.start_slow_quantize(preexec_fn=ignore_interrupts)
        process.send_signal(signal.SIGINT)
        self.assertEqual(finish()[0], 0)
        self.assertSaved(QUANTIZE)

    def test_none_leaves_a_temporary_file(self):
        crashes = ["ABRT", "FPE", "ILL", "SEGV", "TRAP"]
        others = "HUP INT QUIT BUS USR1 USR2 PIPE ALRM TERM XCPU VTALRM PROF IO PWR SYS RTMIN RTMAX"
        for name in crashes + others.split():
            number = getattr(signal, "SIG" + name)
            with self.afresh(name):
                process = self.start_slow_run(
                    preexec_fn=lambda number=number: signal.signal(number, signal.SIG_DFL)
                )
                self.assertEqual(len(list(Path().glob(".kiln-*"))), 1)
                process.send_signal(number)
                process.wait()
                process.communicate()
                self.assertEqual(process.returncode, 70 if name in crashes else -number)
                self.assertNothingChanged()

    def test_nor_while_the_assembler_runs(self):
        Path("ptxas").write_text("#!/bin/sh\nkill $PPID\n")
        Path("ptxas").chmod(0o755)
        result = shell('PATH="$PWD:$PATH" exec kiln compile k.kiln --emit cubin -o out')
        self.assertEqual(result.returncode, -signal.SIGTERM)
        self.assertNothingChanged(but=["ptxas"])

    def test_no_room_keeps_the_old_file(self):
        for program in [RUN, QUANTIZE, COMPILE]:
            with self.afresh(program):
                self.assertFails(f"ulimit -f 1 && {program} -o out", "file too large")
                self.assertFails(f"{program} -o stdout >/dev/full", "no space left on device")
                self.assertNothingChanged()


def overwrite(name):
    with open(name, "r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(floats(5, 1))
    os.utime(name, (0, 0))  # The clock may not have ticked since the file was made.


class InputChanges(Case):
    def test_a_tensor_file_gives_a_message(self):
        for value, change in [
            ("x.safetensors:x", lambda name: os.truncate(name, 0)),
            ("x.safetensors:x", lambda name: os.truncate(name, os.path.getsize(name) - 4)),
            ("x.safetensors:x", overwrite),
            ("x.npy", lambda name: os.truncate(name, 200)),
        ]:
            for output in ["-o out", ""]:
                with self.afresh(value, output):
                    name = value.split(":")[0]
                    command = SLOW_RUN.replace("x.safetensors:x", value)
                    process = self.start_slow_run(f"{command} {output}")
                    change(name)
                    printed, errors = process.communicate()
                    self.assertEqual(process.returncode, 1)
                    self.assertEqual(
                        [line for line in errors.decode().splitlines() if "error" in line],
                        [f"kiln: error: {name}: it was cut short or changed during the run"],
                    )
                    self.assertNotIn(b"y: ", printed)
                    self.assertNothingChanged(but=[name])

    def test_a_shard_gives_a_message(self):
        _, finish = self.start_slow_quantize()
        os.truncate("w.safetensors", 600)
        status, messages = finish()
        self.assertEqual(status, 1)
        self.assertIn("w.safetensors: it was cut short or changed during the run", messages)
        self.assertNothingChanged(but=["w.safetensors"])

    def test_what_was_read_already_may_change(self):
        process = self.start_slow_run()
        for path in [*Path().glob("*.kiln"), *Path(os.environ["KILN_CACHE_DIR"]).iterdir()]:
            self.addCleanup(path.write_bytes, path.read_bytes())
            os.truncate(path, 0)
        os.replace("w.safetensors", "x.safetensors")
        process.communicate()
        self.assertEqual(process.returncode, 0)
        self.assertSaved()


class Names(Case):
    def test_a_snapshot_is_made_of_links_to_files_with_no_extension(self):
        for number, name in enumerate(["model.safetensors.index.json", "x.safetensors"]):
            os.rename(name, f"blob{number}")
            os.symlink(f"../work/blob{number}", name)
        os.symlink("blob0", "index.JSON")
        os.symlink("x.npy", ".:x.npy")
        for value in [".:x", "blob1:x", "index.JSON:x", ".:x.npy"]:
            with self.subTest(value):
                self.succeed(f"kiln run k.kiln --device cpu x={value} -o out")
                self.assertSaved()
        self.assertFails("kiln run k.kiln x=.:x -o blob1", "it is the input './x.safetensors'")

    def test_an_archive_is_named_as_one(self):
        Path("x.npz").write_bytes(b"PK\3\4" + bytes(range(1, 60)))
        self.assertFails("kiln run k.kiln x=x.npz:x", "it is a zip archive, such as a .npz file")


if __name__ == "__main__":
    unittest.main()
