"""Turns µSim's keys into ours, with a note on each one that cannot mean quite the same."""

from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from mjx_envs.core.errors import MotorloopError
from motorloop.config.parsing import Flat
from motorloop.config.presets import PHYSIOLOGICAL, PRESET, chosen_preset, without_preset
from motorloop.musim.checkout import POSE_FILES, Checkout
from motorloop.musim.keys import MusimKeys
from motorloop.musim.reader import read_keys
from motorloop.musim.replay_size import steps_that_fit

COMMAND_FOR_MODE = {
    "test": "`motorloop evaluate RUN`, then `motorloop export RUN --musim DIR` for µSim's files",
    "sfe": "`motorloop evaluate RUN --ablate NAME…`",
    "sensory_pert": "`motorloop evaluate RUN --experiment FILE`, perturbing a sense",
    "neural_pert": "`motorloop evaluate RUN --experiment FILE`, perturbing the units",
    "musculo_properties": "`motorloop evaluate RUN --experiment FILE`, changing the body",
}
OUTPUT_KEYS = (
    "root_dir", "checkpoint_folder", "checkpoint_file", "statistics_folder", "test_data_filename",
)  # fmt: skip
# What a preset replaces.
TRAINING_KEYS = (
    "timestep_limit", "condition_selection_strategy", "multi_policy_loss", "alpha_usim",
    "beta_usim", "gamma_usim", "zeta_nusim", "rl_algorithm", "gamma", "tau", "lr", "alpha",
    "automatic_entropy_tuning", "policy_batch_size", "policy_replay_size", "batch_iters",
    "total_episodes", "save_iter", "target_noise", "target_noise_clip", "policy_delay",
)  # fmt: skip
NERVOUS_SYSTEM = ("controller.cell", "controller.units", "task.senses", "task.delay")
FAST_RECIPE = "Add preset=fast to train the same model, data and senses in minutes."
# On a CPU, an update with µSim's own file unrolls this many steps in about a second.
UNROLLED_PER_SECOND = 12_800
DAY = 86_400
# Early episodes fail within a few dozen steps, so counting full ones would hardly ever save.
STEPS_PER_SAVED_EPISODE = 50
MOST_STEPS = 2 * 10**9  # counters on the device have 32 bits
NO_CLIPPING = 1e30
LEAST_TEMPERATURE = 1e-30  # its logarithm is what is stored


class Translated(NamedTuple):
    settings: Flat
    overrides: Flat  # those that are not µSim's keys
    notices: tuple[str, ...]


