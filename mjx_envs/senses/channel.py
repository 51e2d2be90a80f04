"""A sense at work on one body, held to the shapes that it promises."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.moment import Moment
from mjx_envs.core.part import bind, calling, expect_alike, expect_pair, fault
from mjx_envs.senses.body_index import BodyIndex
from mjx_envs.senses.sense import Sense


class Channel:
    """Making one traces the sense once, so the body learns which points it reads."""

    def __init__(self, sense: Sense, body: BodyIndex):
        self.sense = bind(sense, body)
        with calling(sense, "names"):
            labels = self.sense.names(body)
            if labels is None or isinstance(labels, str) or not len(labels):
                raise fault(sense, "names", f"must give a list of names, not {labels!r:.80}")
            self.names = [f"{sense.alias or sense.name}/{label}" for label in labels]
        jax.eval_shape(self.first, body.example, np.zeros(2, np.uint32))

    def init(self, moment: Moment) -> Any:
        with calling(self.sense, "init"):
            return jax.tree.map(jnp.asarray, self.sense.init(moment))

    def step(self, state: Any, moment: Moment, key: jax.Array) -> tuple[Any, jax.Array]:
        sense, size = self.sense, len(self.names)
        with calling(sense, "step"):
            result = sense.step(state, moment, key)
            after, values = expect_pair(sense, "step", result, "its state and its values")
            values = jnp.asarray(values, float).ravel()
        expect_alike(sense, "step", state, after)
        if values.size != size:
            raise fault(sense, "step", f"gave {values.size} values, but `names` lists {size}")
        return after, values

    def first(self, moment: Moment, key: jax.Array) -> jax.Array:
        """The values at the start of an episode."""
        return self.step(self.init(moment), moment, key)[1]
