"""The built-in penalties on the controller, each a mean per step. The first four are µSim's."""

import jax
import jax.numpy as jnp

from agents.terms.window import Window

CHANGE_SECONDS = 0.01  # changes are counted over this long, whatever a command lasts


def dynamics(window: Window) -> jax.Array:
    """‖∂hₜ/∂hₜ₋₁‖²_F: in closed form if the network has one, or else from one random probe."""
    controller, previous = window._controller, window._unrolled.previous
    if (exact := controller.network.sensitivity(window.params, window.activity)) is not None:
        return window.mean(exact)
    step, size = jax.vmap(controller.transition, (None, 0, 0)), controller.layout.size
    probe = jax.random.rademacher(window.key, previous.shape, previous.dtype)
    _, response = jax.jvp(lambda h: step(window.params, h, window.obs), (previous,), (probe,))
    return window.mean(jnp.sum(response[:, :size] ** 2, -1))


def rates(window: Window) -> jax.Array:
    """‖hₜ‖², and ‖xₜ‖² of any layer before the units."""
    layers = jax.tree.leaves([window.activity, window._unrolled.inputs])
    return window.mean(jnp.asarray(sum(jnp.sum(x**2, -1) for x in layers)))


def weights(window: Window) -> jax.Array:
    """‖W‖² of the network and its read-out."""
    controller = window._controller
    heads = (window.read_out, controller.read_out(window._all_params, "spread")[0])
    return controller.network.weight_size(window.params) + sum(jnp.sum(w**2) for w in heads)


def neural(window: Window) -> jax.Array:
    """Mean squared error between the first N units and the N neurons."""
    return window.mean((window.activity[:, : window.neurons.shape[-1]] - window.neurons) ** 2)


def command_change(window: Window) -> jax.Array:
    """The mean squared change of the commands, weighed against what the movements need."""
    # Actions span 2, from −1 to 1.
    scale = window.command_scale / 2 * CHANGE_SECONDS / window.period
    return window.mean((scale * window.diff(window.action)) ** 2)


def unit_change(window: Window) -> jax.Array:
    """‖hₜ − hₜ₋₁‖²."""
    change = window.diff(window.activity) * CHANGE_SECONDS / window.period
    return window.mean(jnp.sum(change**2, -1))
