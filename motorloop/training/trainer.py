"""Compiles a learner into one buffer-donating program that runs any number of iterations."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from agents.core.metrics import Metrics, is_count
from agents.learners.learner import Job, Learner
from motorloop.builders.compilation import Program
from motorloop.builders.lapack import one_matrix_at_a_time
from motorloop.training import contract, devices
from motorloop.training.footprint import size_of, working_bytes

EXPERIENCE = (jax.tree_util.GetAttrKey("experience"), jax.tree_util.DictKey("experience"))


class Progress(NamedTuple):
    """All that a checkpoint holds."""

    learner: Any
    totals: Metrics  # counts since the run began; other metrics since the last log point
    iterations: jax.Array  # since the last log point


class CompiledTrainer:
    """Advances one run or, vmapped, several that differ in seed and in traced settings.

    `make_job` takes one member's values of the keys in `swept`, and the `trials`. It advances
    `members` runs at a time, by default all; `take` chooses which.
    """

    def __init__(
        self,
        make_job: Callable[[dict[str, Any], Any], tuple[Learner, Job]],
        seeds: list[int],
        swept: dict[str, list[float]],
        mesh: Mesh,
        cpu_options: Mapping[str, str] | None = None,
        trials: Any = None,
        members: int | None = None,
    ):
        self.cpu_options = cpu_options
        self.mesh = mesh
        self.members = members or len(seeds)
        self._seeds = np.array(seeds, np.uint32)
        self._swept = {key: np.array(values, np.float32) for key, values in swept.items()}
        self.take(0)
        self._everywhere = devices.sharding(mesh, split=False)
        everywhere = jax.tree.map(lambda _: self._everywhere, trials)
        self.trials = devices.to_devices(trials, everywhere, read_only=True)
        # JAX would trace again for arrays that lie on a mesh, so it only ever sees their shapes.
        self._tables = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), self.trials)
        first = make_job({key: np.float32(values[0]) for key, values in swept.items()}, trials)
        self.num_envs = first[1].num_envs
        # Jitted so that each is traced once, both for its shapes and for its program.
        self._new_state = jax.jit(
            lambda seed, *given: contract.init(*make_job(*given), jax.random.PRNGKey(seed))
        )
        self._train_step = jax.jit(
            lambda state, *given: contract.train_step(*make_job(*given), state)
        )
        self._policy = jax.jit(
            self._over_members(lambda state, _: contract.policy(*first, state), 1)
        )
        self.shapes = jax.eval_shape(
            self._over_members(self._init), self.seeds, self.swept, self._tables
        )
        self._policy.eval_shape(self.shapes.learner, None)
        self.shardings = jax.tree.map_with_path(self._sharding, self.shapes)

    def take(self, first: int) -> None:
        """The runs from that index on. The last is repeated, if there are too few."""
        chosen = np.minimum(first + np.arange(self.members), len(self._seeds) - 1)
        self.seeds = self._stack(self._seeds[chosen])
        self.swept = {key: self._stack(values[chosen]) for key, values in self._swept.items()}

    @property
    def state_bytes(self) -> int:
        return sum(map(size_of, jax.tree.leaves(self.shapes)))

    @property
    def policy_bytes(self) -> int:
        return sum(
            map(size_of, jax.tree.leaves(self._policy.eval_shape(self.shapes.learner, None)))
        )

    @cached_property
    def device_bytes(self) -> int:
        """An estimate for all devices together: the state, a copy to save, and room to work."""
        in_place = set(map(size_of, jax.tree.leaves(self.shapes)))
        return 2 * self.state_bytes + working_bytes(self.traced_advance.jaxpr, in_place)

    @property
    def member_shapes(self) -> Progress:
        return jax.eval_shape(lambda progress: self.member(progress, 0), self.shapes)

    @cached_property
    def init_program(self) -> Program:
        init = jax.jit(
            one_matrix_at_a_time(self._over_members(self._init)),
            in_shardings=self._everywhere,
            out_shardings=self.shardings,
        )
        return Program(
            init.trace(self.seeds, self.swept, self._tables), self.cpu_options, optimisation=0
        )

    @cached_property
    def traced_advance(self) -> jax.stages.Traced:
        advance = jax.jit(
            one_matrix_at_a_time(self._advance),
            in_shardings=(self.shardings, *[self._everywhere] * 4),
            out_shardings=self.shardings,
            donate_argnums=0,
        )
        return advance.trace(self.shapes, self.swept, self._tables, np.int32(0), np.False_)

    @cached_property
    def advance_program(self) -> Program:
        return Program(self.traced_advance, self.cpu_options)

    def init(self) -> Progress:
        return self.init_program(self.seeds, self.swept, self.trials)

    def restore(self, members: list[Progress]) -> Progress:
        members = members + members[-1:] * (self.members - len(members))
        stacked = jax.tree.map(lambda *leaves: self._stack(leaves), *members)
        return devices.to_devices(stacked, self.shardings)

    def advance(self, progress: Progress, iterations: int, new_period: bool) -> Progress:
        """Uses up `progress`. How a run is cut into calls does not change its result."""
        after = self.advance_program(
            progress, self.swept, self.trials, np.int32(iterations), np.bool_(new_period)
        )
        return jax.block_until_ready(after)

    def snapshot(self, progress: Progress) -> Progress:
        """A copy on the same devices, which outlives the next `advance`."""
        return jax.device_put(progress, self.shardings, may_alias=False)

    def member(self, tree: Any, index: int) -> Any:
        return tree if self.members == 1 else jax.tree.map(lambda leaf: leaf[index], tree)

    def metrics(self, progress: Progress) -> list[dict[str, Any]]:
        totals, iterations = devices.to_host((progress.totals, progress.iterations))
        means = {
            name: total if is_count(name) else total / np.maximum(iterations, 1).astype(np.float32)
            for name, total in totals.items()
        }
        rows = (self.member(means, index) for index in range(self.members))
        return [{name: value.tolist() for name, value in row.items()} for row in rows]

    def policies(self, progress: Progress) -> list[Any]:
        params = devices.to_host(self._policy(progress.learner, None))
        return [self.member(params, index) for index in range(self.members)]

    def _stack(self, values: Any) -> np.ndarray:
        return np.asarray(values[0]) if self.members == 1 else np.stack(values)

    def _over_members(self, function: Callable[..., Any], own: int = 2) -> Callable[..., Any]:
        """Each member has its `own` first arguments, and all share the last."""
        return function if self.members == 1 else jax.vmap(function, (0,) * own + (None,))

    def _sharding(self, path: Any, leaf: jax.ShapeDtypeStruct) -> jax.sharding.NamedSharding:
        """A sweep gives each device whole members; one run gives each some environments."""
        per_env = any(key in path for key in EXPERIENCE)
        split = self.members > 1 or (per_env and leaf.shape[:1] == (self.num_envs,))
        return devices.sharding(self.mesh, split and leaf.size > 0)

    def _init(self, seed: jax.Array, swept: dict[str, jax.Array], trials: Any) -> Progress:
        state = self._new_state(seed, swept, trials)
        _, metrics = self._train_step.eval_shape(state, swept, trials)
        totals = {name: jnp.zeros_like(metric) for name, metric in metrics.items()}
        return Progress(state, totals, jnp.zeros((), int))

    def _advance(
        self,
        progress: Progress,
        swept: dict[str, jax.Array],
        trials: Any,
        iterations: int,
        new_period: bool,
    ) -> Progress:
        def iterate(before: Progress, swept: dict[str, jax.Array], trials: Any) -> Progress:
            state, metrics = self._train_step(before.learner, swept, trials)
            totals = {name: before.totals[name] + value for name, value in metrics.items()}
            return Progress(state, totals, before.iterations + 1)

        totals = {
            name: total if is_count(name) else jnp.where(new_period, 0, total)
            for name, total in progress.totals.items()
        }
        start = Progress(progress.learner, totals, jnp.where(new_period, 0, progress.iterations))
        step = self._over_members(iterate)
        return jax.lax.fori_loop(
            0, iterations, lambda _, before: step(before, swept, trials), start
        )
