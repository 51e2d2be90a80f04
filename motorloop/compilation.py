"""Keeps compiled programs on disk, so that a second run starts sooner."""

import jax
from platformdirs import user_cache_path


def cache_on_disk() -> None:
    """A folder that the user chose, with JAX_COMPILATION_CACHE_DIR, is left as it is."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("motorloop") / "jax"))
