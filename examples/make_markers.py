"""Writes eight synthetic reaches into the folder `reaches`, as a marker tracker might save them."""

from pathlib import Path

import numpy as np

UPPER_ARM, FOREARM = 144, 206  # the built-in arm's, in mm
RATE = 100

noise = np.random.default_rng(0)
time = np.arange(RATE + 1) / RATE
phase = np.clip((time - 0.2) / 0.5, 0, 1)
travel = 60 * (10 * phase**3 - 15 * phase**4 + 6 * phase**5)  # a minimum-jerk reach

Path("reaches").mkdir(exist_ok=True)
for trial in range(1, 9):
    # A point on the table is a complex number: to the right, plus i times ahead of the shoulder.
    hand = 250j + travel * np.exp(1j * np.radians(45 * (trial - 1)))
    span = np.abs(hand)
    bend = np.arccos((UPPER_ARM**2 + span**2 - FOREARM**2) / (2 * UPPER_ARM * span))
    elbow = UPPER_ARM * hand / span * np.exp(-1j * bend)
    # This tracker has y up and z backwards, as many do.
    columns = np.array([[point.real, 0 * time, -point.imag] for point in (elbow, hand)])
    columns = columns.reshape(6, -1) + noise.normal(0, 0.1, (6, len(time)))
    np.savetxt(
        f"reaches/reach{trial}.csv",
        np.column_stack([time, *columns]),
        fmt="%.2f",
        delimiter=",",
        header="time,elbow_x,elbow_y,elbow_z,hand_x,hand_y,hand_z",
        comments="",
    )
