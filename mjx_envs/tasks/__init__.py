"""The built-in tasks. Importing this registers them, and imports no JAX."""

from mjx_envs.tasks import exploration_settings, pattern_settings, reach_settings
from mjx_envs.tasks.tracking import settings
from mjx_envs.tasks.walking import settings as walking_settings

__all__ = [
    "exploration_settings",
    "pattern_settings",
    "reach_settings",
    "settings",
    "walking_settings",
]
