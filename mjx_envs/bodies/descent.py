"""Levenberg–Marquardt's rule for the damping, for fits that work out their own steps."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

Guess = TypeVar("Guess")


class Damping(NamedTuple):
    first: float
    least: float
    rise: float  # its factor after a step that fails
    fall: float  # its divisor after one that helps
    tries: int


def minimise(
    guess: Guess,
    cost_of: Callable[[Guess], float],
    linearised: Callable[[Guess], Callable[[float], Guess]],
    rule: Damping,
    iterations: int,
    settled: float,
) -> Guess:
    """`linearised` gives the next guess for any damping. A gain under `settled` ends it."""
    cost, damping = cost_of(guess), rule.first
    for _ in range(iterations):
        step = linearised(guess)
        for _ in range(rule.tries):
            if (trial_cost := cost_of(trial := step(damping))) < cost:
                break
            damping *= rule.rise
        else:
            break
        gain, damping = 1 - trial_cost / cost, max(damping / rule.fall, rule.least)
        guess, cost = trial, trial_cost
        if gain < settled:
            break
    return guess
