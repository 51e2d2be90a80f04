"""What a CPU can show of an accelerator's work.

python benchmarks/accelerator.py kernels --data DATA     in a control step, by back end
python benchmarks/accelerator.py speed --data DATA       of wide training on MJX and C MuJoCo
python benchmarks/accelerator.py evaluation --data DATA  which device takes its steps
python benchmarks/accelerator.py sweep                   64 runs in one program
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import harness
import jax
import numpy as np

import motorloop
from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.points import Point
from mjx_envs.physics.mjx import MjxEngine, mjx
from mjx_envs.physics.select import make_physics
from motorloop.config.loading import Request
from motorloop.evaluation.rolling import Roller
from motorloop.training import devices, trainer
from motorloop.training.forecast import counts
from motorloop.training.throughput import kernels_of_physics

MODELS = {
    "Monkey arm": "musim/musculoskeletal_model/musculoskeletal_model.xml",
    "Mouse arm": "mouse/mouse_arm.xml",
}


class StockMjx(MjxEngine):
    """`mjx.step` and `mjx.forward`, as they come."""

    name = "stock"

    def _prepare(self, model):
        self._model, self._blank = mjx.put_model(model), mjx.make_data(model)

    def _blank_data(self, envs):
        return self._blank

    def _step(self, data, loads):
        return mjx.step(self._model, data)

    def _forward(self, data):
        return mjx.forward(self._model, data)  # XLA drops what is not read


def quiet(row):
    pass


def kernels(data: Path, out: Path) -> None:
    models = {name: load_model(data / path).model for name, path in MODELS.items()}
    models["Built-in arm"] = load_builtin("primate_arm", contacts=True).model
    rows = []
    for name, model in models.items():
        points = [Point(model.nbody - 1)]
        engines = [StockMjx(model, points)]
        engines += [make_physics(model, points, backend)[0] for backend in ("mjx", "fused")]
        rows.append([name, *(f"{kernels_of_physics(one, model, 5):,}" for one in engines)])
    harness.print_table(["Five steps and the read-outs", "Stock MJX", "`mjx`", "`fused`"], rows)


def speed(data: Path, out: Path, envs: int = 4096, iterations: int = 16) -> None:
    half, rates = envs * iterations // 2, {}
    for backend in ("mjx", "mujoco"):
        settings = [
            f"data.root={data / 'musim'}", f"physics.backend={backend}", f"train.num_envs={envs}",
            f"train.max_steps={3 * half}", f"train.log_every={half}", "train.evaluate_every=1e9",
            "train.save_every=1e9",
        ]  # fmt: skip
        # Between two rows that have no evaluation.
        _, first, second, _ = harness.train("monkey_cycling", settings, out / backend).rows
        rates[backend] = half / (second["seconds"] - first["seconds"])
    row = [*(f"{rate:,.0f}" for rate in rates.values()), f"{rates['mjx'] / rates['mujoco']:.2f}"]
    harness.print_table(["`mjx`, control steps a second", "`mujoco`", "Ratio"], [row])


def evaluation(data: Path, out: Path) -> None:
    """One CPU device stands in for the accelerator, with its budget but a narrow batch."""
    jax.config.update("jax_num_cpu_devices", 2)
    card, host = jax.devices()
    steps, lower_rollout = Counter(), Roller._lower

    def counting(self, shape, changes):
        program, lanes = lower_rollout(self, shape, changes)

        def run(*arguments):
            result = program(*arguments)
            (device,) = result[1]["qpos"].devices()
            steps[device] += shape.steps
            return result

        return mock.Mock(wraps=program, side_effect=run), lanes

    root = {"data.root": str(data / "musim")}
    narrow = root | {"train.num_envs": 8, "learner.batch": 8, "learner.replay_size": 8000}
    with (
        mock.patch.object(devices, "kind", lambda: "gpu"),
        mock.patch.object(devices, "host", lambda: host),
        mock.patch.object(Roller, "_lower", counting),
    ):
        run = motorloop.train("monkey_cycling", narrow, out=out / "run", progress=quiet)
    trained = harness.read_rows(run / "metrics.jsonl")[-1]["step"] // 8
    headers = ["Training, on the device", "Evaluation, on the device", "Evaluation, on the host"]
    harness.print_table(headers, [[f"{n:,}" for n in (trained, steps[card], steps[host])]])
    requests = [{}, {"train.num_envs": 32}, *({"train.max_steps": n} for n in (5_120_000, 40_000))]
    plans = [counts(Request.read("monkey_cycling", root | more).resolve(True)) for more in requests]
    rows = ([more, *plan.values()] for more, plan in zip(requests, plans, strict=True))
    harness.print_table(["Request", *plans[0]], rows)


def sweep(data: Path, out: Path) -> None:
    fixed = {"learner.name": "bptt", "train.max_steps": 5120, "train.evaluate_every": 5120}
    fixed |= {"controller.units": 64, "data.train_hz": [1.5], "data.test_hz": []}
    axes = {
        "seed": list(range(16)),
        "learner.learning_rate": [1e-3, 3e-3],
        "penalties.rates": [0, 1e-3],
    }
    grid = {key: [value] for key, value in fixed.items()} | axes
    with mock.patch.object(trainer, "Program", wraps=trainer.Program) as compiling:
        runs = motorloop.sweep("arm_cycling", grid, out=out / "sweep", progress=quiet)
    programs = sum("advance" in call.args[0].fun_name for call in compiling.call_args_list)
    last = {key: values[-1] for key, values in axes.items()}
    alone = motorloop.train("arm_cycling", fixed | last, out=out / "alone", progress=quiet)
    # The first of the sweep's last four runs has the same seed, and other settings.
    weights, errors = {}, {}
    for run in (alone, runs[-1], runs[-4]):
        leaves = jax.tree.leaves(motorloop.load_run(run).params)
        weights[run] = np.concatenate([np.ravel(leaf) for leaf in leaves])
        errors[run] = harness.read_rows(run / "metrics.jsonl")[-1]["rmse_mm"]
    rows = [
        [name, f"{errors[run]:.5f}", f"{np.abs(weights[run] - weights[alone]).max():.1e}"]
        for name, run in zip(("Alone", "Its member", "Other settings"), weights, strict=True)
    ]
    print(f"{len(runs)} runs; compilations of the training step: {programs}")
    harness.print_table(["", "RMSE (mm)", "Largest difference in a weight"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (kernels, speed, evaluation, sweep)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path(), help="holds musim/ and mouse/")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        parts[options.part](options.data.resolve(), Path(out))


if __name__ == "__main__":
    main()
