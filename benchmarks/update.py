"""The FLOP rate of the SAC update, beside plain float32 matrix products of its layers' shapes."""

import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import harness
import jax
import numpy as np

from motorloop.api.configs import as_flat, prepare, read_request
from motorloop.builders.body import resolve
from motorloop.builders.compilation import compile_program
from motorloop.builders.task import BuiltTask
from motorloop.training import devices
from motorloop.training.batch import make_trainer
from motorloop.training.trainer import CompiledTrainer

UPDATES, TIMINGS = 50, 15


class Layer(NamedTuple):
    rows: int
    inputs: int
    outputs: int
    products: int  # in one update: forward, for the weights' gradient, for the inputs' gradient

    @property
    def flops(self) -> int:
        return 2 * self.rows * self.inputs * self.outputs * self.products


def layers(learner: Any) -> list[Layer]:
    """Only the products that the mathematics needs; element-wise work is not counted."""
    spec, settings, controller = learner.env.spec, learner.settings, learner.actor.network
    rows, acted = settings.batch * (settings.window + 1), settings.batch * settings.window
    units, gates = controller.units, controller.units * (3 if controller.cell == "gru" else 1)
    found = [
        Layer(rows, spec.obs_size, units, 2),
        Layer(rows, units, gates, 3),
        Layer(rows, units, gates, 3),  # the recurrence, as if its steps could be taken at once
        Layer(rows, units, 2 * spec.action_size, 3),
    ]
    seen = spec.state_size if settings.critic_input == "state" else spec.obs_size
    widths = [seen + spec.action_size, *settings.critic_layers, 1]
    for depth, (inputs, outputs) in enumerate(pairwise(widths)):
        # The actor's loss goes forward and back; the targets forward; the critics' loss both.
        for_actor = [Layer(rows, inputs, outputs, 1)]
        for_actor += [Layer(rows, outputs, inputs if depth else spec.action_size, 1)]
        found += settings.critic_count * [
            *for_actor,
            Layer(acted, inputs, outputs, 3 + (depth > 0)),
        ]
    return found


def update_runner(trainer: CompiledTrainer, learner: Any) -> Callable[[], object]:
    """Sampling and updating, on the devices that training uses."""
    state = trainer.advance(trainer.init(), 2 * learner.warmup_rows, new_period=True).learner

    @jax.jit
    def updates(networks: Any, memory: Any, keys: jax.Array) -> Any:
        def update(networks: Any, keys: jax.Array) -> Any:
            return learner.update(networks, learner.sample(memory, keys[0]), keys[1])

        return jax.lax.scan(update, networks, keys)

    inputs = state.networks, state.experience.replay, jax.random.split(state.key, (UPDATES, 2))
    program = compile_program(updates.lower(*inputs), trainer.cpu_options)
    return lambda: program(*inputs)


def product_runner(shapes: list[Layer]) -> Callable[[], object]:
    rng = np.random.default_rng(0)

    def operands(layer: Layer) -> tuple[jax.Array, ...]:
        sizes = (layer.rows, layer.inputs), (layer.inputs, layer.outputs)
        return tuple(jax.device_put(rng.standard_normal(size, np.float32)) for size in sizes)

    pairs = [operands(layer) for layer in shapes for _ in range(layer.products)]
    products = jax.jit(lambda pairs: [left @ right for left, right in pairs])

    def run() -> object:
        for _ in range(UPDATES):
            results = products(pairs)
        return results

    return run


def main() -> None:
    options = harness.parser(__doc__, "monkey_cycling").parse_args()
    request = read_request(options.config, as_flat(options.overrides, options.config))
    devices.cores_as_devices()
    config = resolve(request, devices.on_accelerator())
    built = BuiltTask(config, prepare(config, print))
    trainer = make_trainer([config], built)
    learner = config.learner.algorithm(built.job(config, built.trials))
    shapes = layers(learner)
    runners = {
        "SAC update": update_runner(trainer, learner),
        "Matrix products": product_runner(shapes),
    }
    timings: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(1 + TIMINGS):
        for name, run in runners.items():
            began = time.perf_counter()
            jax.block_until_ready(run())
            timings[name].append((time.perf_counter() - began) / UPDATES)
    seconds = {name: statistics.median(found[1:]) for name, found in timings.items()}
    flops = sum(layer.flops for layer in shapes)
    rows = [
        (name, f"{flops / 1e9:.3f}", f"{1000 * took:.2f}", f"{flops / took / 1e9:.0f}",
         f"{seconds['Matrix products'] / took:.2f}")
        for name, took in seconds.items()
    ]  # fmt: skip
    harness.print_table(["", "GFLOP", "ms", "GFLOP/s", "Share of the products' rate"], rows)


if __name__ == "__main__":
    main()
