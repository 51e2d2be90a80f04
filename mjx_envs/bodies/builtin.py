"""The models that a config names without a path."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from mjx_envs.bodies.model import LoadedModel, console_off, disable_log_file, load_model
from mjx_envs.core.errors import MotorloopError, unknown_name


def _primate_arm(contacts: bool) -> LoadedModel:
    return load_model(Path(__file__).parent / "models" / "primate_arm.xml", contacts=contacts)


def _myo_arm(contacts: bool) -> LoadedModel:
    if find_spec("myo_sim") is None:
        raise MotorloopError('MyoArm needs an extra; in the checkout, run: pip install ".[myo]"')
    import myo_sim
    from myo_sim.build.compose import write_spec_xml

    disable_log_file()
    # The package holds the arm as parts, with no single file to load.
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder) / "myoarm.xml"
        with console_off():  # MuJoCo warns of how the package joins its parts
            write_spec_xml(myo_sim.load_spec("myoarm_r"), path)
        return load_model(path, contacts=contacts)


MODELS = {"primate_arm": _primate_arm, "myo_arm": _myo_arm}


def load_builtin(name: str, *, contacts: bool) -> LoadedModel:
    if name not in MODELS:
        raise MotorloopError(unknown_name("built-in model", name, MODELS))
    return MODELS[name](contacts)
