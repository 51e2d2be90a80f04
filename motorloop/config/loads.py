"""The key `data.loads`: forces that were measured during the movements."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, StringConstraints, model_validator

from mjx_envs.core.settings import Name, Names, Settings, Vector, listed

MOST_FORCES = 64
SignedAxis = Annotated[str, StringConstraints(pattern="^[-+]?[xyzXYZ]$", to_lower=True)]


class ForceColumns(Settings):
    """One force in a file, as an ExternalForce describes it in OpenSim."""

    body: Name
    """The body that it acts on."""
    force: Names = ()
    """The start that the names of its three columns share, or those three names; in newtons."""
    point: Names = ()
    """The columns of the point at which it acts; without them, that is the body's origin."""
    torque: Names = ()
    """The columns of its free torque."""
    force_in: Name = "ground"
    """The body in whose frame the force and the torque are given."""
    point_in: Name = "ground"
    """The body in whose frame the point is given."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.force and (self.point or not self.torque):
            raise ValueError("it needs `force`, or else `torque` with no `point`")
        if any(len(names) not in (0, 1, 3) for names in (self.force, self.point, self.torque)):
            raise ValueError("`force`, `point` and `torque` each take one prefix, or three names")
        return self


class MeasuredLoads(Settings):
    """Forces from outside the body, such as those of the ground on the feet."""

    files: Names = ()
    """ExternalLoads files, tables of forces or C3D files; by default, the movement's own files."""
    forces: Annotated[
        tuple[ForceColumns, ...], BeforeValidator(lambda x: [x] if isinstance(x, dict) else x)
    ] = Field(default=(), max_length=MOST_FORCES)
    """For a table of forces, the columns of each force and the body that it acts on."""
    plates: Annotated[tuple[Name | None, ...], BeforeValidator(listed)] = ()
    """For a C3D file, the body that stands on each force plate in turn, or null to leave it out."""
    bodies: Names = Field(default=(), max_length=MOST_FORCES)
    """For a C3D file, the bodies of which the nearest takes each contact with a force plate."""
    threshold: PositiveFloat | None = None
    """The newtons below which a plate counts as unloaded; by default 5% of the model's weight."""
    unit: Literal["m", "cm", "mm"] | None = None
    """The unit of length in the points and the torques, in place of the file's own."""
    axes: tuple[SignedAxis, SignedAxis, SignedAxis] | None = None
    """The forces' axis for each of the model's, such as [x, -z, y]; by default the movement's."""
    origin: Vector | None = None
    """Where the forces' origin lies in the model's world, in metres; by default the movement's."""
    rate: float | None = Field(default=None, ge=1e-3, le=1e6)
    """The rate of the forces in hertz, in place of the file's own."""
    start: float | None = None
    """The time of the first sample on the movement's clock, in seconds, if the clocks differ."""
    low_pass: float | None = Field(default=None, ge=1e-3, le=1e6)
    """The cutoff in hertz of a filter on the forces, which data.low_pass leaves alone."""
    pose: Literal["simulated", "recorded"] = "simulated"
    """The pose whose lever arms turn the loads into torques on the joints."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = [key for key in ("forces", "plates", "bodies") if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"`{given[0]}` and `{given[1]}` both say where forces act; keep one")
        if not (given or self.files):
            raise ValueError("it needs `files`, `forces`, `plates` or `bodies`")
        if self.axes and len({word[-1] for word in self.axes}) < 3:
            raise ValueError("`axes` should name each of x, y and z once")
        return self
