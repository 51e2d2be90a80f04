import jax
import jax.numpy as jnp
import numpy as np

from agents.learners.bptt.clipping import clip_each


def test_each_environments_gradient_is_limited_apart_and_the_values_are_untouched():
    state = {"a": jnp.ones((4, 1, 1)), "b": jnp.ones(4), "count": jnp.arange(4), "all": jnp.ones(2)}
    a, b = np.array([[0.3, 30, np.nan, 0], [0.4, 40, 1, 0]])

    def total(floats):
        kept = clip_each(floats | {"count": state["count"]}, 5.0, 4)
        return jnp.sum(a * kept["a"].ravel() + b * kept["b"]) + 100 * kept["all"].sum()

    found = jax.jit(jax.grad(total))({key: state[key] for key in ("a", "b", "all")})
    np.testing.assert_allclose(found["a"].ravel(), [0.3, 3, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(found["b"], [0.4, 4, 0, 0], rtol=1e-6)
    np.testing.assert_array_equal(found["all"], 100)
    jax.tree.map(np.testing.assert_array_equal, clip_each(state, 5.0, 4), state)
