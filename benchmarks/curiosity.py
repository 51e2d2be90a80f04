"""What each bonus does: in the T-maze, on the arm, and on pure noise."""

import argparse
import itertools
import json
import multiprocessing
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import harness
import jax
import jax.numpy as jnp
import numpy as np
import psutil
from scipy import stats
from switching import on_own_defaults

from agents.core import optimiser
from agents.learners.curiosity.bayesian import BayesianModel
from agents.learners.curiosity.latent import LatentModel
from agents.learners.curiosity.senses import Episodes, Sensed
from agents.learners.curiosity.settings import BayesianCuriositySettings, LatentCuriositySettings
from mjx_envs.tasks.exploration_settings import START, centre_of
from mjx_envs.tasks.visits import BINS, VISITS
from motorloop.api.configs import prepare
from motorloop.builders.task import BuiltTask
from motorloop.config.loading import Request, to_yaml
from motorloop.config.parsing import read_overrides
from motorloop.training.batch import make_trainer

PERIODS, NOISE_STEPS, NOISE_BATCH = 150, 4, 16
ARM_B = (
    "name=latent_curiosity batch=16 layers=[64,64] critic_layers=[64,64] twin=mean collect=5 "
    "target_rate=0.2 discount=0.98 trace=0.9 temperature=0.02 target_entropy=-2 "
    "action_prior=uniform "
    "learning_rate=0.002 critic_learning_rate=0.005 model_learning_rate=0.005 "
    "decay_updates=6000 bonus_decay=0.999 replay_size=30000"
)
MAZE_CONFIGS = {"A": "tmaze_curiosity", "B": "tmaze_latent"}
# Both models have the same width and memory, and the paper's bonus, which is not centred.
SMALL_A = (
    "width=32 channels=4 replay_size=72000 discount=0.97 model_learning_rate=0.005 "
    "decay_updates=null centre_bonus=false bonus_decay=0.999"
)
MAZE_BASES = {"A": SMALL_A, "B": ""}
MAZE = {
    ("B", "information gain"): "",
    ("B", "error"): "bonus=error",
    ("B", "none"): "bonus=error bonus_weight=0",
    ("A", "error"): "bonus_weight=0.02",
    ("A", "none"): "bonus_weight=0",
    ("A", "information gain"): "bonus=information_gain scope=step bonus_weight=0.1",
}
ARM = {
    ("correlated", "A, information gain"): "",
    ("correlated", "A, error"): "bonus=error bonus_weight=0.005",
    ("correlated", "A, no bonus"): "bonus_weight=0",
    ("correlated", "sac"): "name=sac",
    ("white", "A, information gain"): "noise_correlation=0 bonus_weight=0.03",
    ("white", "A, error"): "noise_correlation=0 bonus=error bonus_weight=0.014",
    ("white", "A, no bonus"): "noise_correlation=0 bonus_weight=0",
    ("white", "B, information gain"): f"{ARM_B} bonus=information_gain bonus_weight=0.6",
    ("white", "B, error"): f"{ARM_B} bonus=error bonus_weight=0.06",
    ("white", "sac"): "name=sac noise_correlation=0",
}


class Setting(NamedTuple):
    config: str
    learner: str
    others: tuple[str, ...]
    seeds: int
    path: Path

    def resolve(self, *more: str) -> Any:
        words = [*(f"learner.{word}" for word in self.learner.split()), *self.others, *more]
        words = on_own_defaults(self.config, words)
        return Request.read(self.config, read_overrides(words)).resolve(accelerator=False)

    def series(self, key: str) -> np.ndarray:
        """[seeds, periods]. Counts run from the start."""
        return np.array([[row[key] for row in run["rows"]] for run in self.runs()])

    def runs(self) -> list[Any]:
        return [json.loads((self.path / f"{s}.json").read_text()) for s in range(self.seeds)]


