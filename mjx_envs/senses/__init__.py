"""What a controller is told about its body and its task. Importing this registers the senses."""

from mjx_envs.senses import camera, cues, gait, loads, muscles, points, receptors

__all__ = ["camera", "cues", "gait", "loads", "muscles", "points", "receptors"]
