"""Checks the examples in the README and the manual: check_docs.py KILN ROOT.

Each `kiln` fence is a whole file, and must pass `kiln check`. One that opens with `# NAME.kiln` is
saved under that name; if a command on its page names it, the command is its test instead.

Each `$ kiln ...` line of a `console` fence is run. What it prints must match the lines below it,
in which `...` stands for any text, and spaces for any number of them.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

FENCE = re.compile(r"^( *)```(kiln|console)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*?)(?<!\\)\n(.*?)(?=^\$ |\Z)", re.MULTILINE | re.DOTALL)


def run(kiln, arguments, folder):
    return subprocess.run(
        [kiln, *arguments],
        cwd=folder,
        env={**os.environ, "KILN_CACHE_DIR": str(folder / "cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def matches(shown, printed):
    shown, printed = (re.sub(" +", " ", text) for text in (shown, printed))
    parts = re.split(r"^\.\.\.\n|\.\.\.", shown, flags=re.MULTILINE)
    return re.fullmatch(".*".join(map(re.escape, parts)), printed, re.DOTALL) is not None


def check_page(kiln, text, folder):
    """Yields each example's line, with its fault or None."""
    commands = " ".join(re.findall(r"^ *\$ kiln .*", text, re.MULTILINE))
    for fence in FENCE.finditer(text):
        line = text.count("\n", 0, fence.start()) + 1
        body = re.sub(f"^{fence[1]}", "", fence[3], flags=re.MULTILINE)
        if fence[2] == "kiln":
            named = re.match(r"# (\w+\.kiln)\n", body)
            name = named[1] if named else "example.kiln"
            (folder / name).write_text(body, encoding="utf-8")
            if name not in commands.split():
                result = run(kiln, ["check", name], folder)
                yield line, result.stdout if result.returncode != 0 else None
            continue
        for command, shown in COMMAND.findall(body):
            program, *arguments = shlex.split(command.replace("\\\n", ""))
            if program != "kiln":
                continue
            result = run(kiln, arguments, folder)
            status = 1 if "error" in shown or '"message":' in shown else 0
            if result.returncode == status and matches(shown, result.stdout):
                yield line, None
            else:
                yield (
                    line,
                    f"`{command}` exits with {result.returncode}, and prints:\n{result.stdout}",
                )


def main():
    kiln, root = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
    examples = faults = 0
    for page in [*root.glob("README.md"), *sorted((root / "docs").rglob("*.md"))]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "examples").symlink_to(root / "examples")
            for line, fault in check_page(kiln, page.read_text(encoding="utf-8"), folder):
                examples += 1
                if fault is not None:
                    faults += 1
                    print(f"{page.relative_to(root)}:{line}: {fault}")
    print(f"{examples} examples, {faults} wrong")
    return 1 if faults or not examples else 0


if __name__ == "__main__":
    sys.exit(main())
