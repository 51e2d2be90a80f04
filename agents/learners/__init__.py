"""The built-in learners. Importing this registers them, and imports no JAX."""

from agents.learners.bptt import settings as bptt_settings
from agents.learners.curiosity import settings as curiosity_settings
from agents.learners.discrete import settings as discrete_settings
from agents.learners.off_policy import settings as off_policy_settings
from agents.learners.pixels import settings as pixels_settings

__all__ = [
    "bptt_settings",
    "curiosity_settings",
    "discrete_settings",
    "off_policy_settings",
    "pixels_settings",
]
