"""Stable-Baselines3's SAC on C MuJoCo, timed on the monkey's cycling task."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
import torch
from course import Race, parse_arguments
from stable_baselines3 import SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv

# An update costs far more than a step of the arm, so each one follows a step of many arms.
NUM_ENVS = 16
INITIAL_STD = 0.4  # before the tanh
HEAD_GAIN = 0.1  # shrinks the actor's last layers, so that it starts near the resting command
SETTINGS: dict[str, Any] = {
    "gamma": 0.9,  # as ours
    "n_steps": 3,  # a command takes several steps to move the hand
    "learning_rate": 1e-3,
    "tau": 0.02,
    "batch_size": 256,
    "train_freq": 1,
    "gradient_steps": 1,
    "buffer_size": 300_000,
    "learning_starts": 256,  # brief, as the warm-up's uniform commands are far from rest
    "ent_coef": "auto_0.001",  # from the default of 1, entropy would swamp rewards of at most 1
    "target_entropy": "auto",
    "policy_kwargs": {"net_arch": [256, 256], "optimizer_kwargs": {"fused": True}},
}
PACKAGES = ("stable-baselines3", "torch", "gymnasium", "mujoco")


class CyclingEnv(gymnasium.Env):
    def __init__(self, race: Race, conditions: Iterator[int]):
        self.arm, self.settings, self.conditions = race.new_arm(), race.config.task, conditions
        period = self.settings.action_repeat * self.arm.model.opt.timestep
        self.episode_steps = max(1, round(self.settings.episode_seconds / period))
        self.steps_left: int | None = None
        limit = self.arm.observation_limit
        self.observation_space = gymnasium.spaces.Box(-limit, limit, self.arm.observe().shape)
        self.action_space = gymnasium.spaces.Box(-1, 1, (self.arm.model.nu,))

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        random, phases = self.np_random, self.arm.calibration.starts.clock.shape[1]
        phase = random.integers(1, phases) if random.random() < self.settings.random_start else 0
        self.arm.begin(next(self.conditions), int(phase))
        # As in our task, a shortened first episode keeps environments from restarting in step.
        cut = int(random.integers(self.episode_steps)) if self.steps_left is None else 0
        self.steps_left = self.episode_steps - cut
        return self.arm.observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        assert self.steps_left is not None, "reset comes first"
        self.arm.advance(action)
        self.steps_left -= 1
        reward, failed = self.arm.judge()
        return self.arm.observe(), reward, failed, self.steps_left == 0 and not failed, {}


class Reporter(BaseCallback):
    def __init__(self, race: Race):
        super().__init__()
        self.race = race

    def _on_step(self) -> bool:
        return self.race.goes_on(
            self.num_timesteps, lambda obs: self.model.predict(obs, deterministic=True)[0]
        )


@torch.no_grad()
def start_at_rest(model: SAC, resting_action: float) -> None:
    biases = {
        model.actor.mu: math.atanh(resting_action),
        model.actor.log_std: math.log(INITIAL_STD),
    }
    for head, bias in biases.items():
        head.weight.mul_(HEAD_GAIN)
        head.bias.fill_(bias)


def main() -> None:
    arguments = parse_arguments(__doc__)
    race = Race(arguments, PACKAGES)
    # Adam's moments for dead units decay into denormal numbers, which are slow on a CPU.
    torch.set_flush_denormal(True)
    conditions = itertools.cycle(range(race.inputs.setup.playback.training_count))
    envs = DummyVecEnv([lambda: CyclingEnv(race, conditions)] * NUM_ENVS)
    model = SAC("MlpPolicy", envs, seed=arguments.seed, device="cpu", **SETTINGS)
    start_at_rest(model, race.resting_action)
    model.learn(total_timesteps=10**12, callback=Reporter(race))


if __name__ == "__main__":
    main()
