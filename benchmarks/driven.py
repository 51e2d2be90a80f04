"""What a prescribed pelvis and measured loads add to a control step of MyoLegs, on `fused`."""

import argparse
import tempfile
import time
from pathlib import Path

import harness
import jax
import myo_sim
import numpy as np
from myo_sim.build.compose import write_spec_xml

import motorloop

ENVS, STEPS, REPEATS = 64, 20, 5
PELVIS = ["pelvis_tx", "pelvis_ty", "pelvis_tz", "pelvis_tilt", "pelvis_list", "pelvis_rotation"]
FORCES = [{"body": f"calcn_{side}", "force": "v", "point": ["px", "py", "pz"]} for side in "rl"]


def write_synthetic_stand(path: Path) -> None:
    names = [*PELVIS, "hip_flexion_r", "hip_flexion_l", "vx", "vy", "vz", "px", "py", "pz"]
    seconds = np.arange(100) / 100
    rows = np.tile([0.0, 1, 0, 0, 0, 0, 0, 0, 0, 370, 0, 0, 0, 0], (len(seconds), 1))
    rows[:, [0, 3, 6, 7]] += 0.02 * np.sin(2 * np.pi * seconds)[:, None]
    header = "inDegrees=no\nendheader\n" + "\t".join(["time", *names])
    np.savetxt(path, np.c_[seconds, rows], delimiter="\t", header=header, comments="")


def cpu_seconds(config: dict) -> float:
    body = motorloop.make_body(config)
    action = np.full((ENVS, body.action_size), -0.9, np.float32)

    @jax.jit
    def run(key: jax.Array) -> jax.Array:
        def step(state, _):
            state, seen = body.step(state, action)
            return state, seen.obs.sum() + seen.reward.sum()

        return jax.lax.scan(step, body.reset(key, ENVS)[0], length=STEPS)[1]

    times = []
    for _ in range(1 + REPEATS):
        start = time.process_time()
        assert np.isfinite(run(jax.random.key(0))).all()
        times.append(time.process_time() - start)
    return min(times[1:])


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_spec_xml(myo_sim.load_spec("myolegs"), xml := Path(folder) / "legs.xml")
        model = {"path": str(xml), "contacts": False}
        write_synthetic_stand(path := Path(folder) / "stand.mot")
        data = {"source": "angles", "files": str(path), "free_body": "pelvis"}
        configs = {"neither": {"model": model, "data": data}}
        for pose in ("simulated", "recorded"):
            configs[f"pose: {pose}"] = {
                "model": model | {"prescribe": "root"},
                "data": data | {"loads": {"forces": FORCES, "pose": pose}},
            }
        seconds = {}
        for name, config in configs.items():
            seconds[name] = cpu_seconds(config | {"train": {"force": True}})
            print(f"{name}: {seconds[name]:.3f} s", flush=True)
    harness.print_table(
        ["driving", "CPU µs a control step", "ratio"],
        (
            [name, f"{1e6 * spent / ENVS / STEPS:.0f}", f"{spent / seconds['neither']:.2f}"]
            for name, spent in seconds.items()
        ),
    )


if __name__ == "__main__":
    main()