def run(setting: Setting) -> None:
    """One compilation serves every seed. Those that have finished are not run again."""
    config, stamp = setting.resolve(), setting.path / "config.yaml"
    if stamp.exists() and stamp.read_text() != to_yaml(config):
        raise ValueError(f"{setting.path} holds runs of other settings")
    setting.path.mkdir(parents=True, exist_ok=True)
    stamp.write_text(to_yaml(config))
    paths = {seed: setting.path / f"{seed}.json" for seed in range(setting.seeds)}
    if not (paths := {seed: path for seed, path in paths.items() if not path.exists()}):
        return
    trainer = make_trainer([config], BuiltTask(config, prepare(config, print)))
    iterations = config.train.max_steps // config.steps_per_iteration // PERIODS
    for seed, path in paths.items():
        progress, rows = trainer.init_program(np.asarray(np.uint32(seed)), {}, trainer.trials), []
        for period in range(1, PERIODS + 1):
            progress = trainer.advance(progress, iterations, new_period=True)
            rows.append(trainer.metrics(progress)[0])
            rows[-1]["step"] = period * iterations * config.steps_per_iteration
            visits = rows[-1].pop(VISITS)
        path.write_text(json.dumps({"rows": rows, "visits": visits}))


def take_a_core(free: Any) -> None:
    psutil.Process().cpu_affinity([free.get()])


def run_all(settings: list[Setting]) -> None:
    context, cores = multiprocessing.get_context("spawn"), psutil.Process().cpu_affinity()
    free = context.Queue()
    for core in cores:
        free.put(core)
    with context.Pool(len(cores), take_a_core, (free,)) as pool:
        pool.map(run, settings, chunksize=1)


def interval(values: np.ndarray, scale: float = 100, digits: int = 0) -> str:
    """The mean over seeds, and its 95% bootstrap interval."""
    draws = np.random.default_rng(0).choice(values, (10_000, len(values))).mean(1)
    low, high = scale * np.percentile(draws, [2.5, 97.5])
    return f"{scale * values.mean():.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"


def late_success(setting: Setting) -> np.ndarray:
    """Of the training episodes in the last fifth of each run."""
    won, ended = (setting.series(f"task/{name}_count") for name in ("success", "episode"))
    since = -1 - PERIODS // 5
    return (won[:, -1] - won[:, since]) / (ended[:, -1] - ended[:, since])


