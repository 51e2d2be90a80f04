"""The two-joint reach that Motorloop and MotorNet both learn: its arm, its targets and its score.

The figures are those of MotorNet 0.3's `RigidTendonArm26`, with `MujocoHillMuscle`.
"""

import numpy as np

POSTURE = np.radians([45, 90])  # of the shoulder and the elbow, at rest
DEGREES, DISTANCE = np.arange(0, 360, 45), 0.1
SECONDS, PERIOD = 1.0, 0.01  # of a trial, and of a command
SCORED_ROWS = slice(80, 100)  # the last 0.2 s
GOAL_MM = 10.0

# Length, mass, distance to the centre of mass, and inertia about it.
UPPER_ARM, FOREARM = (0.309, 1.82, 0.135, 0.051), (0.333, 1.43, 0.165, 0.057)
# Force, and optimal fibre length. Then, in `POSTURE`, the fibre's length and the moment arms.
MUSCLES = {
    "pectoralis": (838, 0.134, 0.1356, -0.03, 0),
    "deltoid": (1207, 0.14, 0.1426, 0.03, 0),
    "brachioradialis": (1422, 0.092, 0.0820, 0, -0.0266),
    "tricepslat": (1549, 0.093, 0.0823, 0, 0.0181),
    "biceps": (414, 0.137, 0.1133, -0.03, -0.0339),
    "tricepslong": (603, 0.127, 0.0976, 0.03, 0.0199),
}

_angles, _directions = np.cumsum(POSTURE), np.radians(DEGREES)
START = np.stack([np.cos(_angles), np.sin(_angles)]) @ [UPPER_ARM[0], FOREARM[0]]
TARGETS = START + DISTANCE * np.stack([np.cos(_directions), np.sin(_directions)], 1)


def score(hand: np.ndarray) -> dict[str, float]:
    """Of paths [targets, commands, 2], which begin at time 0: the worst reach's RMS distance."""
    assert np.abs(hand[:, 0] - START).max() < 1e-3 and hand.shape[1] >= SCORED_ROWS.stop
    squares = np.sum((hand[:, SCORED_ROWS] - TARGETS[:, None]) ** 2, -1)
    return {"rmse_mm": 1000 * np.sqrt(squares.mean(1)).max()}


def mjcf() -> str:
    """The same arm for MuJoCo. Its moment arms keep the values that they have in `POSTURE`."""
    tendons, muscles = "", ""
    for name, (force, optimal, fibre, *arms) in MUSCLES.items():
        pairs = zip(("shoulder", "elbow"), arms, strict=True)
        joints = "".join(f'<joint joint="{joint}" coef="{arm}"/>' for joint, arm in pairs if arm)
        tendons += f'<fixed name="{name}">{joints}</fixed>'
        length, share = POSTURE @ arms, fibre / optimal
        muscles += (
            f'<muscle name="{name}" tendon="{name}" force="{force}" vmax="{1.5 / optimal}" '
            f'lengthrange="{length - optimal / 2} {length + optimal / 2}" '
            f'range="{share - 0.5} {share + 0.5}" fpmax="0.325" ctrlrange="0 1"/>'
        )

    def segment(joint: str, angle: float, most: float, size: tuple[float, ...], at: float) -> str:
        _, mass, centre, inertia = size
        return (
            f'<body pos="{at} 0 0" euler="0 0 {angle}">'
            f'<joint name="{joint}" axis="0 0 1" ref="{angle}" range="0 {np.radians(most)}"/>'
            f'<inertial pos="{centre} 0 0" mass="{mass}" '
            f'diaginertia="{inertia} {inertia} {inertia}"/>'
        )

    return (
        '<mujoco><compiler angle="radian"/><worldbody>'
        + segment("shoulder", POSTURE[0], 135, UPPER_ARM, 0)
        + segment("elbow", POSTURE[1], 155, FOREARM, UPPER_ARM[0])
        + f'<site name="hand" pos="{FOREARM[0]} 0 0"/></body></body></worldbody>'
        + f"<tendon>{tendons}</tendon><actuator>{muscles}</actuator></mujoco>"
    )
