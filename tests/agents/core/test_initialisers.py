import re

import jax
import numpy as np

from agents.core.initialisers import orthogonal


def test_a_sweep_draws_jaxs_orthogonal_weights_with_no_batched_qr():
    keys = jax.random.split(jax.random.PRNGKey(0), 3)
    sweep = jax.jit(jax.vmap(lambda key: orthogonal(2.0)(key, (5, 4))))
    expected = [jax.nn.initializers.orthogonal(2.0)(key, (5, 4)) for key in keys]
    np.testing.assert_allclose(sweep(keys), expected, atol=1e-6)
    assert re.findall(r"geqrf.*?: \(tensor<(\w+)>", sweep.lower(keys).as_text()) == ["5x4xf32"]
