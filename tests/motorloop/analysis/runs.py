"""The inputs of a run folder, for tests that write its rollouts by formula."""

import numpy as np

from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.core.movements import Movements
from mjx_envs.core.trials import Starts
from mjx_envs.tasks.tracking.calibration import Calibration, Scaling
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.stored import save_inputs
from motorloop.runs.folder import RunFolder


def save_setup(path, config, conditions):
    model = load_builtin(config.model.path.removeprefix("builtin:"), contacts=False)
    movements = Movements(("hand",), np.ones((1, 3), bool), tuple(conditions))
    setup = TrackingSetup(model.model, movements, config.task)
    starts = Starts(*np.zeros((len(Starts._fields), len(conditions), 1, model.model.nq)))
    unused = starts, Scaling(*np.zeros((2, 1))), Scaling(*np.zeros((2, 1)))
    folder = RunFolder(path)
    folder.evaluation.mkdir(parents=True)
    save_inputs(PreparedTask(model, setup, Calibration(*unused, np.zeros(1))), folder.inputs)
    folder.write_manifest(config, "cpu", "none")
    folder.write_config(config)
    return folder, setup
