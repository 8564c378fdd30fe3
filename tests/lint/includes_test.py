"""Runs tools/check_includes.py on small trees that keep to the folders' order, or break it."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / "tools/check_includes.py"

ALLOWED = [
    ("support/A.h", "<vector>"),
    ("support/A.h", "<sys/mman.h>"),
    ("support/A.h", "<kiln/kiln_c.h>"),
    ("support/A.h", '"llvm/ADT/StringRef.h"'),
    ("dialect/A.h", '"dialect/Generated.h.inc"'),
    ("lowering/passes/A.cpp", '"lowering/analysis/B.h"'),
    ("codegen/host/A.cpp", '"codegen/common/B.h"'),
    ("codegen/A.cpp", '"codegen/nvptx/B.h"'),
    ("runtime/launch/A.cpp", '"runtime/device/cpu/B.h"'),
    ("runtime/jit/A.cpp", '"lowering/B.h"'),
    ("runtime/jit/A.cpp", '"mlir/IR/Value.h"'),
    ("runtime/jit/api/A.cpp", '"runtime/api/B.h"'),
    ("tools/kiln-quantize/A.cpp", '"tools/tensorfile/B.h"'),
    ("python/src/A.cpp", "<kiln/kiln.h>"),
    ("tools/kiln-opt/A.cpp", '"lowering/B.h"'),
    ("tests/new/A.cpp", '"codegen/host/B.h"'),
]

REFUSED = [
    ("support/A.h", '"dialect/B.h"', "comes after it"),
    ("support/A.h", "<dialect/Generated.h.inc>", "comes after it"),
    ("support/A.h", '"../runtime/api/B.h"', "comes after it"),
    ("support/A.h", '"mlir/IR/Value.h"', "comes after it"),
    ("kernels_dsl/frontend/syntax/A.h", '"kernels_dsl/frontend/check/B.h"', "comes after it"),
    ("kernels_dsl/frontend/check/A.h", '"kernels_dsl/frontend/B.h"', "comes after it"),
    ("lowering/analysis/A.cpp", '"lowering/passes/B.h"', "comes after it"),
    ("codegen/math/A.cpp", '"codegen/nvptx/B.h"', "comes after it"),
    ("codegen/host/A.cpp", '"codegen/B.h"', "comes after it"),
    ("codegen/host/A.cpp", '"codegen/nvptx/B.h"', "stands beside it"),
    ("codegen/nvptx/A.cpp", '"codegen/host/B.h"', "stands beside it"),
    ("runtime/device/cpu/A.cpp", '"runtime/device/cuda/B.h"', "stands beside it"),
    ("runtime/launch/A.cpp", '"runtime/jit/B.h"', "comes after it"),
    ("runtime/api/A.cpp", '"runtime/jit/B.h"', "comes after it"),
    ("runtime/launch/A.cpp", '"kernels_dsl/frontend/B.h"', "is hidden"),
    ("runtime/api/A.cpp", '"mlir/IR/Value.h"', "is hidden"),
    ("runtime/include/kiln/detail/a.h", '"support/B.h"', "comes after it"),
    ("runtime/include/kiln/a.h", '"llvm/ADT/StringRef.h"', "comes after it"),
    ("python/src/A.cpp", '"runtime/launch/B.h"', "is hidden"),
    ("tools/kiln/A.cpp", '"support/B.h"', "is hidden"),
    ("examples/a.cpp", '"tests/library/B.h"', "comes after it"),
    ("lowering/passes/A.cpp", '"lowering/unheard_of/B.h"', "no place for 'lowering/unheard_of'"),
]


def check(file, text, others=()):
    with tempfile.TemporaryDirectory() as root:
        for name in (file, "runtime/include/kiln/kiln_c.h", "runtime/include/kiln/kiln.h", *others):
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text if name == file else "")
        command = [sys.executable, "-S", CHECK, file]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)


class Includes(unittest.TestCase):
    def refuses(self, result, place, reason):
        self.assertEqual(result.returncode, 1, result.stderr)
        self.assertTrue(result.stdout.startswith(f"{place}: error: "), result.stdout)
        self.assertIn(reason, result.stdout)

    def test_that_keep_to_the_order(self):
        for file, include in ALLOWED:
            with self.subTest(file=file, include=include):
                result = check(file, f"#include {include}\n")
                self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))

    def test_that_run_against_it(self):
        for file, include, reason in REFUSED:
            with self.subTest(file=file, include=include):
                result = check(file, f"// A comment.\n#  include {include}\n", ["runtime/api/B.h"])
                self.refuses(result, f"{file}:2", reason)

    def test_of_tablegen(self):
        result = check("dialect/A.td", 'include "lowering/B.td"\n')
        self.refuses(result, "dialect/A.td:1", "comes after it")

    def test_in_a_folder_that_the_table_lacks(self):
        for file in ("unheard_of/A.cpp", "runtime/launch/unheard_of/A.h", "A.cpp"):
            with self.subTest(file=file):
                self.refuses(check(file, ""), file, "no place for")


if __name__ == "__main__":
    unittest.main()
