"""The machine, the job and the folder that Motorloop finds itself in."""

import os
import subprocess
import sys

import jax
import pytest

import motorloop
from motorloop.builders import compilation, forking, memory
from tests.motorloop.tiny import REPOSITORY
from tests.motorloop.wanderer import NUDGE

V1, V2 = "memory.limit_in_bytes", "memory.max"


@pytest.mark.parametrize(
    ("groups", "files", "job", "limit"),
    [
        ("0::/", {V2: 1000}, {}, 1000),
        ("0::/slurm/job/step", {f"slurm/job/{V2}": 1000, f"slurm/job/step/{V2}": "max"}, {}, 1000),
        ("3:cpu:/\n4:memory:/slurm/job", {f"memory/slurm/job/{V1}": 1000}, {}, 1000),
        ("4:memory:/docker/unmounted", {f"memory/{V1}": 1000}, {}, 1000),
        ("0::/", {}, {"MEM_PER_NODE": "3"}, 3 * 2**20),
        ("0::/", {}, {"MEM_PER_CPU": "3", "CPUS_ON_NODE": "2"}, 6 * 2**20),
        ("0::/", {V2: 1000}, {"MEM_PER_NODE": "0"}, 1000),
    ],
)
def test_memory_limits(groups, files, job, limit, tmp_path, monkeypatch):
    for name, text in {"own": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "environ", {f"SLURM_{name}": value for name, value in job.items()})
    assert memory.free_bytes() == limit


@pytest.mark.parametrize(("own_folder", "limit"), [(None, compilation.CACHE_BYTES), ("theirs", -1)])
def test_only_our_own_compile_cache_is_limited(own_folder, limit):
    usual = {key: value for key, value in jax.config.values.items() if "compilation_cache_" in key}
    jax.config.update("jax_compilation_cache_dir", own_folder)
    try:
        compilation.cache_on_disk()
        assert jax.config.values["jax_compilation_cache_max_size"] == limit
    finally:
        for key in ("jax_compilation_cache_dir", "jax_compilation_cache_max_size"):
            jax.config.update(key, usual[key])


@pytest.mark.parametrize("name", ["agents/__init__.py", "mjx_envs/__init__.py", "agents.py"])
def test_a_package_of_the_same_name_beside_a_script_is_named(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    (tmp_path / "script.py").write_text("import motorloop")
    env = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    done = subprocess.run([sys.executable, tmp_path / "script.py"], env=env, capture_output=True)
    assert f"{tmp_path / name.partition('/')[0]} hides Motorloop's" in done.stderr.decode()


def test_one_beside_a_plugin_is_named_too(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "agents").mkdir()
    (tmp_path / "plugin.py").write_text("import agents.mine")
    with pytest.raises(motorloop.MotorloopError, match="a package called `agents` too"):
        motorloop.load_plugin(tmp_path / "plugin.py")


def test_a_forked_process_is_told_to_spawn(monkeypatch):
    inherited = motorloop.make_env(NUDGE)
    monkeypatch.setattr(forking, "_users", {os.getppid()})
    for use in (inherited.reset, motorloop.make_env(NUDGE).reset, motorloop.make_body):
        with pytest.raises(motorloop.MotorloopError, match='context="spawn"'):
            use()


VECTOR = """
import functools, sys, gymnasium, motorloop
if __name__ == "__main__":
    make = functools.partial(motorloop.make_env, "maze_embedding", ["task.actuators=3"])
    envs = gymnasium.vector.AsyncVectorEnv([make], context=sys.argv[1])
    print("observed", len(envs.reset(seed=0)[0]))
    envs.close()
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("context", "last_words"), [("fork", "MotorloopError: this process"), ("spawn", "observed 1")]
)
def test_a_vector_of_environments(context, last_words, tmp_path):
    (tmp_path / "script.py").write_text(VECTOR)
    env = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    command = [sys.executable, tmp_path / "script.py", context]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert last_words in done.stdout + done.stderr and "EOFError" not in done.stderr
