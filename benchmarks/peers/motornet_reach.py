"""MotorNet on the two-joint reach, with the recipe of its tutorial on training a network."""

import itertools

import clock
import motornet
import numpy as np
import reach
import torch

BATCH = 32
AT_REST = torch.tensor([[*reach.POSTURE, 0, 0]], dtype=torch.float32)
EVALUATION_SECONDS = 1.0


class CentreOut(motornet.environment.Environment):
    """Its own senses: the goal, the hand, and each muscle's length and velocity."""

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        _, info = super().reset(seed=seed, options=options)
        self.goal = torch.tensor(np.resize(reach.TARGETS, self.goal.shape), dtype=torch.float32)
        return self.get_obs(), info


def roll_out(env: CentreOut, policy: torch.nn.Module, batch: int) -> torch.Tensor:
    """The hand, [batch, time, 2]."""
    obs, info = env.reset(options={"batch_size": batch, "joint_state": AT_REST})
    hidden, path, is_over = policy.init_hidden(batch), [info["states"]["fingertip"]], False
    while not is_over:
        action, hidden = policy(obs, hidden)
        obs, _, is_over, _, info = env.step(action)
        path.append(info["states"]["fingertip"])
    return torch.stack(path, 1)


def main() -> None:
    parser = clock.parser(__doc__, reach.GOAL_MM)
    parser.add_argument("--units", type=int, default=32)
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    arguments = parser.parse_args()
    race = clock.Clock(arguments, ("motornet", "torch"), EVALUATION_SECONDS)
    torch.manual_seed(arguments.seed)
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)  # its arrays are too small to share
    arm = motornet.effector.RigidTendonArm26(
        motornet.muscle.MujocoHillMuscle(), timestep=reach.PERIOD
    )
    env = CentreOut(arm, max_ep_duration=reach.SECONDS)
    inputs = env.observation_space.shape[0]
    policy = motornet.policy.PolicyGRU(inputs, arguments.units, env.n_muscles, device="cpu")
    optimiser = torch.optim.Adam(policy.parameters(), arguments.learning_rate)

    @torch.no_grad()
    def score() -> dict[str, float]:
        return reach.score(roll_out(env, policy, len(reach.TARGETS)).numpy())

    for step in itertools.count(0, BATCH * round(reach.SECONDS / reach.PERIOD)):
        if not race.goes_on(step, score):
            return
        loss = (roll_out(env, policy, BATCH) - env.goal[:, None]).abs().sum(-1).mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
        optimiser.step()


if __name__ == "__main__":
    main()