def late_error(setting: Setting) -> np.ndarray:
    return setting.series("model/error")[:, -(PERIODS // 5) :].mean(1)


def late_length(setting: Setting) -> np.ndarray:
    """The mean steps of an episode in the last fifth of each run, its restart aside."""
    steps, ended = setting.series("step"), setting.series("task/episode_count")
    since = -1 - PERIODS // 5
    return (steps[:, -1] - steps[:, since]) / (ended[:, -1] - ended[:, since]) - 1


def time_at_start(setting: Setting) -> np.ndarray:
    """The share of all steps that were spent in the first cell, which the traps surround."""
    low, high = np.array(setting.resolve().task.mapped_territory.area)
    centres = low + (np.arange(BINS)[:, None] + 0.5) / BINS * (high - low)
    across, up = (np.abs(centres - centre_of(START)) < 0.5).T
    visits = np.array([one["visits"] for one in setting.runs()])
    return visits[:, up][:, :, across].sum((1, 2)) / visits.sum((1, 2))


def maze(out: Path) -> None:
    cells = {
        (*key, entropy, traps): Setting(
            MAZE_CONFIGS[key[0]],
            f"{MAZE_BASES[key[0]]} {learner}{'' if entropy else ' temperature=0'}",
            (f"task.traps={traps}", "train.num_envs=8", "train.max_steps=360000"),
            10,
            out / f"{' '.join(key)} {entropy=} {traps=}",
        )
        for entropy in (True, False)
        for key, learner in MAZE.items()
        for traps in (False, True)
    }
    run_all(list(cells.values()))
    columns = list(itertools.product((True, False), (False, True)))
    headers = ["Model", "Bonus", "Entropy", "With traps", "No entropy", "With traps"]
    scales = {
        late_success: (100, 0),
        time_at_start: (100, 0),
        late_length: (1, 0),
        late_error: (1, 2),
    }
    for score, scale in scales.items():
        print(score.__name__)
        rows = [
            [*key, *(interval(score(cells[*key, *c]), *scale) for c in columns)] for key in MAZE
        ]
        harness.print_table(headers, sorted(rows))
    for key in MAZE:
        for name, other in (
            ("no bonus", (key[0], "none", True, False)),
            ("traps", (*key, True, True)),
        ):
            pair = late_success(cells[*key, True, False]), late_success(cells[other])
            print(*key, f"against {name}: p = {stats.mannwhitneyu(*pair).pvalue:.3f}")


def arm_rows(settings: dict[tuple[str, str], Setting]) -> Iterator[list[str]]:
    for key, setting in settings.items():
        steps, found = setting.series("step")[0], setting.series("task/found_count") > 0
        # A run that never finds the target counts as finding it at its end.
        first = np.where(found[:, -1], steps[found.argmax(1)], steps[-1])
        noisy = setting.series("task/noisy_count")[:, PERIODS // 5 - 1] / steps[PERIODS // 5 - 1]
        scores = interval(first, 1e-3, 1), str(found[:, -1].sum()), interval(noisy)
        yield [*key, *scores, interval(late_success(setting))]


def arm(out: Path) -> None:
    settings = {
        key: Setting("arm_curiosity", learner, (), 5, out / " ".join(key))
        for key, learner in ARM.items()
    }
    run_all(list(settings.values()))
    headers = ["", "Thousands of steps to find", "Seeds that did", "% in the noise", "% success"]
    harness.print_table(["Noise", *headers], arm_rows(settings))


def noise(_: Path) -> None:
    """Each model on random colours and speeds: new at every step or, as a control, held still."""
    spec = BuiltTask(Setting("tmaze_curiosity", "", (), 1, Path()).resolve(), None).spec
    shape = (NOISE_STEPS + 1, NOISE_BATCH)
    scenes = 255 * np.random.default_rng(0).integers(2, size=(2, *spec.image.shape), dtype=np.uint8)

    def episodes(key: jax.Array, is_still: Any = False) -> Episodes:
        frame = 255 * jax.random.bernoulli(key, shape=shape + spec.image.shape).astype(np.uint8)
        numbers = jax.random.uniform(jax.random.fold_in(key, 1), (*shape, 3), minval=-1)
        taken = np.ones((NOISE_STEPS, NOISE_BATCH), bool)
        # A still scene is one of two, so that the small models can learn it.
        scene = (numbers[0, :, 0] > 0)[:, None, None, None]
        frame = jnp.where(is_still, jnp.where(scene, *scenes), frame)
        speed = jnp.where(is_still, numbers[0, :, :1], numbers[..., :1])
        return Episodes(Sensed(frame, speed, numbers[..., 1:]), taken)

    def series(model: Any, seed: jax.Array, is_still: jax.Array) -> jax.Array:
        def update(trained: Any, keys: jax.Array) -> Any:
            rate = model.settings.model_learning_rate
            lesson = model.learn(trained, episodes(keys[0], is_still), rate, keys[1])
            return lesson.model, jnp.stack([lesson.error.mean(), lesson.gain.mean()])

        key = jax.random.key(seed)
        params = model.new_params(key, jax.tree.map(lambda x: x[:1, :1], episodes(key).sensed))
        return jax.lax.scan(update, optimiser.start(params), jax.random.split(key, (1000, 2)))[1]

    step_gain = {"bonus": "information_gain", "scope": "step"}
    models = {
        "A": BayesianModel(BayesianCuriositySettings(channels=4, draws=1, **step_gain), spec),
        "B": LatentModel(LatentCuriositySettings(channels=4), spec),
    }
    rows = []
    for name, model in models.items():
        run = jax.jit(partial(series, model))
        for source in ("noise", "still"):
            found = np.array([run(seed, source == "still") for seed in range(5)])
            left = found[:, -100:].mean(1) / found[:, :10].mean(1)
            rows.append([name, source, *(interval(values, digits=1) for values in left.T)])
    harness.print_table(["Model", "Source", "% of the error left", "% of the gain left"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["maze", "arm", "noise"])
    parser.add_argument("--out", type=Path, default=Path("runs/curiosity"))
    options = parser.parse_args()
    {"maze": maze, "arm": arm, "noise": noise}[options.task](options.out)


if __name__ == "__main__":
    main()
