"""The commands of least effort for a whole movement, given that activations lag behind them."""

from collections.abc import Iterable
from itertools import islice

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of

# Against effort. More would buy the last few percent of a torque with much co-contraction.
TORQUE_WEIGHT = 300
# Each round aims for this share of the duality gap, until that is settled.
CENTRING, SETTLED = 0.2, 1e-7
FEEBLEST = 1e-3  # of the strongest torque; one that muscles give less of is hardly sought
MOST_ROUNDS, HALVINGS = 100, 14
# So that memory does not grow with the recording, it is solved in stretches that look further on.
STRETCH, LOOK_AHEAD = 300, 50

Balance = tuple[np.ndarray, np.ndarray]  # gains [torques, nu], and the torques wanted


class Excitation:
    """Levels, [samples, nu], are activations in the units of commands, `period` seconds apart."""

    def __init__(self, model: mujoco.MjModel, ctrl_range: np.ndarray, period: float):
        self._model, self._data, self._period = model, mujoco.MjData(model), period
        self._low, self._high = ctrl_range.T.astype(float)
        self._lagging = model.actuator_actadr >= 0
        mujoco.mj_forward(model, self._data)

    def least_levels(self, balances: Iterable[Balance]) -> np.ndarray:
        """Gains are for shares of each command's range. No level falls faster than it can."""
        waiting: list[Balance] = []
        frames, before, done = iter(balances), np.zeros(self._model.nu), []
        while waiting := waiting + list(islice(frames, STRETCH + LOOK_AHEAD - len(waiting))):
            count = STRETCH if len(waiting) == STRETCH + LOOK_AHEAD else len(waiting)
            done.append(self._solve(waiting, before)[:count])
            waiting, before = waiting[count:], done[-1][-1]
        return self._low + np.vstack(done) * (self._high - self._low)

    def commands(self, levels: np.ndarray) -> np.ndarray:
        """Those that lead along `levels`, or as near as their limits allow."""
        commands, slopes = np.array(levels), np.gradient(levels, self._period, axis=0)
        for command, level, slope in zip(commands, levels, slopes, strict=True):
            low, high = self._low, self._high
            for _ in range(HALVINGS):
                middle = (low + high) / 2
                is_slow = self._rates(level, middle) < slope
                low, high = np.where(is_slow, middle, low), np.where(is_slow, high, middle)
            command[self._lagging] = low[self._lagging]
        return commands

    def _solve(self, balances: list[Balance], before: np.ndarray) -> np.ndarray:
        """Shares of each range, by a primal-dual interior-point method.

        One bound keeps a share above what is left of the one before, and the other below 1.
        """
        curvature, goal = map(np.array, zip(*map(self._cost, balances), strict=True))
        shares = np.full(goal.shape, 0.1)
        slack, force = np.ones((2, 2, *goal.shape))
        for _ in range(MOST_ROUNDS):
            if (gap := np.mean(slack * force)) < SETTLED:
                break
            kept = self._kept(np.vstack([before, shares[:-1]]))
            stiff, push = force / slack, force + CENTRING * gap / slack
            diagonal, pulled = stiff.sum(0), goal + push[0] - push[1] + stiff[1]
            diagonal[:-1] += (stiff[0] * kept**2)[1:]
            pulled[:-1] -= (push[0] * kept)[1:]
            pulled[0] += stiff[0, 0] * kept[0] * before
            aim = _solve_chain(curvature, diagonal, (stiff[0] * kept)[1:], pulled)
            room = np.stack([aim - kept * np.vstack([before, aim[:-1]]), 1 - aim])
            pushed = push - stiff * room
            # The step stops short of where a slack or a force would vanish.
            step = 0.99 / max(0.99, 1 - (room / slack).min(), 1 - (pushed / force).min())
            for now, then in ((shares, aim), (slack, room), (force, pushed)):
                now += step * (then - now)
        return np.clip(shares, 0, 1)

    def _cost(self, balance: Balance) -> tuple[np.ndarray, np.ndarray]:
        """H and g of ½ xᵀHx − gᵀx. Each torque counts by the activation that it takes."""
        gains, wanted = balance
        torques, sizes, patterns = np.linalg.svd(gains, full_matrices=False)
        weights = TORQUE_WEIGHT * sizes / (sizes**2 + (FEEBLEST * sizes[0]) ** 2 + 1e-30)
        rest = np.clip(self._low / (self._low - self._high), 0, 1)
        curvature = np.eye(len(rest)) + patterns.T * (weights * sizes) @ patterns
        return curvature, rest + weights * (wanted @ torques) @ patterns

    def _kept(self, shares: np.ndarray) -> np.ndarray:
        """How much of each activation is left, one period into the lowest command."""
        above = np.clip(shares, 1e-3, 1) * (self._high - self._low)
        rate = np.array([self._rates(self._low + row, self._low) for row in above]) / above
        return np.exp(self._period * np.minimum(rate, 0)) * self._lagging

    def _rates(self, level: np.ndarray, ctrl: np.ndarray) -> np.ndarray:
        """[nu]: how fast each activation changes."""
        model, data, rates = self._model, self._data, np.zeros(self._model.nu)
        data.ctrl, data.act = ctrl, np.repeat(level, model.actuator_actnum)
        mujoco.mj_fwdActuation(model, data)
        places = model.actuator_actadr + model.actuator_actnum - 1
        rates[self._lagging] = data.act_dot[places[self._lagging]]
        if anatomy := anatomy_of(model):
            muscles, step = anatomy.muscles, model.opt.timestep
            change = anatomy.hill.activated(level[muscles], ctrl[muscles], step) - level[muscles]
            rates[muscles] = change / step
        return rates


def _solve_chain(
    blocks: np.ndarray, diagonal: np.ndarray, links: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """A block-tridiagonal system, in which the blocks beside the main ones are −diag(`links`).

    LAPACK's banded solver shares tiny steps among threads, and is 25 times slower on busy cores.
    """
    inverses, x = [np.linalg.inv(blocks[0] + np.diag(diagonal[0]))], right.copy()
    for row, link in enumerate(links, 1):
        passed = link[:, None] * inverses[-1]
        x[row] += passed @ x[row - 1]
        inverses.append(np.linalg.inv(blocks[row] + np.diag(diagonal[row]) - passed * link))
    x[-1] = inverses[-1] @ x[-1]
    for row in reversed(range(len(links))):
        x[row] = inverses[row] @ (x[row] + links[row] * x[row + 1])
    return x
