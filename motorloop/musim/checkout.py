"""The files of a µSim checkout, as far as its config cannot be understood without them."""

import os
import re
from pathlib import Path

import numpy as np

from mjx_envs.bodies.model import load_model
from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.config.parsing import Flat
from motorloop.data.musim import read_musim
from motorloop.musim.keys import MusimKeys

# What µSim's pose search writes, then what its config tells users to supply.
POSE_FILES = ("initial_qpos_opt.npy", "init_qpos.npy")


def checkout_root(config: Path) -> Path:
    folder = Path(os.path.normpath(config.absolute().parent))
    return folder.parent if folder.name.lower() == "configs" else folder


class Checkout:
    """`paths` holds the config keys that say where its files are."""

    def __init__(self, config: Path, keys: MusimKeys, overrides: Flat):
        self.keys = keys
        self.root = Path(overrides.get("data.root") or checkout_root(config))
        neurons = Path(keys.nusim_data_path, "neural_activity.pkl")
        stimulus = Path(keys.stimulus_data_path, "stimulus_data.pkl")
        needs_neurons = keys.multi_policy_loss and keys.zeta_nusim > 0
        wanted = [
            ("model.path", "musculoskeletal_model_path", Path(keys.musculoskeletal_model_path)),
            ("data.kinematics", "kinematics_path", Path(keys.kinematics_path, "kinematics.pkl")),
        ]
        if needs_neurons or self._find(neurons).is_file():
            wanted.append(("data.neurons", "nusim_data_path", neurons))
        if keys.stimulus_feedback:
            wanted.append(("data.stimulus", "stimulus_data_path", stimulus))
        self.paths: Flat = {"data.root": str(self.root)}
        for ours, theirs, path in wanted:
            self.paths[ours] = str(overrides.get(ours) or path.as_posix())
            if not (file := self._find(self.paths[ours])).is_file():
                raise MotorloopError(
                    f"{ours if ours in overrides else theirs}: there is no file {file}. Paths "
                    "start at the checkout's root; name another with data.root=FOLDER."
                )
        self.model = load_model(self._find(self.paths["model.path"])).model
        self.timestep = keys.sim_dt or float(self.model.opt.timestep)
        if isinstance(given := overrides.get("model.timestep"), float) and given > 0:
            self.timestep = given
        self.markers = self._marker_names()

    def _find(self, path: str | Path) -> Path:
        return self.root / Path(path).expanduser()

    def _marker_names(self) -> tuple[str, ...]:
        origin = (0.0, 0.0, 0.0)
        names = read_musim(
            self._find(self.paths["data.kinematics"]),
            neurons=None, stimulus=None, rate=1, scale=[1], center=[origin], origin=origin,
        ).marker_names  # fmt: skip
        for key in ("trajectory_scaling", "center"):
            if (count := len(getattr(self.keys, key))) not in (1, len(names)):
                raise MotorloopError(
                    f"{key} has {count} entries, but needs one for each marker: {', '.join(names)}"
                )
        return names

    def point(self, name: str) -> str:
        """Our name for a body; µSim calls the target of its first marker `target0`."""
        if not re.fullmatch(r"target\d+", name):
            return name
        targets = {f"target{index}": marker for index, marker in enumerate(self.markers)}
        if name not in targets:
            raise MotorloopError(unknown_name("target", name, targets))
        return f"target:{targets[name]}"

    def pose_file(self) -> Path | None:
        candidates = (self._find(self.keys.initial_pose_path) / name for name in POSE_FILES)
        return next((file for file in candidates if file.is_file()), None)

    def read_pose(self, file: Path) -> list[float]:
        try:
            # Mapped, so that a header which claims a huge array allocates nothing.
            pose = np.lib.format.open_memmap(file, mode="r")
        except (ValueError, OSError, OverflowError) as error:
            raise MotorloopError(f"{file} is not a .npy array of numbers: {error}") from error
        # µSim saves the pose of a model to which it has added up to three slides per target.
        least, most = self.model.nq, self.model.nq + 3 * len(self.markers)
        fits = least <= pose.size <= most and pose.size in pose.shape
        if not (fits and pose.dtype.kind in "iuf" and np.isfinite(pose).all()):
            raise MotorloopError(
                f"{file} holds {pose.dtype.name} of shape {pose.shape}, but a pose of this model "
                f"is {least} finite numbers, or up to {most} with µSim's targets. "
                "Remove the file to find the pose by inverse kinematics."
            )
        return [float(value) for value in pose.ravel()[:least]]
