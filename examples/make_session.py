"""Writes a synthetic session into the folder `session`: 96 delayed reaches, and 40 neurons.

Each neuron fires for the hand's velocity 100 ms later, along a direction of its own. So the right
answer is known: these neurons hold nothing that the movement does not.
"""

from pathlib import Path

import numpy as np

RATE, TRIALS, NEURONS, TRIAL_SECONDS, LEAD = 100, 96, 40, 2, 0.1

random = np.random.default_rng(0)
degrees = random.permutation(np.arange(TRIALS) % 8 * 45)
heading = np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
go = random.uniform(0.6, 0.8, TRIALS)
onset = go + 0.2

time = np.arange(TRIAL_SECONDS * RATE) / RATE
reach = np.clip((time - onset[:, None]) / 0.4, 0, 1)
back = np.clip((time - 1.7) / 0.3, 0, 1)
travel = sum(sign * (10 * x**3 - 15 * x**4 + 6 * x**5) for sign, x in ((1, reach), (-1, back)))
hand = (60 * travel[..., None] * heading[:, None]).reshape(-1, 2)

velocity = np.roll(np.gradient(hand, 1 / RATE, axis=0), -round(LEAD * RATE), axis=0)
preferred = random.uniform(0, 2 * np.pi, NEURONS)
rates = 15 * np.exp(velocity @ [np.cos(preferred), np.sin(preferred)] / 200)

Path("session").mkdir(exist_ok=True)
spikes = random.poisson(rates / RATE)
np.savez_compressed("session/day1.npz", hand=hand, hand_unit="mm", spikes=spikes, rate=RATE)
start = TRIAL_SECONDS * np.arange(TRIALS)
np.savetxt(
    "session/trials.csv",
    np.column_stack([start, start + 0.3, start + go, start + onset, degrees]),
    fmt=["%.2f"] * 4 + ["%d"],
    delimiter=",",
    header="start_time,target_on,go_cue,move_onset,target",
    comments="",
)
