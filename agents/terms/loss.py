"""Weighs the built-in terms and a user's own into one loss."""

from typing import Any

import jax
import jax.numpy as jnp

from agents.core.metrics import Metrics
from agents.core.policy import Params
from agents.networks.controller import Activity
from agents.terms import penalties
from agents.terms.term import PENALTIES, PenaltySettings, Term
from agents.terms.window import Window
from mjx_envs.core.env import Timestep
from mjx_envs.core.part import calling, fault, shapes
from mjx_envs.core.settings import is_off

BUILT_IN = [Term(getattr(penalties, name)) for name in PENALTIES]


class Loss:
    """All of a config's `penalties`, for a learner to add to its own objective."""

    def __init__(self, settings: PenaltySettings, controller: Any, command_scale: Any = None):
        """`command_scale` is the task's, as a program is given it, in place of the controller's."""
        self.command_scale = command_scale
        self.settings = settings
        self.controller = controller
        # A sweep may trace a weight, which validation would refuse.
        weighed = (t.model_copy(update={"weight": getattr(settings, t.name)}) for t in BUILT_IN)
        self.terms = [term for term in weighed if not is_off(term.weight)] + list(settings.terms)
        self.reads_neurons = bool(settings.terms) or not is_off(settings.neural)

    def __call__(
        self,
        params: Params,
        activity: Activity,
        seen: Any,
        key: jax.Array,
        *,
        after: Timestep | None = None,
        mask: jax.Array | None = None,
    ) -> tuple[jax.Array, Metrics]:
        """The weighted sum, and the unweighted value of each term, to log.

        Args:
            params: The controller's.
            activity: What it did, over [time, batch].
            seen: The `Timestep` that it acted on at each of those steps.
            key: For terms that draw random numbers.
            after: The `Timestep` that each action led to, if gradients pass through the task.
                Its costs of tracking and effort then join the sum, and terms see its moments.
            mask: [time, batch]; false in padding.
        """
        mask = jnp.ones_like(seen.first) if mask is None else mask
        rows = {
            "activity": activity.units,
            "action": activity.action,
            "obs": seen.obs,
            "neurons": seen.neurons,
            "has_neurons": seen.has_neurons,
            # After a last step the body has restarted, one row before the network does.
            "continues": mask & ~seen.first & ~seen.last,
            "_moments": None if after is None else after.moment,
            "_unrolled": activity,
        }
        total, metrics = jnp.zeros(()), {}
        for name, cost in ({} if after is None else after.costs).items():
            total += cost.mean() * (self.settings.tracking if name == "tracking" else 1)
        for term in self.terms:
            counted = mask & seen.has_neurons if term.name == "neural" else mask
            value = self._mean(term, params, rows | {"mask": counted}, key)
            total += term.weight * value
            metrics[f"penalty/{term.name}"] = value
        return total, metrics

    def _mean(self, term: Term, params: Params, rows: dict[str, Any], key: jax.Array) -> jax.Array:
        """Each environment counts by its rows that are not padding."""
        controller, counts = self.controller, rows["mask"].sum(0)
        scale = controller.spec.command_scale if self.command_scale is None else self.command_scale

        def of_one(own: dict[str, Any], key: jax.Array) -> jax.Array:
            window = Window(
                params=controller.weights(params),
                read_out=controller.read_out(params)[0],
                state=controller.layout.tree(own["_unrolled"].hidden),
                period=controller.spec.period,
                command_scale=scale,
                regions=controller.regions,
                key=key,
                _controller=controller,
                _all_params=params,
                **own,
            )
            with calling(term):
                value = term.apply(window)
            if not isinstance(value, jax.Array | float | int) or jnp.ndim(value):
                raise fault(term, "", f"must give one number, but gave {shapes(value):.200}")
            return jnp.asarray(value, float)

        values = jax.vmap(of_one, (1, 0))(rows, jax.random.split(key, len(counts)))
        return jnp.sum(values * counts) / jnp.maximum(counts.sum(), 1)
