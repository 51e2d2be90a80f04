"""From gait2354's generic model and a subject's files to a controller, held to OpenSim's tools.

python benchmarks/subject.py --data DATA [--seeds 1 2 3] [KEY=VALUE ...]
"""

import argparse
import shutil
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import harness  # noqa: F401  (puts the checkout on the path)
import numpy as np
import opensim
from harness import cpu_seconds, rms

import motorloop
from mjx_envs.bodies.osim.scaling import SCALE_SET, SCALED_MODEL, files_of_scaling
from motorloop.builders.body import load_body, resolve
from motorloop.builders.prepared import read_inputs
from motorloop.checks.ik import seconds_of
from motorloop.config.loading import Request
from motorloop.data.reading import read_recording
from motorloop.evaluation.choice import make_evaluator
from motorloop.runs.opening import OpenedRun
from tests.mjx_envs.opensim.oracle import Oracle

CONFIG = Path(__file__).resolve().parent.parent / "examples" / "gait2354.yaml"
PUBLISHED = "reference/subject01_simbody.osim"
FOLLOWED = ("hip_", "knee_", "ankle_", "lumbar_")  # the rest are prescribed or locked


def config_with(keys):
    return resolve(Request.read(CONFIG, {"data.root": "."} | keys), False)


def factors(path):
    scales = opensim.ScaleSet(path)
    every = map(scales.get, range(scales.getSize()))
    return {own.getSegmentName(): own.getScaleFactors().to_numpy() for own in every}


def scaling():
    for name, text in files_of_scaling(load_body(config_with({}))).items():
        Path(name).write_text(text, encoding="utf-8")
    ours, theirs = factors(SCALE_SET), factors("reference/subject01_scaleSet_applied.xml")
    print(f"Scale factors differ by {max(np.abs(ours[b] - theirs[b]).max() for b in theirs):.1e}.")
    opensim.ScaleTool("subject01_Setup_Scale.xml").run()
    models = [Oracle(Path(path)) for path in (SCALED_MODEL, "subject01_simbody.osim", PUBLISHED)]
    for oracle in models:
        oracle.pose(np.zeros(len(oracle.coordinates)))
    measures = {
        "Mass, g": lambda o: [body.getMass() for body in o.model.getBodySet()],
        "Body position, mm": lambda o: [o.place(b.getName()) for b in o.model.getBodySet()],
        "Optimal fibre length, mm": lambda o: [m.getOptimalFiberLength() for m in o.muscles],
        "Tendon slack length, mm": lambda o: [m.getTendonSlackLength() for m in o.muscles],
        "Marker, mm": lambda o: [m.get_location().to_numpy() for m in o.model.getMarkerSet()],
    }
    print("\n| Largest difference | From the Scale tool, run here | From the published model |")
    print("|---|---|---|")
    for name, measure in measures.items():
        own, *others = map(np.array, map(measure, models))
        print(f"| {name} | {' | '.join(f'{1000 * np.abs(own - x).max():.3f}' for x in others)} |")


def opensims_ik():
    """Of the whole trial, on the model that we scaled."""
    tool = opensim.InverseKinematicsTool("subject01_Setup_IK.xml")
    tool.set_model_file(SCALED_MODEL)
    tool.setStartTime(0), tool.setEndTime(2.5), tool.setOutputMotionFileName("ik.mot")
    tool.run()
    return read_recording(Path("ik.mot"), "angles")


def degrees_off(seconds, qpos, names, oracle, starts):
    """[the oracle's frames, coordinates], for those whose names have one of these `starts`."""
    kept = oracle.time <= seconds[-1] + 1e-6
    return np.transpose(
        [
            np.interp(oracle.time[kept], seconds, np.degrees(angle))
            - oracle.values[kept, oracle.names.index(name)]
            for name, angle in zip(names, qpos.T, strict=True)
            if name.startswith(starts)
        ]
    )


def inverse_kinematics(tool):
    """The published angles come from the published model, whose markers sit elsewhere."""
    published = read_recording(Path("reference/subject01_walk1_ik.mot"), "angles")
    turning = (*FOLLOWED, "pelvis_tilt", "pelvis_list", "pelvis_rotation")
    raw = {"data.low_pass": None}
    rows = {
        "Our model, against the IK tool": (raw, tool),
        "The same, filtered at 6 Hz": ({}, tool),
        "The same, unfiltered and without weights": (raw | {"data.weights": None}, tool),
        "The published model, against the published angles": (
            raw | {"model.path": PUBLISHED, "model.scale": None},
            published,
        ),
        "Our model, against the published angles": (raw, published),
    }
    print("\n| Our IK | RMS, ° | Worst coordinate's RMS, ° | Largest, ° |\n|---|---|---|---|")
    for name, (keys, oracle) in rows.items():
        _, setup, (motion,) = read_inputs(config_with(keys), lambda line: None)
        shown, seconds = setup.body_index.shown, seconds_of(setup, motion)
        off = degrees_off(seconds, shown.of(motion.qpos), shown.names, oracle, turning)
        figures = rms(off), rms(off, 0).max(), np.abs(off).max()
        print(f"| {name} | {' | '.join(f'{x:.2f}' for x in figures)} |", flush=True)


def following(run, tool):
    """A row of the table."""
    opened = OpenedRun(run, stepping=True)
    evaluator, cells = make_evaluator(opened.task, lambda line: None), []
    untrained = opened.checkpoints.untrained(evaluator.actor, opened.config.seed)
    for params in (opened.params, untrained):
        evaluation = evaluator.evaluate(params, 0, lambda: untrained)
        ((name, rollout),) = evaluation.rollouts.items()
        off = degrees_off(rollout["time"], rollout["qpos"], rollout["joint_names"], tool, FOLLOWED)
        error = evaluation.metrics["conditions"][name]["rmse_mm"]
        cells += [f"{rms(off):.2f} ({rms(off, 0).max():.2f})", f"{error:.1f}"]
    return " | ".join(cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds opensim/")
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3], help="to train with")
    parser.add_argument("keys", nargs="*", help="overrides of the config, for training")
    arguments = parser.parse_args()
    source = arguments.data.resolve() / "opensim" / "gait2354"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # OpenSim's tools write beside their setup files.
        for file in (file for file in source.rglob("*") if file.is_file()):
            file.relative_to(source).parent.mkdir(exist_ok=True)
            shutil.copyfile(file, file.relative_to(source))
        print(f"The config has {len(CONFIG.read_text(encoding='utf-8').splitlines())} lines.")
        scaling()
        inverse_kinematics(tool := opensims_ik())
        rows = []
        for seed in arguments.seeds:
            started, cpu = time.perf_counter(), cpu_seconds()
            keys = ["data.root=.", f"seed={seed}", *arguments.keys]
            motorloop.train(CONFIG, keys, out=f"run{seed}")
            spent = f"{time.perf_counter() - started:.0f} ({cpu_seconds() - cpu:.0f})"
            rows.append(f"| {seed} | {following(f'run{seed}', tool)} | {spent} |")
    print("\n| Seed | Trained, ° (worst coordinate) | mm | Untrained, ° | mm | Seconds (CPU) |")
    print("|---|---|---|---|---|---|", *rows, sep="\n")
    moving = tool.values[:, [name.startswith(FOLLOWED) for name in tool.names]]
    print(f"\nHolding the mean pose would be {rms(moving - moving.mean(0)):.2f}° off.")


if __name__ == "__main__":
    main()
