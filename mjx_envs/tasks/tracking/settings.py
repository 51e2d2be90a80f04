"""The `task` section of a config. Imports no JAX, so that mistakes are reported at once."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from mjx_envs.core.part import FunctionPart, by_name
from mjx_envs.core.settings import Latency, Seconds, Settings, Share, Vector, listed
from mjx_envs.core.task import TaskPart
from mjx_envs.senses.camera import CameraSettings
from mjx_envs.senses.cues import Condition
from mjx_envs.senses.muscles import MuscleLength, MuscleVelocity
from mjx_envs.senses.points import Difference
from mjx_envs.senses.sense import Sense

if TYPE_CHECKING:
    from mjx_envs.core.env import Env

Senses = Annotated[
    tuple[Annotated[SerializeAsAny[Sense], by_name(Sense)], ...],
    BeforeValidator(listed),
    Field(min_length=1),
]
BODY_KEYS = ("reward_widths", "difference_width", "error_bound", "action_repeat")


class Reward(FunctionPart):
    """A function of the moment and the command, which is added to the reward."""

    part_kind: ClassVar[str] = "reward"


Metres = Annotated[float, Field(ge=0, le=0.25)]  # more is likely meant as millimetres
Factor = Annotated[float, Field(ge=0.05, le=20)]
FactorOrZero = Annotated[float, Field(ge=0, le=20)]
BODY_FACTORS = ("strength", "mass", "damping")


class Vary(Settings):
    """How episodes of training depart from the recordings. Each amount is drawn evenly."""

    chance: Share = 0.85
    """This share of the training episodes is varied. Only the rest count for `penalties.neural`."""
    time: tuple[Factor, Factor] = (1.0, 1.0)
    """The movement's duration is multiplied by a factor from this `[least, greatest]`. The
    `condition` sense tells the new duration."""
    size: tuple[Factor, Factor] = (1.0, 1.0)
    """The movement is stretched about its first sample by a factor from this `[least, greatest]`.
    It needs one marker, or joint angles."""
    turn_degrees: float = Field(default=0.0, ge=0, le=180)
    """The movement is turned about its first sample by up to this many degrees either way. It needs
    one marker that moves in a plane."""
    shift: Metres = 0.0
    """The start and the whole path are moved by up to this many metres, along the recorded axes."""
    load: NonNegativeFloat = 0.0
    """A steady force of up to this many newtons acts at `task.push_at`, along the recorded axes."""
    strength: tuple[FactorOrZero, FactorOrZero] = (1.0, 1.0)
    """Every muscle's active force is multiplied by one factor from this `[least, greatest]`, on top
    of `model.strength`. It needs the `fused` back end."""
    mass: tuple[Factor, Factor] = (1.0, 1.0)
    """Every body's mass and inertia are multiplied by one factor from this `[least, greatest]`, on
    top of `model.mass`. It needs the `fused` back end."""
    damping: tuple[FactorOrZero, FactorOrZero] = (1.0, 1.0)
    """Every joint's damping is multiplied by one factor from this `[least, greatest]`, on top of
    `model.damping`. It needs the `fused` back end."""

    @property
    def of_the_body(self) -> dict[str, tuple[float, float]]:
        """The ranges of those of its factors that vary."""
        return {name: span for name in BODY_FACTORS if (span := getattr(self, name)) != (1, 1)}

    @property
    def is_on(self) -> bool:
        changes = (self.time != (1, 1), self.size != (1, 1), self.turn_degrees, self.shift)
        return self.chance > 0 and any((*changes, self.load, self.of_the_body))

    @field_validator("time", "size", *BODY_FACTORS)
    @classmethod
    def _ascending(cls, factors: tuple[float, float]) -> tuple[float, float]:
        if factors[0] > factors[1]:
            raise ValueError("it should be [least, greatest]")
        return factors


class TaskSettings(TaskPart, ABC):
    """What all tasks with a MuJoCo body share."""

    needs_body = True
    # For a lab's own recordings, these default to values that suit the size of the body.
    sized_keys: ClassVar[tuple[str, ...]] = BODY_KEYS
    commands_per_action: ClassVar[int] = 1
    traced: ClassVar[tuple[str, ...]] = (
        "effort_cost",
        "sensory_noise",
        "motor_noise",
        "signal_noise",
        "tolerance",
        "velocity_weight",
        "random_start",
    )

    action_repeat: int = Field(default=5, ge=1, le=1000)
    """Each command of the controller is held for this many steps of the physics."""
    playback: float = Field(default=1.0, ge=0.01, le=100)
    """The recording is played at this multiple of its own speed, so 0.5 is half as fast."""
    hold: Seconds = 0.05
    """The target stays at its first sample for this many seconds before it moves."""
    loop: bool = True
    """If this is true, the movement repeats without end, as cycling does. Otherwise it is played
    once, and the episode ends with it."""
    episode_seconds: float = Field(default=2.0, gt=0, le=3600)
    """An episode of training lasts at most this many seconds."""
    random_start: Share = 0.5
    """This share of the training episodes starts partway through the movement, in the pose that
    fits it there. It has no effect with `task.wait`."""
    initial_pose: tuple[float, ...] | None = None
    """Episodes that start at the hold begin with the joints at these positions: MuJoCo's `qpos`, in
    radians and metres. Left unset, the pose is found by inverse kinematics."""
    conditions: Literal["round_robin", "need"] = "round_robin"
    """With `round_robin`, the training conditions take turns. With `need`, each gets the best mean
    return over its own, rounded up, as its episodes in a round, up to 10."""
    vary: Vary = Vary()
    """These keys vary the movement or the body at random in each episode of training, so that the
    controller cannot learn by rote. Evaluations never vary."""

    senses: Senses = (MuscleLength(), MuscleVelocity(), Difference(), Condition())
    """The controller is told these things. Each entry is the name of a sense, or a mapping with its
    `name` and its own keys."""
    camera: CameraSettings = CameraSettings()
    """These keys place the camera that the `camera` sense looks through."""
    condition_scalar: Literal["duration", "index"] = "duration"
    """The `condition` sense gives either the movement's `duration` in seconds, or its `index` among
    the conditions."""
    difference_width: PositiveFloat = 0.01
    """The senses `difference` and `angle_error` give tanh(error / this), so they level off at
    errors beyond about this many metres."""
    preview: tuple[Annotated[float, Field(gt=0, le=60)], ...] = Field(
        default=(0.02, 0.05, 0.1), min_length=1, max_length=100
    )
    """The `preview` sense tells how the target will have moved after each of these times, in
    seconds."""
    delay: Latency = 0.0
    """Every sense arrives this many seconds late, unless it has a delay of its own. It reads zero
    until its first signal arrives."""
    proprioceptive_delay: Latency | None = None
    """The senses of the muscles and the joints arrive this many seconds late, unless one has a
    delay of its own. Left unset, it is `task.delay`."""
    sensory_noise: NonNegativeFloat = 0.0
    """Noise with this standard deviation is added to every sense but the camera, after the senses
    have been scaled to about 1. A tracking run is evaluated without it."""

    command_delay: Latency = 0.0
    """A command reaches the muscles this many seconds after it is given, rounded to whole
    commands."""
    motor_noise: NonNegativeFloat = 0.0
    """Noise is added to every command, with this share of the command's whole range as its standard
    deviation. A tracking run is evaluated without it."""
    signal_noise: NonNegativeFloat = 0.0
    """Noise is added to every command, with this share of the command itself as its standard
    deviation for one draw every 10 ms. So stronger commands are noisier, but a tracking run is
    evaluated without it."""
    reflex_gain: float = Field(default=0.0, ge=0, le=100)
    """The stretch reflex multiplies a muscle's command by 1 + this × s, where s is what stretch
    adds to its Ia rate, as a share of the rate at rest. At 0 there is no reflex."""
    reflex_delay: Latency = 0.01
    """The stretch reflex acts this many seconds after the stretch, rounded to whole commands."""

    follow: Literal["path", "goal"] = "path"
    """With `path`, the markers must follow the whole movement. With `goal`, they must only wait at
    the start and then reach its end in time, which needs `task.loop: false`."""
    reward: Literal["kernels", "musim"] = "kernels"
    """`kernels` pays the mean of exp(−distance / width) over `task.reward_widths`, and `musim` pays
    µSim's 5 Σ 1000^(−|error|) for each step of the physics, with −25 on failure. `bptt` learns from
    neither, and `musim` ignores `task.tolerance` and `task.velocity_weight`."""
    reward_widths: tuple[PositiveFloat, ...] = Field(default=(0.02, 0.004), min_length=1)
    """The reward falls off over each of these distances from the target, in metres. `bptt` instead
    minimises the distance divided by the first of them."""
    tolerance: Metres = 0.0
    """Errors under about this many metres are nearly free, so it does not pay to stiffen the limb
    against them. A distance d counts as √(d² + this²) − this."""
    velocity_weight: Seconds = 0.0
    """The error of the markers' velocity is multiplied by this many seconds, and added to their
    distance. It damps wobbles, but leave it at 0 if the recordings are noisy."""
    effort_cost: NonNegativeFloat = 0.3
    """Effort is multiplied by this, and counts against the controller. Raise it for more relaxed
    muscles, at some cost in accuracy."""
    effort_on: Literal["command", "activation"] = "command"
    """With `command`, effort is the mean squared command, and with `activation` it is the muscles'
    activation, weighed against what the movements need. Under `task.reward: musim`, the reward
    counts the sum of the commands' sizes instead."""
    rewards: Annotated[tuple[Annotated[Reward, by_name(Reward)], ...], BeforeValidator(listed)] = ()
    """These functions of your own, from `motorloop.add_reward`, are added to the reward."""
    error_bound: PositiveFloat | Literal["musim"] | None = 0.04
    """An episode of training fails when any marker is over this many metres from its target. With
    `null` none fails, and `musim` is µSim's bound of 64 mm that shrinks to 8."""

    wait: tuple[Seconds, Seconds] | None = None
    """With this, each episode is a trial: the goal appears, and the go cue follows after a random
    `[shortest, longest]` wait, in seconds. It needs `task.loop: false`."""
    cue: Seconds = 0.1
    """In a trial, the goal appears this many seconds after the start."""
    reaction: Seconds = 0.15
    """In a trial, the target starts to move this many seconds after the go cue."""
    catch: Share = 0.15
    """This share of the training trials has no go cue, so the controller must keep still. It
    needs `task.wait`."""

    push_at: str | None = None
    """Pushes, loads and fields act at this site, or at this body's centre of mass. By default it is
    the first marker that can move."""
    push_chance: Share = 0.0
    """This share of the training episodes has one push, at a random time and in a random direction
    along the recorded axes."""
    push_force: NonNegativeFloat = 1.0
    """A random push has up to this many newtons."""
    push_seconds: Seconds = 0.05
    """A random push, or a session's recorded bump, lasts this many seconds."""
    load: Vector = (0.0, 0.0, 0.0)
    """This constant force acts at `task.push_at`, in newtons along the world's axes. It acts in
    evaluations too."""
    curl: Vector = (0.0, 0.0, 0.0)
    """A field pushes `task.push_at` with the cross product of this vector, in N·s/m, and that
    point's velocity. It acts in evaluations too."""

    @property
    def has_forces(self) -> bool:
        return any((self.push_chance, self.vary.load, *self.load, *self.curl))

    @property
    def has_feedforward(self) -> bool:
        return False

    @property
    def evaluated_seconds(self) -> float:
        """The rollout of a loop lasts at least this long."""
        return 0.0

    def gait(self, rig: Any) -> Any:
        """What walking adds to the episodes; None for any other task."""
        return None

    def delay_of(self, sense: Sense) -> float:
        of_its_kind = self.proprioceptive_delay if sense.modality == "proprioception" else None
        return next(delay for delay in (sense.delay, of_its_kind, self.delay) if delay is not None)

    @model_validator(mode="after")
    def _trials_are_possible(self) -> Self:
        if self.wait is not None and self.wait[0] > self.wait[1]:
            raise ValueError("task.wait should be [shortest, longest]")
        if self.wait is not None and self.loop:
            raise ValueError(
                "a trial's movement is played once, so task.wait needs task.loop=false"
            )
        if self.follow == "goal" and self.loop:
            raise ValueError("a loop has no goal, so task.follow=goal needs task.loop=false")
        return self

    @abstractmethod
    def build_env(self, rig: Any, staggered: bool = True) -> "Env": ...

    def build_whole_episodes(self, rig: Any) -> "Env":
        return self.build_env(rig, staggered=False)


class TrackingSettings(TaskSettings):
    """The body's markers or joints must follow the movements of `data`."""

    is_scored_in_mm = True

    name: str = "tracking"
    feedforward: bool = False
    """If this is true, the muscles get the commands of least effort that make the recorded
    movement, and the controller adds its corrections to those. They start at zero, whatever
    `controller.initial_command` is, and under `effort_on: command` only they count as effort."""

    @property
    def has_feedforward(self) -> bool:
        return self.feedforward

    def build_env(self, rig: Any, staggered: bool = True) -> "Env":
        from mjx_envs.tasks.tracking.env import TrackingTask

        task = TrackingTask(rig, self, staggered=staggered)
        return task.noisy(task)
