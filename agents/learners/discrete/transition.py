"""What the learners of patterns keep of a step, in a ring that the iteration's number indexes."""

from typing import NamedTuple

import jax

from agents.learners.discrete.policies import Choice


class Transition(NamedTuple):
    obs: jax.Array
    choice: Choice
    reward: jax.Array
    next_obs: jax.Array
    terminated: jax.Array
    valid: jax.Array  # false for the step from one episode into the next
