"""The tracking task: keep the markers on their moving targets."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.bodies.effort import full_levels
from mjx_envs.core.env import Env, EnvSpec, ImageSpec, Timestep, select
from mjx_envs.core.moment import Moment
from mjx_envs.physics.base import PhysicsState
from mjx_envs.physics.forces import Forces
from mjx_envs.senses.noise import with_noise
from mjx_envs.tasks.tracking import rewards, sampler
from mjx_envs.tasks.tracking.driving import Driving, begun
from mjx_envs.tasks.tracking.episodes import Episodes
from mjx_envs.tasks.tracking.observer import OBSERVATION_LIMIT, Observer
from mjx_envs.tasks.tracking.paradigm.staging import Staging
from mjx_envs.tasks.tracking.pushing import step_bodies
from mjx_envs.tasks.tracking.rig import USUAL_ACTIVATION, Rig
from mjx_envs.tasks.tracking.setup import first_values, moment_of, to_ctrl
from mjx_envs.tasks.tracking.timing import NEVER, Push
from mjx_envs.tasks.tracking.variation import Varied
from mjx_envs.tasks.tracking.varied_body import varied_physics

# Far beyond any real joint speed, yet small enough to square in float32.
DIVERGED_SPEED = 1e5
SAMPLED_POSES = 200

Goals = Callable[[jax.Array, int], jax.Array]  # from a key and a count to [count, 3]


class TrackingState(NamedTuple):
    episodes: Episodes
    steps_left: jax.Array
    returns: jax.Array
    ended: jax.Array
    sampler: sampler.ConditionSampler
    senses: Any = None  # the observer's state


class TrackingTask:
    def __init__(
        self,
        rig: Rig,
        settings: Any,
        *,
        goals: Goals | None = None,
        staggered: bool = True,
        other_delays: Sequence[Sequence[int]] = (),
    ):
        """`goals` draws a still target for each episode, in place of the movement.

        Unless `staggered`, the first episodes are whole. `other_delays` are an experiment's: each
        gives every sense's delay in physics steps, and gets an observer beside the task's own.
        """
        self.setup, self.calibration, self.physics, self.trials, _ = self.rig = rig
        setup, scales = self.setup, self.trials.scales
        self.settings = settings
        self.goals = goals
        self.staggered = staggered
        self.gait = settings.gait(rig)
        self.repeat: int = settings.action_repeat
        self.observers = [
            Observer(setup.senses, scales.obs, delays, self.repeat)
            for delays in (setup.delay_steps, *other_delays)
        ]
        # µSim's reward and bound look at every physics step; ours at the last of a command.
        self.scored_steps = self.repeat if "musim" in (settings.reward, settings.error_bound) else 1
        self.memory = max(self.scored_steps, *(max(one.lags) + 1 for one in self.observers))
        period = setup.body_index.period
        kinds = [channel.sense.name for channel in setup.senses for _ in channel.names]
        pixels = [index for index, kind in enumerate(kinds) if kind == "camera"]
        # Critics see a relaxed body's small commands magnified.
        self.zoom = scales.zoom if settings.effort_on == "activation" else 1.0
        self.spec = EnvSpec(
            image=ImageSpec(settings.camera.shape, pixels[0]) if pixels else ImageSpec(),
            obs_size=len(setup.obs_names),
            obs_names=tuple(setup.obs_names),
            state_size=len(scales.state.center)
            + setup.model.nu * (1 + bool(setup.pathway.commands)),
            action_size=setup.model.nu,
            action_leverage=self.zoom * scales.leverage,
            episode_steps=max(1, round(settings.episode_seconds / period)),
            period=period,
            command_scale=scales.command,
            corrects=settings.has_feedforward,
        )

    def noisy(self, env: Env) -> Env:
        """`env`, which is this task or wraps it, with the noise that training has."""
        fed = (lambda state: self.feedforward(state.episodes)) if self.spec.corrects else None
        return with_noise(env, self.setup.senses, self.settings, self.setup.ctrl_range, fed)

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        """Under `task.feedforward`, a correction, which is zero for an action of zero."""
        ctrl = to_ctrl(action, self.setup.ctrl_range)
        return ctrl - self.setup.ctrl_range.mean(1) if self.spec.corrects else ctrl

    def feedforward(self, episodes: Episodes) -> jax.Array | None:
        return Driving(self.rig, episodes).feedforward(self.repeat) if self.spec.corrects else None

    def begin(self, condition: jax.Array, phase: jax.Array) -> Episodes:
        """Phase 0 is the start of the hold; later ones are spread over the movement."""
        return self._begin_at(condition, *self._start(condition, phase))

    def _start(self, condition: jax.Array, phase: jax.Array) -> tuple[jax.Array, ...]:
        return tuple(jnp.asarray(table)[condition, phase] for table in self.trials.starts)

    def begin_anywhere(self, condition: jax.Array, moving: jax.Array, place: jax.Array) -> Episodes:
        """At the share `place` of the movement where `moving`, and elsewhere at the hold."""
        if self.gait:
            qpos, qvel, _ = self._start(condition, jnp.zeros_like(condition))
            return self._begin_at(
                condition, qpos, qvel, self.gait.clock_at(condition, moving * place)
            )
        if self.trials.dense_starts is None:
            phases = self.trials.starts.clock.shape[1] - 1
            return self.begin(condition, jnp.where(moving, 1 + (place * phases).astype(int), 0))
        *tables, first, counts = map(jnp.asarray, self.trials.dense_starts)
        row = first[condition] + (place * counts[condition]).astype(int)
        held = self._start(condition, jnp.zeros_like(condition))
        return self._begin_at(condition, *select(moving, tuple(x[row] for x in tables), held))

    def _begin_at(
        self, condition: jax.Array, qpos: jax.Array, qvel: jax.Array, clock: jax.Array
    ) -> Episodes:
        model = self.setup.model
        body = PhysicsState(qpos, qvel, jnp.zeros((len(clock), model.na)), jnp.zeros_like(qvel))
        body = self.gait.in_stride(body, condition, clock) if self.gait else body
        past, past_ctrl = jax.tree.map(
            lambda now: jnp.repeat(now[:, None], self.memory, 1),
            (body, jnp.zeros((len(clock), model.nu))),
        )
        lines = self.setup.pathway.empty(len(clock))
        return Episodes(past, past_ctrl, condition, clock, jnp.zeros_like(clock), in_flight=lines)

    def _as_varied(self, episodes: Episodes, varied: Varied) -> Episodes:
        """Moves each new episode from its place in the recording to that in its variation."""
        condition, body = episodes.condition, episodes.body()
        qpos = varied.pose(self._start(condition, jnp.zeros_like(condition))[0], body.qpos)
        qvel = body.qvel * (varied.size / varied.slowing)[:, None]
        move = self.setup.playback.events(self.trials, condition)["move"]
        since = episodes.clock - move
        clock = move + jnp.where(since > 0, jnp.round(since * varied.slowing).astype(int), since)
        return self._begin_at(condition, qpos, qvel, clock)._replace(varied=varied)

    def staging(self, kinds: Iterable[str]) -> Staging:
        paradigm, poses = self.setup.paradigm, self.calibration.starts.qpos
        poses = poses.reshape(-1, poses.shape[-1])
        chosen = [paradigm.kinds[name] for name in paradigm.named(kinds)]
        return Staging(self.setup.apparatus, chosen, poses[:: 1 + len(poses) // SAMPLED_POSES])

    def timed(
        self, staging: Staging, key: jax.Array, kind: jax.Array, varied: Varied | None
    ) -> Varied | None:
        """`varied`, with the time that each `kind` of trial allows for its movement."""
        if not staging.changes_time:
            return varied
        varied = varied or self.setup.variation.unchanged(len(kind))
        return varied._replace(slowing=staging.slowing(key, kind, varied.slowing))

    def staged(
        self, staging: Staging, key: jax.Array, kind: jax.Array, new: Episodes, strength: Any = 1.0
    ) -> Episodes:
        """`new` episodes, with what their `kind` of trial has in store."""
        playback, of_trial = self.setup.playback, (self.trials, new.condition, new.varied)
        events = {"start": new.age} | playback.ages(playback.events(*of_trial), new.clock)
        ends = playback.ends(*of_trial)
        return new._replace(staged=staging.draw(key, kind, ends, events, strength))

    def begin_trials(self, openings: Any = None) -> Episodes:
        """The episodes of an evaluation: all, or those of some rows of `setup.openings`."""
        condition, clock, onset = jnp.asarray(
            self.setup.openings if openings is None else openings
        ).T
        episodes = self.begin(condition, jnp.zeros_like(condition))._replace(clock=clock)
        episodes = begun(self.rig, episodes)
        if not self.settings.push_chance:
            return episodes
        force = jnp.tile(self.setup.timing.usual_push, (len(condition), 1))
        return episodes._replace(push=Push(onset, force))

    def advance(
        self, episodes: Episodes, ctrl: jax.Array, forces: Forces | None = None
    ) -> Episodes:
        """Apply `ctrl` to the muscles for the length of one command, whatever comes of it."""
        with jax.named_scope("physics"):
            bodies = step_bodies(self.rig, self.settings, episodes, ctrl, forces)
        past = jax.tree.map(lambda path: path[-self.memory :].swapaxes(0, 1), bodies)
        past_ctrl = jnp.repeat(ctrl[:, None], self.memory, 1)
        clock, age = episodes.clock + self.repeat, episodes.age + self.repeat
        return episodes._replace(past=past, past_ctrl=past_ctrl, clock=clock, age=age)

    def moment(self, episodes: Episodes, lag: int = 0) -> Moment:
        """The world as it was `lag` physics steps ago, over the environments."""
        body, ctrl = episodes.body(lag), episodes.past_ctrl[:, -1 - lag]
        with jax.named_scope("physics"):
            readout = varied_physics(self.physics, episodes.varied).read(body, ctrl)
        reference = self.setup.playback.at(
            self.trials,
            episodes.condition,
            episodes.clock - lag,
            episodes.age - lag,
            episodes.varied,
        )
        if (target := episodes.target) is not None:
            reference = reference._replace(target=target, target_velocity=jnp.zeros_like(target))
        moment = moment_of(body, readout, ctrl, reference)
        moment = self.gait.travelled(moment) if self.gait else moment
        if episodes.staged is None:
            return moment
        return self.setup.apparatus.show(episodes.staged, moment, episodes.age - lag)

    def moments(self, episodes: Episodes) -> list[Moment | None]:
        """By lag, those that the reward or a sense needs."""
        needed = {*range(self.scored_steps), *(lag for one in self.observers for lag in one.lags)}
        return [self.moment(episodes, lag) if lag in needed else None for lag in range(self.memory)]

    def reset(self, key: jax.Array, num_envs: int) -> tuple[TrackingState, Timestep]:
        start_key, stagger_key = jax.random.split(key) if self.staggered else (key, key)
        by_need = self.settings.conditions == "need"
        current = sampler.new_sampler(self.setup.playback.training_count * by_need)
        if self.staggered and num_envs == 1:
            # A lone environment may be reset for every episode, as Gymnasium's users do.
            place = jax.random.randint(stagger_key, (), 0, self.trials.training_count)
            current = current._replace(dealt=place)
        state = self._draw(current, jnp.ones(num_envs, bool), start_key)
        if self.staggered and num_envs > 1:
            # Cutting the first episodes short keeps environments from restarting in step.
            cut = jax.random.randint(stagger_key, (num_envs,), 1, self.spec.episode_steps + 1)
            state = state._replace(steps_left=jnp.minimum(state.steps_left, cut))
        return self.arrive(state, key)

    def endless(self, episodes: Episodes) -> TrackingState:
        """A state for `arrive` and `carry_on`, in which these episodes have no time limit."""
        unused, age = sampler.new_sampler(0), episodes.age
        return TrackingState(episodes, age + NEVER, jnp.zeros(len(age)), age < 0, unused)

    def arrive(self, state: TrackingState, key: jax.Array) -> tuple[TrackingState, Timestep]:
        """The first moment of episodes that have just been drawn."""
        everyone = jnp.ones_like(state.ended)
        return self._judge(state, key, first=everyone, diverged=~everyone)

    def _moved(self, state: TrackingState, action: jax.Array) -> tuple[TrackingState, jax.Array]:
        """One command later, and which environments diverged."""
        lines, ctrl = self.setup.pathway.send(
            state.episodes.in_flight, self.to_ctrl(action), 1.0, self.feedforward(state.episodes)
        )
        moved = self.advance(state.episodes._replace(in_flight=lines), ctrl)
        body = moved.body()
        values = jnp.concatenate([body.qpos, body.qvel, body.act], -1)
        diverged = ~jnp.all(jnp.abs(values) < DIVERGED_SPEED, -1) & ~state.ended
        # A diverged environment fails where it last stood, so nothing downstream sees a NaN.
        episodes = select(diverged, state.episodes, moved)
        return state._replace(episodes=episodes, steps_left=state.steps_left - 1), diverged

    def carry_on(
        self, state: TrackingState, action: jax.Array, key: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        """As `step`, but no episode restarts."""
        state, diverged = self._moved(state, action)
        return self._judge(state, key, first=jnp.zeros_like(diverged), diverged=diverged)

    def step(
        self, state: TrackingState, action: jax.Array, key: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        moved, diverged = self._moved(state, action)
        going_on = (moved.episodes, moved.steps_left, moved.returns)
        new = self._draw(state.sampler, state.ended, key)
        episodes, steps_left, returns = select(
            state.ended, (new.episodes, new.steps_left, new.returns), going_on
        )
        merged = TrackingState(episodes, steps_left, returns, new.ended, new.sampler, state.senses)
        return self._judge(merged, key, first=state.ended, diverged=diverged)

    def describe(self, state: TrackingState) -> dict[str, jax.Array]:
        """For the tasks that have a `success_radius`, within which an episode must end."""
        moment, envs = self.moment(state.episodes), len(state.ended)
        miss = jnp.linalg.norm(moment.error, axis=-1).max(-1)
        return {
            "position": moment.marker.reshape(envs, -1),
            "goal": moment.target.reshape(envs, -1),
            "qpos": self.setup.body_index.shown.of(moment.qpos),
            "activation": self.setup.body_index.activations(moment),
            "success": (miss <= self.settings.success_radius) & (state.steps_left <= 0),
        }

    def _draw(
        self, current: sampler.ConditionSampler, starting: jax.Array, key: jax.Array
    ) -> TrackingState:
        settings, timing, envs = self.settings, self.setup.timing, len(starting)
        key, goal_key = jax.random.split(key) if self.goals else (key, key)
        dealt, condition = sampler.deal(
            current, starting, self.trials.order, self.trials.training_count
        )
        chance, place = jax.random.uniform(key, (2, envs))
        varied = self.setup.variation.draw(jax.random.fold_in(key, 4), self.trials, condition)
        if shares := {k: share for k, share in self.setup.paradigm.training.items() if share}:
            kind_key, time_key, stage_key = jax.random.split(jax.random.fold_in(key, 5), 3)
            kind = jax.random.categorical(kind_key, np.log([*shares.values()]), shape=(envs,))
            staging = self.staging(shares)
            varied = self.timed(staging, time_key, kind, varied)
        events = self.setup.playback.events(self.trials, condition, varied)
        if settings.wait is None:
            moving = chance < settings.random_start
            if varied is not None and self.setup.variation.turns:
                moving &= varied.is_recorded  # no pose is known along a turned path
            episodes = self.begin_anywhere(condition, moving, place)
        else:
            clock = timing.draw_clock(jax.random.fold_in(key, 1), events["go"], settings.wait)
            episodes = self.begin(condition, jnp.zeros_like(condition))._replace(clock=clock)
        if varied is not None:
            episodes = self._as_varied(episodes, varied)
        episodes = begun(self.rig, episodes)
        if self.gait:
            shaken = self.gait.shaken(episodes.past, jax.random.fold_in(key, 6))
            episodes = episodes._replace(past=shaken)
        if shares:
            episodes = self.staged(staging, stage_key, kind, episodes)
        steps_left = jnp.full(envs, self.spec.episode_steps, jnp.int32)
        if self.goals:
            episodes = episodes._replace(target=self.goals(goal_key, envs)[:, None])
        elif not settings.loop:
            steps_left = jnp.clip((events["end"] - episodes.clock) // self.repeat, 1, steps_left)
        if settings.push_chance:
            push = timing.draw_push(jax.random.fold_in(key, 2), steps_left * self.repeat)
            episodes = episodes._replace(push=push)
        return TrackingState(episodes, steps_left, jnp.zeros(envs), jnp.zeros_like(starting), dealt)

    def _simulator_state(self, moment: Moment, lines: Any) -> jax.Array:
        setup, scales = self.setup, self.trials.scales
        values = jnp.concatenate(first_values(setup.simulator_state, moment), -1)
        low, high = setup.ctrl_range.T
        levels = [setup.body_index.activations(moment)]
        levels += [lines.commands.mean(1)] if setup.pathway.commands else []
        shares = (self.zoom * (level - low) / (high - low) for level in levels)
        stretched = [2 * (share - USUAL_ACTIVATION) @ scales.leverage for share in shares]
        state = jnp.concatenate([scales.state.apply(values), *stretched], -1)
        return jnp.clip(state, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)

    def effort(self, moment: Moment, planned: jax.Array | float = 0.0) -> jax.Array:
        """Activation is weighed against what the movements need, so one cost suits any body.

        `planned` commands are free. They are already the least that make the movement.
        """
        if self.settings.effort_on == "command":
            return self.settings.effort_cost * jnp.mean((moment.ctrl - planned) ** 2, -1)
        scale = self.spec.command_scale / full_levels(self.setup.model, self.setup.ctrl_range)
        used = jnp.abs(self.setup.body_index.activations(moment)) * scale
        # A square alone would make faint co-contraction nearly free.
        return self.settings.effort_cost * jnp.mean(used * (used + 2 * USUAL_ACTIVATION), -1)

    def _judge(
        self, state: TrackingState, key: jax.Array, first: jax.Array, diverged: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        episodes, settings = state.episodes, self.settings
        moments: Any = self.moments(episodes)
        present, lags = moments[0], list(reversed(range(self.scored_steps)))
        beyond = [rewards.out_of_bounds(moments[lag], episodes.age - lag, settings) for lag in lags]
        failing = (jnp.stack(beyond) | diverged) & ~first
        added = rewards.added_terms(present, settings)
        if self.gait:
            failing |= self.gait.has_fallen(present) & ~first
            added |= {k: added.get(k, 0) - cost for k, cost in self.gait.costs(present).items()}
        planned = (
            Driving(self.rig, episodes).feedforward(-self.repeat) if self.spec.corrects else 0.0
        )
        effort, scored = self.effort(present, planned), [moments[lag] for lag in lags]
        terms = rewards.reward_terms(scored, failing, effort, settings) | added
        distance = rewards.mean_distance(present)
        costs = {
            "tracking": rewards.miss(present, settings) / settings.reward_widths[0],
            "effort": effort,
            **{name: -term for name, term in added.items()},
        }
        terms, costs = (
            {name: jnp.where(first, 0, x) for name, x in named.items()} for named in (terms, costs)
        )
        reward = jnp.sum(jnp.stack(list(terms.values())), 0)
        terminated = failing.any(0)
        last = terminated | (state.steps_left <= 0)
        returns = state.returns + reward
        senses, obs = self.observers[0].observe(
            state.senses, moments, episodes.age, jax.random.fold_in(key, 3)
        )
        timestep = Timestep(
            obs=obs,
            state=self._simulator_state(present, episodes.in_flight),
            reward=reward,
            costs=costs,
            first=first,
            last=last,
            terminated=terminated,
            neurons=present.neurons,
            has_neurons=present.reference.has_neurons,
            metrics={
                **{f"reward/{name}": term.mean() for name, term in terms.items()},
                "task/distance_mm": 1000 * distance.mean(),
                "task/excitation": present.ctrl.mean(),
                "task/episode_count": last.sum(),
                "task/failure_count": terminated.sum(),
                "task/diverged_count": diverged.sum(),
            },
            moment=present,
        )
        updated = sampler.record(state.sampler, last, episodes.condition, returns)
        felt = episodes._replace(in_flight=self.setup.pathway.feel(episodes.in_flight, present))
        if felt.staged is not None:
            felt = felt._replace(staged=self.setup.apparatus.watch(felt.staged, present, felt.age))
        return TrackingState(felt, state.steps_left, returns, last, updated, senses), timestep
