"""The least error that any commands give on a looping condition, found by direct optimisation.

No controller, senses or effort cost: every command of one cycle is free, and so is the state that
the cycle starts from and must return to. A floor that all restarts share points to the muscles.
"""

from typing import Any

import harness
import jax
import jax.numpy as jnp
import numpy as np
import optax

from mjx_envs.physics.base import PhysicsState
from mjx_envs.tasks.tracking.env import TrackingTask
from motorloop.api.configs import as_flat, prepare, read_request
from motorloop.builders.body import resolve
from motorloop.builders.compilation import compile_program
from motorloop.builders.task import BuiltTask

RESTARTS, POSTURE_SPREAD = 16, 0.3  # radians about the fitted pose
# Of each unknown, and then of the gap that is allowed between a cycle's two ends.
STEP_SIZES = {"ctrl": 1.0, "qpos": 0.2, "qvel": 2.0, "act": 1.0}
GAP_UNITS = (0.01, 0.2, 0.05)
SATURATED = 0.02


def optimise(task: TrackingTask, condition: int, iterations: int) -> dict[str, np.ndarray]:
    setup, physics, rng = task.setup, task.physics, np.random.default_rng(0)
    model, recording = setup.model, setup.movements.conditions[condition].markers.values
    # The cycle is stretched to a whole number of control steps.
    steps = round(setup.playback.movement_steps[condition] / task.repeat)
    target = recording[np.arange(1, steps + 1) * len(recording) // steps % len(recording)]
    axes, markers = setup.movements.recorded_axes, len(setup.body_index.markers)

    def loss(unknowns: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
        def advance(body: PhysicsState, ctrl: jax.Array) -> tuple[PhysicsState, jax.Array]:
            body = jax.tree.map(lambda x: x[-1], physics.step(body, ctrl, task.repeat))
            return body, physics.read(body, ctrl).point_position[:, :markers]

        start = (unknowns["qpos"], unknowns["qvel"], unknowns["act"])
        end, path = jax.lax.scan(advance, PhysicsState(*start, 0 * start[1]), unknowns["ctrl"])
        squares = ((1000 * (path - target[:, None])) ** 2).mean(0)
        gaps = zip(end, start, GAP_UNITS, strict=False)
        gap = sum((((after - before) / unit) ** 2).mean(-1) for after, before, unit in gaps)
        rmse_mm = jnp.sqrt((squares * axes).sum((1, 2)) / axes.sum())
        total = jnp.sqrt(squares.mean((1, 2)) + gap + 1e-6)
        drift = jnp.abs(end.qpos - start[0]).max(-1)
        return total.sum(), {"loss": total, "rmse_mm": rmse_mm, "drift": drift}

    adam = optax.adam(optax.cosine_decay_schedule(0.05, iterations, 0.01), b2=0.99)

    def improve(carry: Any, _: None) -> tuple[Any, dict[str, jax.Array]]:
        unknowns, moments = carry
        gradients, scores = jax.grad(loss, has_aux=True)(unknowns)
        updates, moments = adam.update(jax.tree.map(jnp.nan_to_num, gradients), moments)
        moved = {name: value + STEP_SIZES[name] * updates[name] for name, value in unknowns.items()}
        moved["ctrl"] = jnp.clip(moved["ctrl"], *setup.ctrl_range.T)
        return (moved | {"act": jnp.clip(moved["act"], 0, 1)}, moments), scores

    starts = task.calibration.starts
    guess = {
        "ctrl": np.full((steps, RESTARTS, model.nu), 0.3),
        "qpos": rng.normal(starts.qpos[condition, 1], POSTURE_SPREAD, (RESTARTS, model.nq)),
        "qvel": np.tile(starts.qvel[condition, 1], (RESTARTS, 1)),
        "act": np.full((RESTARTS, model.na), 0.3),
    }
    search = jax.jit(lambda x: jax.lax.scan(improve, (x, adam.init(x)), length=iterations))
    (found, _), history = jax.device_get(
        compile_program(search.lower(guess), physics.cpu_options)(guess)
    )
    low, high = setup.ctrl_range.T
    share = (found["ctrl"] - low) / (high - low)
    saturated = (np.minimum(share, 1 - share) < SATURATED).mean(-1)
    return {name: values[-1] for name, values in history.items()} | {"saturated": saturated.max(0)}


def main() -> None:
    parser = harness.parser(__doc__, "monkey_bptt")
    parser.add_argument("--conditions", nargs="+", required=True)
    parser.add_argument("--iterations", type=int, default=2000)
    options = parser.parse_args()
    request = read_request(options.config, as_flat(options.overrides, options.config))
    config = resolve(request, accelerator=False)
    task = TrackingTask(BuiltTask(config, prepare(config, print)).rig, config.task)
    names = [condition.name for condition in task.setup.movements.conditions]
    rows = []
    for name in options.conditions:
        found = optimise(task, names.index(name), options.iterations)
        best = np.nanargmin(found["loss"])
        errors = (f"{value:.2f}" for value in (found["rmse_mm"][best], np.median(found["rmse_mm"])))
        rows.append(
            [name, *errors, f"{found['drift'][best]:.3f}", f"{found['saturated'][best]:.0%}"]
        )
    headers = ["Best RMSE (mm)", "Median", "Gap between ends (rad)", "Most muscles at a bound"]
    harness.print_table(["Condition", *headers], rows)


if __name__ == "__main__":
    main()
