import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from agents.networks.critic import lambda_returns


def n_step_return(reward, value, terminated, last, start, n, discount):
    total = 0.0
    for steps, t in enumerate(range(start, min(start + n, len(reward)))):
        total += discount**steps * reward[t]
        if last[t]:
            break
    return total + (0 if terminated[t] else discount ** (steps + 1) * value[t])


@given(st.integers(0, 999), st.sampled_from([0.0, 0.3, 0.9, 1.0]))
def test_lambda_returns_are_the_geometric_mixture_of_n_step_returns(seed, trace):
    rng, length = np.random.default_rng(seed), 6
    reward, value = rng.normal(size=(2, length))
    last = rng.random(length) < 0.3
    terminated = last & (rng.random(length) < 0.5)
    weights = [(1 - trace) * trace**n for n in range(length - 1)] + [trace ** (length - 1)]
    expected = [
        np.dot(
            weights,
            [
                n_step_return(reward, value, terminated, last, start, n + 1, 0.9)
                for n in range(length)
            ],
        )
        for start in range(length)
    ]
    found = lambda_returns(*map(np.float32, (reward, value)), terminated, last, 0.9, trace)
    np.testing.assert_allclose(found, expected, atol=1e-5)
