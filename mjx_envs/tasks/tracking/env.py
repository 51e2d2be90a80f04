"""The tracking task: keep the markers on their moving targets."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import EnvSpec, ImageSpec, Timestep, select
from mjx_envs.physics.base import Physics, PhysicsState
from mjx_envs.physics.forces import Forces, step_with_forces
from mjx_envs.senses.channels import Scene
from mjx_envs.tasks.tracking import rewards, sampler
from mjx_envs.tasks.tracking.calibration import Calibration
from mjx_envs.tasks.tracking.motion import PHASES
from mjx_envs.tasks.tracking.settings import TaskSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup, activations, read_channels, to_ctrl
from mjx_envs.tasks.tracking.timing import Push

# Far beyond any real joint speed, yet small enough to square in float32.
DIVERGED_SPEED = 1e5
# A runaway limb must not flood the networks before its episode ends.
OBSERVATION_LIMIT = 100.0
USUAL_ACTIVATION = 0.15


class Episodes(NamedTuple):
    """One episode per environment; the environment axis comes first throughout."""

    past: PhysicsState  # [envs, memory, ...]: the latest physics steps, oldest first
    past_ctrl: jax.Array  # [envs, memory, nu]
    condition: jax.Array
    clock: jax.Array  # physics steps since the start of the hold
    age: jax.Array  # physics steps since the episode began
    push: Push | None = None
    target: jax.Array | None = None  # [envs, markers, 3]; still, in place of the movement

    def body(self, lag: int = 0) -> PhysicsState:
        return jax.tree.map(lambda past: past[:, -1 - lag], self.past)


class TrackingState(NamedTuple):
    episodes: Episodes
    steps_left: jax.Array
    returns: jax.Array
    ended: jax.Array
    rota: sampler.ConditionSampler


def tracking_spec(
    setup: TrackingSetup, calibration: Calibration, settings: TaskSettings
) -> EnvSpec:
    period = settings.action_repeat * setup.playback.timestep
    pixels = [index for index, name in enumerate(setup.obs_names) if name.startswith("camera/")]
    return EnvSpec(
        image=ImageSpec(settings.camera.shape, pixels[0]) if pixels else ImageSpec(),
        obs_size=len(setup.obs_names),
        state_size=len(calibration.state.center) + setup.model.nu,
        action_size=setup.model.nu,
        action_leverage=calibration.leverage,
        neuron_count=setup.playback.neurons.shape[0],
        episode_steps=max(1, round(settings.episode_seconds / period)),
    )


class TrackingTask:
    def __init__(
        self,
        setup: TrackingSetup,
        calibration: Calibration,
        physics: Physics,
        settings: TaskSettings,
        longest_delay: int = 0,
    ):
        """`longest_delay`, in physics steps, leaves room for an experiment's delays."""
        self.setup = setup
        self.calibration = calibration
        self.physics = physics
        self.settings = settings
        self.repeat = settings.action_repeat
        # µSim's reward and bound look at every physics step; ours at the last of a command.
        self.scored_steps = self.repeat if "musim" in (settings.reward, settings.error_bound) else 1
        self.memory = max(self.scored_steps, max(longest_delay, *setup.delay_steps) + 1)
        self.spec = tracking_spec(setup, calibration, settings)

    def begin(self, condition: jax.Array, phase: jax.Array) -> Episodes:
        """Phase 0 is the start of the hold; later ones are spread over the movement."""
        starts, model = self.calibration.starts, self.setup.model
        qpos, qvel, clock = (
            jnp.asarray(table)[condition, phase]
            for table in (starts.qpos, starts.qvel, starts.clock)
        )
        body = PhysicsState(qpos, qvel, jnp.zeros((len(clock), model.na)), jnp.zeros_like(qvel))
        past, past_ctrl = jax.tree.map(
            lambda now: jnp.repeat(now[:, None], self.memory, 1),
            (body, jnp.zeros((len(clock), model.nu))),
        )
        return Episodes(past, past_ctrl, condition, clock, jnp.zeros_like(clock))

    def begin_trials(self) -> Episodes:
        """The episodes of an evaluation."""
        trials = self.setup.trials
        condition, clock, onset = jnp.array(
            [(t.condition, t.clock, t.push_onset) for t in trials]
        ).T
        episodes = self.begin(condition, jnp.zeros_like(condition))._replace(clock=clock)
        if not self.settings.push_chance:
            return episodes
        force = jnp.tile(self.setup.timing.usual_push, (len(trials), 1))
        return episodes._replace(push=Push(onset, force))

    def _forces(self, episodes: Episodes, added: Forces | None) -> Forces:
        """The task's own and then an experiment's, in the order of the scenario's handles."""
        parts = [] if added is None else [added]
        if self.settings.has_forces:
            constant = jnp.array(self.settings.load)[None, None]
            if episodes.push is not None:
                since = episodes.age + np.arange(self.repeat)[:, None] - episodes.push.onset
                pushing = (since >= 0) & (since < self.setup.timing.push_steps)
                constant += pushing[..., None] * episodes.push.force
            parts.insert(0, Forces(constant[:, :, None], jnp.array([[[self.settings.curl]]])))
        leading = (self.repeat, len(episodes.age))
        return jax.tree.map(
            lambda *xs: jnp.concatenate(
                [jnp.broadcast_to(x, leading + x.shape[2:]) for x in xs], 2
            ),
            *parts,
        )

    def advance(
        self, episodes: Episodes, ctrl: jax.Array, forces: Forces | None = None
    ) -> Episodes:
        """Apply one command, whatever comes of it."""
        with jax.named_scope("physics"):
            if handles := self.setup.handles:
                applied = self._forces(episodes, forces)
                bodies = step_with_forces(self.physics, episodes.body(), ctrl, handles, applied)
            else:
                bodies = self.physics.step(episodes.body(), ctrl, self.repeat)
        past, past_ctrl = jax.tree.map(
            lambda old, new: jnp.concatenate([old, new.swapaxes(0, 1)], 1)[:, -self.memory :],
            (episodes.past, episodes.past_ctrl),
            (bodies, jnp.broadcast_to(ctrl, (self.repeat, *ctrl.shape))),
        )
        clock, age = episodes.clock + self.repeat, episodes.age + self.repeat
        return episodes._replace(past=past, past_ctrl=past_ctrl, clock=clock, age=age)

    def scene(self, episodes: Episodes, lag: int = 0) -> Scene:
        """The world as it was `lag` physics steps ago."""
        body = episodes.body(lag)
        with jax.named_scope("physics"):
            readout = self.physics.read(body, episodes.past_ctrl[:, -1 - lag])
        cue = self.setup.playback.at(episodes.condition, episodes.clock - lag, episodes.age - lag)
        if (target := episodes.target) is not None:
            cue = cue._replace(target=target, target_velocity=jnp.zeros_like(target))
        return Scene(body, readout, cue)

    def observe(self, episodes: Episodes, present: Scene, delays: Sequence[int] = ()) -> jax.Array:
        """Each sense after its delay, scaled; zero until its first signal has arrived."""
        senses, delays = self.setup.senses, delays or self.setup.delay_steps
        scenes = {lag: self.scene(episodes, lag) if lag else present for lag in sorted(set(delays))}
        values = [sense.read(scenes[lag]) for sense, lag in zip(senses, delays, strict=True)]
        obs = self.calibration.obs.apply(jnp.concatenate(values, -1))
        arrived = episodes.age[:, None] >= np.repeat(delays, [len(s.names) for s in senses])
        return jnp.where(arrived, jnp.clip(obs, -OBSERVATION_LIMIT, OBSERVATION_LIMIT), 0)

    def reset(self, key: jax.Array, num_envs: int) -> tuple[TrackingState, Timestep]:
        start_key, stagger_key = jax.random.split(key)
        everyone = jnp.ones(num_envs, bool)
        current = sampler.new_sampler(self.setup.playback.training_count)
        if num_envs == 1:
            # A lone environment may be reset for every episode, as Gymnasium's users do.
            place = jax.random.randint(stagger_key, (), 0, len(current.mean_return))
            state = self._draw(current._replace(dealt=place), everyone, start_key)
        else:
            state = self._draw(current, everyone, start_key)
            # Cutting the first episodes short keeps environments from restarting in step.
            cut = jax.random.randint(stagger_key, (num_envs,), 1, self.spec.episode_steps + 1)
            state = state._replace(steps_left=jnp.minimum(state.steps_left, cut))
        return self._judge(state, first=everyone, diverged=~everyone)

    def step(
        self, state: TrackingState, action: jax.Array, key: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        moved = self.advance(state.episodes, to_ctrl(action, self.setup.ctrl_range))
        body = moved.body()
        values = jnp.concatenate([body.qpos, body.qvel, body.act], -1)
        diverged = ~jnp.all(jnp.abs(values) < DIVERGED_SPEED, -1) & ~state.ended
        # A diverged environment fails where it last stood, so nothing downstream sees a NaN.
        going_on = (select(diverged, state.episodes, moved), state.steps_left - 1, state.returns)
        new = self._draw(state.rota, state.ended, key)
        episodes, steps_left, returns = select(
            state.ended, (new.episodes, new.steps_left, new.returns), going_on
        )
        merged = TrackingState(episodes, steps_left, returns, new.ended, new.rota)
        return self._judge(merged, first=state.ended, diverged=diverged)

    def outcome(self, state: TrackingState, radius: float) -> dict[str, jax.Array]:
        """What an episode's evaluation saves. It succeeds by ending within `radius`."""
        episodes, envs = state.episodes, len(state.ended)
        scene = self.scene(episodes)
        miss = jnp.linalg.norm(scene.error, axis=-1).max(-1)
        ctrl = episodes.past_ctrl[:, -1]
        return {
            "position": scene.marker.reshape(envs, -1),
            "goal": scene.cue.target.reshape(envs, -1),
            "qpos": scene.body.qpos,
            "activation": activations(self.setup.model, scene.body.act, ctrl),
            "success": (miss <= radius) & (state.steps_left <= 0),
        }

    def _draw(
        self, current: sampler.ConditionSampler, starting: jax.Array, key: jax.Array
    ) -> TrackingState:
        playback, timing = self.setup.playback, self.setup.timing
        dealt, condition = sampler.deal(current, starting, self.settings.conditions == "need")
        chance, place = jax.random.uniform(key, (2, len(starting)))
        phase = jnp.where(chance < self.settings.random_start, 1 + (place * PHASES).astype(int), 0)
        if self.settings.wait is None:
            episodes = self.begin(condition, phase)
        else:
            clock = timing.draw_clock(jax.random.fold_in(key, 1), len(phase), self.settings.wait)
            episodes = self.begin(condition, jnp.zeros_like(phase))._replace(clock=clock)
        steps_left = jnp.full(len(starting), self.spec.episode_steps, jnp.int32)
        if not playback.loop:
            end = playback.hold_steps + np.round(playback.movement_steps).astype(np.int32)
            to_the_end = (jnp.asarray(end)[condition] - episodes.clock) // self.repeat
            steps_left = jnp.clip(to_the_end, 1, steps_left)
        if self.settings.push_chance:
            push = timing.draw_push(jax.random.fold_in(key, 2), steps_left * self.repeat)
            episodes = episodes._replace(push=push)
        returns = jnp.zeros(len(starting))
        return TrackingState(episodes, steps_left, returns, jnp.zeros_like(starting), dealt)

    def _simulator_state(self, scene: Scene, ctrl: jax.Array) -> jax.Array:
        setup, calibration = self.setup, self.calibration
        measured = calibration.state.apply(read_channels(setup.simulator_state, scene))
        low, high = setup.ctrl_range.T
        active = (activations(setup.model, scene.body.act, ctrl) - low) / (high - low)
        state = jnp.concatenate(
            [measured, 2 * (active - USUAL_ACTIVATION) @ calibration.leverage], -1
        )
        return jnp.clip(state, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)

    def _judge(
        self, state: TrackingState, first: jax.Array, diverged: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        episodes, settings = state.episodes, self.settings
        ctrl = episodes.past_ctrl[:, -1]
        lags = list(reversed(range(self.scored_steps)))
        scenes = [self.scene(episodes, lag) for lag in lags]
        present = scenes[-1]
        failing = jnp.stack(
            [
                (rewards.out_of_bounds(scene, episodes.age - lag, settings) | diverged) & ~first
                for scene, lag in zip(scenes, lags, strict=True)
            ]
        )
        added = rewards.added_terms(present, ctrl, settings)
        terms = rewards.reward_terms(scenes, failing, ctrl, settings) | added
        terms = {name: jnp.where(first, 0, term) for name, term in terms.items()}
        reward = jnp.sum(jnp.stack(list(terms.values())), 0)
        distance = rewards.mean_distance(present)
        cost = distance / settings.reward_widths[0] + rewards.effort(ctrl, settings)
        cost -= sum(added.values())
        terminated = failing.any(0)
        last = terminated | (state.steps_left <= 0)
        returns = state.returns + reward
        timestep = Timestep(
            obs=self.observe(episodes, present),
            state=self._simulator_state(present, ctrl),
            reward=reward,
            cost=jnp.where(first, 0, cost),
            first=first,
            last=last,
            terminated=terminated,
            neurons=present.cue.neurons,
            has_neurons=present.cue.has_neurons,
            metrics={
                **{f"reward/{name}": term.mean() for name, term in terms.items()},
                "task/distance_mm": 1000 * distance.mean(),
                "task/excitation": ctrl.mean(),
                "task/episode_count": last.sum(),
                "task/failure_count": terminated.sum(),
                "task/diverged_count": diverged.sum(),
            },
        )
        updated = sampler.record(state.rota, last, episodes.condition, returns)
        return state._replace(returns=returns, ended=last, rota=updated), timestep
