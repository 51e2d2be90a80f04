"""The `data` section of a config: where the movements come from."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from mjx_envs.settings import Settings, Vector


class Data(Settings):
    root: str = "."


class SyntheticData(Data):
    marker: str = "hand"
    center: Vector = (0.0, 0.25, 0.0)
    axes: tuple[Vector, Vector] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0))


class CyclingData(SyntheticData):
    source: Literal["cycling"] = "cycling"
    radius: PositiveFloat = 0.04
    train_hz: tuple[PositiveFloat, ...] = (0.75, 1.0, 1.25, 1.5)
    test_hz: tuple[PositiveFloat, ...] = (0.9, 1.4)


class CentreOutData(SyntheticData):
    source: Literal["centre_out"] = "centre_out"
    distance: PositiveFloat = 0.06
    duration: PositiveFloat = 0.5
    dwell: NonNegativeFloat = 0.3
    train_degrees: tuple[float, ...] = (0, 45, 90, 135, 180, 225, 270, 315)
    test_degrees: tuple[float, ...] = (20, 200)


class MusimData(Data):
    """µSim's files state neither rate nor units, so those keys have no default."""

    source: Literal["musim"] = "musim"
    kinematics: str = "kinematics_data/kinematics.pkl"
    neurons: str | None = None
    stimulus: str | None = None
    emg: str | None = None
    rate: PositiveFloat
    scale: tuple[PositiveFloat, ...]
    center: tuple[Vector, ...] = ((0.0, 0.0, 0.0),)
    origin: Vector = (0.1, 0.1, 0.85)


AnyData = Annotated[CyclingData | CentreOutData | MusimData, Field(discriminator="source")]
