"""The key `data.loads`: forces that were measured during the movements."""

from mjx_envs.core.settings import Names, Settings


class MeasuredLoads(Settings):
    files: Names = ()
