import os
import shutil
from pathlib import Path

import jax
import pytest
from hypothesis import settings

from mjx_envs.core.xla import keep_loops_rolled

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

os.environ["JAX_NUM_CPU_DEVICES"] = "1"
jax.config.update("jax_num_cpu_devices", 1)

REPOSITORY = Path(__file__).parent.parent


def pytest_configure(config):
    """Most of the quick tests' time is compiling. The commands that tests start inherit these."""
    level = 0 if config.option.markexpr == "not long" else 1
    flags = f"--xla_backend_optimization_level={level} --xla_cpu_parallel_codegen_split_count=1"
    if level == 0 and jax.__version_info__ < (0, 11):
        # The older emitters compile a third sooner. The long tests keep those that users get.
        flags += " --xla_cpu_use_fusion_emitters=false"
    os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"
    keep_loops_rolled()


@pytest.fixture(scope="session")
def data_root():
    """The folder of public models and recordings, which the repository does not hold."""
    root = Path(os.environ.get("MOTORLOOP_DATA", REPOSITORY.parent / "shared" / "data"))
    if not root.is_dir():
        pytest.skip(f"no public data in {root}; set MOTORLOOP_DATA")
    return root.resolve()


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory, worker_id):
    """Shared by all workers and the commands that they start, and apart from the user's own.

    MOTORLOOP_TEST_CACHE keeps it from one run of the tests to the next.
    """
    base = tmp_path_factory.getbasetemp()
    folder = str((base if worker_id == "master" else base.parent) / "compiled")
    folder = os.environ.get("MOTORLOOP_TEST_CACHE", folder)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
    jax.config.update("jax_compilation_cache_dir", folder)
    return Path(folder)


@pytest.fixture
def saved_run(tmp_path):
    """A copy of a tiny finished run: the built-in arm at three speeds, with 8 units."""
    return shutil.copytree(REPOSITORY / "tests" / "formats" / "1" / "sac", tmp_path / "run")
