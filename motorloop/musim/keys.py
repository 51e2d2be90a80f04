"""The keys that µSim's parser knows, with its defaults, and how their values are spelled."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from mjx_envs.core.settings import Settings

_INNERMOST_LIST = re.compile(r"\[([^\[\]]*)\]")


def _items(text: str) -> list[str]:
    if text.count("[") != text.count("]"):
        raise ValueError("its brackets should pair up, on one line")
    items = (item.strip().strip("\"'") for item in re.sub(r"[\[\]]", "", text).split(","))
    return [item for item in items if item]


def _pairs(text: str) -> list[list[str]]:
    pairs = [[name.strip() for name in item.split(";")] for item in _items(text)]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise ValueError("it should list pairs, such as [[hand;target0], [elbow;target0]]")
    return pairs


def _points(text: str) -> list[list[str]]:
    points = [_items(group) for group in _INNERMOST_LIST.findall(text) or [text]]
    if any(len(point) != 3 for point in points) or len(_items(text)) != 3 * len(points):
        raise ValueError("it should list three numbers for each marker, such as [[0.06, 0.08, 0]]")
    return points


def _forward_slashes(text: str) -> str:
    return text.replace("\\", "/")


_Listed: Any = BeforeValidator(_items)
_AnyCase: Any = BeforeValidator(str.lower)
Names = Annotated[tuple[str, ...], _Listed]
Location = Annotated[str, BeforeValidator(_forward_slashes)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Mode = Literal["train", "test", "sfe", "sensory_pert", "neural_pert", "musculo_properties"]


class MusimKeys(Settings):
    """Validated from text. Names are in lower case, so `RL_algorithm` is `rl_algorithm`."""

    config: str = ""
    mode: Annotated[Mode, _AnyCase] = "train"
    seed: int = Field(default=123456, ge=0, lt=2**32)
    cuda: bool = False
    visualize: bool = False
    verbose_training: bool = False

    musculoskeletal_model_path: Location = "musculoskeletal_model/musculoskeletal_model.xml"
    initial_pose_path: Location = "initial_pose"
    kinematics_path: Location = "kinematics_data"
    nusim_data_path: Location = "nusim_neural_data"
    stimulus_data_path: Location = "stimulus_data"

    root_dir: str = ""
    checkpoint_folder: str = "checkpoint"
    checkpoint_file: str = "agent_networks"
    statistics_folder: str = "training_statistics"
    test_data_filename: str = "test_data"
    save_iter: Count = 100
    load_saved_nets_for_training: bool = False

    sim_dt: float = Field(default=0, ge=0, le=1)
    frame_repeat: int = Field(default=5, ge=1, le=1000)
    n_fixedsteps: int = Field(default=25, ge=0, le=10**9)
    timestep_limit: Count = 1000
    trajectory_scaling: Annotated[tuple[PositiveFloat, ...], _Listed]
    center: Annotated[tuple[tuple[float, float, float], ...], BeforeValidator(_points)]

    stimulus_feedback: bool = False
    proprioceptive_feedback: bool = True
    muscle_forces: bool = False
    joint_feedback: bool = False
    visual_feedback: bool = False
    visual_feedback_bodies: Names = ()
    visual_distance_bodies: Annotated[tuple[tuple[str, str], ...], BeforeValidator(_pairs)] = ()
    visual_velocity: Names = ()
    sensory_delay_timepoints: NonNegativeInt = Field(default=0, le=10**9)

    multi_policy_loss: bool = False
    alpha_usim: NonNegativeFloat = 0.1
    beta_usim: NonNegativeFloat = 0.01
    gamma_usim: NonNegativeFloat = 0.001
    zeta_nusim: NonNegativeFloat = 0

    model: Annotated[Literal["rnn", "gru"], _AnyCase] = "rnn"
    hidden_size: int = Field(default=256, ge=1, le=8192)
    rl_algorithm: Annotated[Literal["sac", "ddpg", "td3"], _AnyCase] = "sac"
    gamma: float = Field(default=0.99, ge=0, lt=1)
    tau: float = Field(default=0.005, gt=0, le=1)
    lr: PositiveFloat = 0.0003
    alpha: NonNegativeFloat = 0.2
    automatic_entropy_tuning: bool = True
    policy_batch_size: PositiveInt = Field(default=8, le=10**6)
    policy_replay_size: Count = 50_000
    batch_iters: int = Field(default=1, ge=1, le=10_000)
    total_episodes: Count = 5_000_000
    condition_selection_strategy: Annotated[str, _AnyCase] = "reward"
    target_noise: NonNegativeFloat = 0.2
    target_noise_clip: NonNegativeFloat = 0.5
    policy_delay: int = Field(default=2, ge=1, le=100)
