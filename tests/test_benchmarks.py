"""The benchmarks are too long to run here, so their calls of our code are checked by reading."""

import ast
import inspect
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

SCRIPTS = sorted((Path(__file__).parents[1] / "benchmarks").glob("*.py"))
OURS = ("motorloop", "agents", "mjx_envs")


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(OURS):
            import_module(node.module)
            for name in node.names:
                yield name.asname or name.name, resolve_name(f"{node.module}.{name.name}")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_what_a_benchmark_calls_and_patches_still_takes_its_arguments(script):
    tree = ast.parse(script.read_text(encoding="utf-8"))
    ours = dict(imported(tree))
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        called, keywords = ast.unparse(call.func), {word.arg: None for word in call.keywords}
        if called == "mock.patch.object":
            assert hasattr(ours[call.args[0].id], call.args[1].value), ast.unparse(call)
        is_unpacked = None in keywords or any(isinstance(x, ast.Starred) for x in call.args)
        # An exception takes any arguments, and has no signature.
        if called in ours and not is_unpacked and not hasattr(ours[called], "with_traceback"):
            inspect.signature(ours[called]).bind(*call.args, **keywords)
