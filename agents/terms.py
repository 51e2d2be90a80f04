"""µSim's four penalties on the controller, each a mean per step."""

import jax
import jax.numpy as jnp

from agents.core.learner import Metrics, masked_mean
from agents.core.settings import PenaltySettings
from agents.networks.controller import Activity, Controller, Params
from mjx_envs.core.env import is_off


def dynamics(actor: Controller, params: Params, activity: Activity, key: jax.Array) -> jax.Array:
    """‖∂hₜ/∂hₜ₋₁‖²_F at each step: exact for the RNN, from one random probe for the GRU."""
    if actor.settings.cell == "rnn":
        incoming = jnp.sum(params["params"]["recurrent"] ** 2, 0)
        return jnp.sum((1 - activity.hidden**2) ** 2 * incoming, -1)
    probe = jax.random.rademacher(key, activity.previous.shape, activity.previous.dtype)
    _, response = jax.jvp(
        lambda previous: actor.apply(params, activity.inputs, previous, method="transition"),
        (activity.previous,),
        (probe,),
    )
    return jnp.sum(response**2, -1)


def rates(activity: Activity) -> jax.Array:
    """‖hₜ‖² + ‖xₜ‖² at each step."""
    return jnp.sum(activity.hidden**2 + activity.inputs**2, -1)


def weights(params: Params) -> jax.Array:
    """‖W‖² of every layer but the recurrent one, which `dynamics` covers."""
    layers = ("sense", "drive", "mean", "spread")
    return jnp.stack([jnp.sum(params["params"][layer]["kernel"] ** 2) for layer in layers]).sum()


def neural(activity: Activity, neurons: jax.Array) -> jax.Array:
    """Mean squared error between the first N units and the N neurons, at each step."""
    return jnp.mean((activity.hidden[..., : neurons.shape[-1]] - neurons) ** 2, -1)


def penalise(
    settings: PenaltySettings,
    actor: Controller,
    params: Params,
    activity: Activity,
    neurons: jax.Array,
    has_neurons: jax.Array,
    mask: jax.Array,
    key: jax.Array,
) -> tuple[jax.Array, Metrics]:
    """The weighted sum, and the unweighted value of each term that is on."""
    terms = {
        "dynamics": lambda: masked_mean(dynamics(actor, params, activity, key), mask),
        "rates": lambda: masked_mean(rates(activity), mask),
        "weights": lambda: weights(params),
        "neural": lambda: masked_mean(neural(activity, neurons), mask & has_neurons),
    }
    values = {name: term() for name, term in terms.items() if not is_off(getattr(settings, name))}
    total = sum((getattr(settings, name) * value for name, value in values.items()), jnp.zeros(()))
    return total, {f"penalty/{name}": value for name, value in values.items()}
