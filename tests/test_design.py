"""The rules of the design that a linter does not hold."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import motorloop
import motorloop.analysis
from mjx_envs.core.registry import OUR_PACKAGES, is_built_in, registered

REPOSITORY = Path(__file__).parent.parent
SOURCES = {
    path.relative_to(REPOSITORY): ast.parse(path.read_text(encoding="utf-8"))
    for package in OUR_PACKAGES
    for path in (REPOSITORY / package).rglob("*.py")
}


def bases(node):
    return {ast.unparse(base).partition("[")[0] for base in node.bases}


def test_no_class_derives_from_a_concrete_one():
    classes = [
        n for tree in SOURCES.values() for n in ast.walk(tree) if isinstance(n, ast.ClassDef)
    ]
    is_open = {c.name for c in classes if bases(c) & {"ABC", "Protocol", "Exception"}}
    concrete = {c.name for c in classes} - is_open
    assert len(concrete) > 100
    assert not {c.name: bases(c) & concrete for c in classes if bases(c) & concrete}


def test_no_code_outside_the_learners_compares_a_learners_name():
    names = {name for name, kind in registered("learner").items() if is_built_in(kind)}
    assert {"sac", "bptt", "dpg"} <= names
    found = [
        f"{path}:{test.lineno}"
        for path, tree in SOURCES.items()
        # µSim's own `RL_algorithm` key has three of these words as its values.
        if path.parts[1:2] not in (("learners",), ("musim",))
        for test in ast.walk(tree)
        if isinstance(test, ast.Compare)
        and any(isinstance(n, ast.Constant) and n.value in names for n in ast.walk(test))
    ]
    assert not found


def test_public_names_are_documented_and_complete_in_an_editor():
    assert set(motorloop.__all__) <= set(dir(motorloop))
    imports = (n for n in ast.walk(SOURCES[Path("motorloop/__init__.py")]))
    seen_statically = {a.name for n in imports if isinstance(n, ast.ImportFrom) for a in n.names}
    assert set(motorloop.__all__) <= seen_statically
    for name in motorloop.__all__:
        public = getattr(motorloop, name)
        assert public.__doc__ and not public.__doc__.startswith(f"{name}("), name
        if inspect.isfunction(public):
            missing = [
                p for p in inspect.signature(public).parameters if f"{p}:" not in public.__doc__
            ]
            assert not missing, name
        else:
            methods = (m for key, m in vars(public).items() if not key.startswith(("_", "model_")))
            assert all(inspect.getdoc(m) for m in methods if inspect.isfunction(m)), name


def test_defining_parts_and_reading_a_config_import_neither_jax_nor_mujoco():
    script = """
import sys, motorloop as ml
from motorloop.config.loading import Request
area = ml.Area(name="a", inputs="all", output=True)
Request.read({"controller": ml.Areas(areas=[area])}, {}).resolve(accelerator=False)
print(sorted({"jax", "flax", "mujoco"} & sys.modules.keys()))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert done.stdout.strip() == "[]", done.stderr