class _Translator:
    def __init__(self, keys: MusimKeys, checkout: Checkout, overrides: Flat):
        self.keys = keys
        self.checkout = checkout
        self.overrides = overrides
        self.episode_steps = max(1, round(keys.timestep_limit / keys.frame_repeat))
        self.notes: list[str] = []

    def note(self, text: str, unless: str = "") -> None:
        """`unless` names a key of ours that, once overridden, leaves nothing to report."""
        if unless not in self.overrides:
            self.notes.append(text)

    def data(self) -> Flat:
        keys, timestep = self.keys, self.checkout.timestep
        self.note(
            f"µSim has no sample rate: one sample is played per physics step, {1 / timestep:g} "
            "a second. To play by time, set data.rate and task.playback.",
            unless="data.rate",
        )
        if "data.neurons" in self.checkout.paths:
            self.note(
                "nusim_data_path: all conditions share one scale of firing rates; µSim scales "
                "each to its own peak, which hides their differences."
            )
        return self.checkout.paths | {
            "model.timestep": keys.sim_dt or None,
            "data.source": "musim",
            "data.rate": 1 / timestep,
            "data.scale": list(keys.trajectory_scaling),
            "data.center": list(map(list, keys.center)),
        }

    def task(self) -> Flat:
        keys, timestep = self.keys, self.checkout.timestep
        self.note("frame_repeat: also holds in evaluation, where µSim commands every physics step.")
        return {
            "task.action_repeat": keys.frame_repeat,
            "task.hold": keys.n_fixedsteps * timestep,
            "task.delay": keys.sensory_delay_timepoints * timestep,
            "task.initial_pose": self._initial_pose(),
            "task.senses": self._senses(),
        }

    def training(self, preset: str | None) -> Flat:
        """Nothing under a preset, whose own settings then show through."""
        if preset is None:
            return self.episodes() | self.penalties() | self.learner() | self.schedule()
        given = [key for key in TRAINING_KEYS if key in self.keys.model_fields_set]
        self.note(
            f"preset={preset}: replaces µSim's reward, learner, penalties and budget"
            + f", so these are unused: {', '.join(given)}" * bool(given)
            + "."
        )
        if self.keys.multi_policy_loss and self.keys.zeta_nusim:
            self.note(
                f"zeta_nusim: preset={preset} fits no units to the neurons; penalties.neural does.",
                unless="penalties.neural",
            )
        return {}

    def episodes(self) -> Flat:
        keys, timestep = self.keys, self.checkout.timestep
        by_need = keys.condition_selection_strategy == "reward"
        if not by_need:
            self.note("condition_selection_strategy: not 'reward', so conditions come in turn.")
        return {
            "task.episode_seconds": self.episode_steps * keys.frame_repeat * timestep,
            "task.conditions": "need" if by_need else "round_robin",
            "task.random_start": 0.0,
            "task.reward": "musim",
            "task.error_bound": "musim",
            "task.effort_cost": 0.0,
        }

    def advice(self, max_steps: Any) -> str:
        """On how slow the literal settings are."""
        keys = self.keys
        unrolled = keys.batch_iters * keys.policy_batch_size * self.episode_steps
        cause = f"each control step is followed by updates that unroll {unrolled:,} steps"
        is_bounded = self.overrides.get("train.max_seconds") or not isinstance(max_steps, Real)
        days = 0 if is_bounded else max_steps * unrolled / UNROLLED_PER_SECOND / DAY
        if days < 2:
            return f"These settings are slow: {cause}. {FAST_RECIPE}"
        return (
            f"Warning: on a CPU these settings would take days, roughly {float(f'{days:.1g}'):,.0f}"
            f" for all {max_steps:,.0f} steps: {cause}. {FAST_RECIPE}"
        )

    def _initial_pose(self) -> list[float] | None:
        if "task.initial_pose" in self.overrides:
            return None
        if file := self.checkout.pose_file():
            self.note(f"initial_pose_path: episodes start from {file.name}, at rest.")
            return self.checkout.read_pose(file)
        self.note(
            f"initial_pose_path: there is no {' or '.join(POSE_FILES)}, "
            "so the pose comes from inverse kinematics."
        )
        return None

    def _senses(self) -> list[Any]:
        """In the order of µSim's observation."""
        keys, point = self.keys, self.checkout.point
        senses: list[Any] = []
        if keys.stimulus_feedback:
            senses.append("stimulus")
        if keys.proprioceptive_feedback:
            senses += ["muscle_length", "muscle_velocity"]
        if keys.muscle_forces:
            senses.append("muscle_force")
            self.note("muscle_forces: one force per muscle, where µSim gives joint torques.")
        if keys.joint_feedback:
            senses += ["joint_angle", "joint_velocity"]
            self.note("joint_feedback: the body's joints, without the slides of µSim's targets.")
        if keys.visual_feedback:
            if not keys.visual_feedback_bodies:
                raise MotorloopError("visual_feedback is on, but visual_feedback_bodies is empty")
            senses.append({"name": "position", "of": list(map(point, keys.visual_feedback_bodies))})
        if pairs := keys.visual_distance_bodies:
            of, minus = (list(map(point, side)) for side in zip(*pairs, strict=True))
            senses.append({"name": "difference", "of": of, "minus": minus})
        if keys.visual_velocity:
            senses.append({"name": "velocity", "of": list(map(point, keys.visual_velocity))})
            self.note("visual_velocity: velocities keep their sign, which µSim drops.")
        return [*senses, "condition"]

    def penalties(self) -> Flat:
        keys = self.keys
        if not keys.multi_policy_loss:
            if keys.zeta_nusim:
                self.note("zeta_nusim: has no effect while multi_policy_loss is False, as in µSim.")
            return {}
        if keys.alpha_usim or keys.beta_usim:
            self.note(
                "alpha_usim, beta_usim: weigh means per step. µSim sums over a batch, so there "
                "they are stronger by its number of steps, which grows to "
                f"{keys.policy_batch_size * self.episode_steps:,} as episodes lengthen."
            )
        return {
            "penalties.dynamics": keys.alpha_usim,
            "penalties.rates": keys.beta_usim,
            "penalties.weights": keys.gamma_usim,
            "penalties.neural": keys.zeta_nusim,
        }

    def learner(self) -> Flat:
        keys = self.keys
        settings: Flat = {
            "name": keys.rl_algorithm,
            "learning_rate": keys.lr,
            "critic_learning_rate": keys.lr,
            "discount": keys.gamma,
            "target_rate": keys.tau,
            "batch": keys.policy_batch_size,
            "updates": keys.batch_iters,
            "replay_size": self._replay_size(),
            "critic_layers": [keys.hidden_size] * 2,
            "critic_input": "obs",
            "sample": "episodes",
            "twin": "min",
            "trace": 0.0,
            "decay_updates": None,
            "noise_correlation": 0.0,
            "max_gradient_norm": NO_CLIPPING,
        }
        if keys.rl_algorithm == "sac":
            tuned = keys.automatic_entropy_tuning
            if tuned:
                self.note("alpha: unused, since a tuned temperature starts from 1, as in µSim.")
            settings |= {
                "tune_temperature": tuned,
                "temperature": 1.0 if tuned else max(keys.alpha, LEAST_TEMPERATURE),
                # Starts at µSim's deviation of about 1, which its floor of −20 would not.
                "log_std_range": [-5.0, 2.0],
            }
        if keys.rl_algorithm == "td3":
            settings |= {
                "target_noise": keys.target_noise,
                "target_noise_clip": keys.target_noise_clip,
                "actor_period": keys.policy_delay,
            }
        return {f"learner.{name}": value for name, value in settings.items()}

    def _replay_size(self) -> int:
        keys, model = self.keys, self.checkout.model
        wanted = keys.policy_replay_size * self.episode_steps
        # The hidden state, the command, and about as much as can be sensed.
        fitting = steps_that_fit(keys.hidden_size + 4 * model.nu + model.nq + model.nv)
        size = min(wanted, fitting, MOST_STEPS)
        if size < wanted:
            self.note(
                f"policy_replay_size: shrunk to fit memory, from {wanted:,} steps to {size:,}, "
                f"or {size // self.episode_steps:,} full episodes. Set learner.replay_size "
                "to choose.",
                unless="learner.replay_size",
            )
        return size

    def schedule(self) -> Flat:
        keys = self.keys
        max_steps = min(keys.total_episodes * self.episode_steps, MOST_STEPS)
        save_every = min(keys.save_iter * STEPS_PER_SAVED_EPISODE, MOST_STEPS)
        self.note(
            f"total_episodes: training counts steps, and ends after {max_steps:,}, as if no "
            "episode failed. Set train.max_steps or train.max_seconds; Ctrl-C saves and stops.",
            unless="train.max_steps",
        )
        self.note(
            f"save_iter: counted as {STEPS_PER_SAVED_EPISODE} steps an episode, so a checkpoint "
            f"is written every {save_every:,} steps.",
            unless="train.save_every",
        )
        return {
            "train.num_envs": 1,
            "train.max_steps": max_steps,
            "train.save_every": save_every,
            "train.evaluate_every": max(1, save_every // 5),
            "train.log_every": max(1, save_every // 25),
        }

    def note_what_has_no_setting(self) -> None:
        keys, given = self.keys, self.keys.model_fields_set
        if outputs := [key for key in OUTPUT_KEYS if key in given]:
            self.note(
                f"{', '.join(outputs)}: unused, since all output goes to one run folder (--out). "
                "`motorloop export RUN --musim DIR` writes µSim's files."
            )
        if keys.load_saved_nets_for_training:
            self.note(
                "load_saved_nets_for_training: µSim's checkpoints are pickled code, and are not "
                "read. --resume continues a run of ours."
            )
        if keys.visualize:
            self.note("visualize: no window opens; `motorloop evaluate RUN --view` follows a run.")
        if "verbose_training" in given:
            self.note("verbose_training: progress is always shown, and logged to metrics.jsonl.")
        if "cuda" in given:
            self.note("cuda: a GPU is used if JAX finds one; JAX_PLATFORMS=cpu prevents that.")
        if keys.config:
            self.note("config: no other file is read.")
        if (self.checkout.root / "SAC").is_dir():
            self.note("SAC/*_specs.py: never run, so edits to the reward or senses do not apply.")


def translate(path: Path, overrides: Flat) -> Translated:
    """`overrides` may mix µSim's keys with our dotted ones."""
    preset, overrides = chosen_preset(overrides), without_preset(overrides)
    keys, repeats = read_keys(path, overrides)
    if keys.mode != "train":
        raise MotorloopError(
            f"{path}: mode = {keys.mode} acts on a trained run; use {COMMAND_FOR_MODE[keys.mode]}. "
            "To train one from this file, add mode=train."
        )
    ours = {key: value for key, value in overrides.items() if key not in MusimKeys.model_fields}
    try:
        translator = _Translator(keys, Checkout(path, keys, ours), ours)
        settings = {
            "seed": keys.seed,
            "controller.cell": keys.model,
            "controller.units": keys.hidden_size,
            **translator.data(),
            **translator.task(),
            **translator.training(preset),
        }
    except MotorloopError as error:
        raise MotorloopError(f"{path}: {error}") from error
    if preset == PHYSIOLOGICAL:
        settings = {key: value for key, value in settings.items() if key not in NERVOUS_SYSTEM}
        translator.note(f"preset={preset}: also replaces µSim's network, senses and delay.")
    translator.note_what_has_no_setting()
    notes = (f"  - {note}" for note in (*repeats, *translator.notes))
    heading = f"Reading {path.name} as a µSim config. Its keys are honoured, with these notes:"
    if preset is not None:
        return Translated(settings, ours | {PRESET: preset}, (heading, *notes))
    is_literal = not ours.keys() & {"learner.name", "learner.sample"}
    advice = [translator.advice((settings | ours)["train.max_steps"])] * is_literal
    return Translated(settings, ours, (heading, *notes, *advice))
