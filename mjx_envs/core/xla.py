"""What XLA is told when it compiles for a CPU. Imports no JAX until then.

Our programs are hundreds of small kernels, around matrix products and physics that XLA does not
compile. Together these settings cut the time to compile them to a half or a third.
"""

import os
from typing import Any

from mjx_envs.core.cores import usable_cores

EXTRA, LEVEL = "xla_backend_extra_options", "xla_backend_optimization_level"


def keep_loops_rolled() -> None:
    """Otherwise LLVM copies a kernel's body for each muscle, and then optimises every copy.

    XLA takes this only from the environment, as JAX starts. A user's own such options stand.
    """
    if EXTRA not in (flags := os.environ.get("XLA_FLAGS", "")):
        ours = f"--{EXTRA}=xla_cpu_disable_loop_unrolling,xla_cpu_disable_slp_vectorizer"
        # XLA reads flags from a file, if that is all that the variable names.
        if not flags.strip() or flags.lstrip().startswith("--"):
            os.environ["XLA_FLAGS"] = f"{ours} {flags}".strip()


def cpu_options(optimisation: int | None = None) -> dict[str, Any]:
    """Only a program that runs briefly states an `optimisation` level, of 0 or 1."""
    options: dict[str, Any] = {
        "xla_cpu_parallel_codegen_split_count": usable_cores(),  # each piece has a fixed cost
        "xla_llvm_disable_expensive_passes": True,
    }
    if optimisation is not None:
        return options | older_emitters() | {LEVEL: optimisation}
    return options if LEVEL in os.environ.get("XLA_FLAGS", "") else options | {LEVEL: 1}


def older_emitters() -> dict[str, Any]:
    """They compile in half the time, but some learners' code runs a fifth slower."""
    import jax

    return {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
