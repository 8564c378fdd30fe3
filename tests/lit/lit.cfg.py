"""Tells lit where the tests and the tools are. lit itself provides `config`."""

# ruff: noqa: F821

import os
import shutil

import lit.formats

config.name = "Kiln"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".ll", ".kiln", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)

config.environment["PATH"] = os.pathsep.join(
    [config.kiln_tools_dir, config.filecheck_dir, os.environ["PATH"]]
)
config.environment["KILN_CACHE_DIR"] = ""
config.environment["KILN_PASSES"] = "verify"
config.substitutions.append(("%{root}", config.kiln_source_dir))
config.substitutions.append(("%{python}", config.python))
config.substitutions.append(("%{tools}", config.kiln_tools_dir))

if os.path.exists(os.path.join(config.mock_driver_dir, "libcuda.so.1")):
    config.available_features.add("mock-driver")
    paths = filter(None, [config.mock_driver_dir, os.environ.get("LD_LIBRARY_PATH")])
    config.substitutions.append(("%mock", "env LD_LIBRARY_PATH=" + os.pathsep.join(paths)))
if shutil.which("ptxas"):
    config.available_features.add("ptxas")
