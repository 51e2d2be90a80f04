"""`gait_muscles` against inverse dynamics, MocoInverse and the recorded EMG. It needs OpenSim."""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import opensim
import psutil
import yaml
from harness import cpu_seconds, rms
from matplotlib.figure import Figure

import motorloop
from mjx_envs.tasks.tracking.demands import Demands
from mjx_envs.tasks.tracking.motion import fit_motions
from motorloop.runs.opening import OpenedRun

FIRST, LAST = 0.48, 1.61  # s; what the example of MocoInverse solves, and so what is compared
LEGS = [
    f"{joint}_{side}"
    for side in "rl"
    for joint in ("hip_flexion", "hip_adduction", "hip_rotation", "knee_angle", "ankle_angle")
]
# The electrodes were on the right leg. Where one lies over several muscles, it gets their mean.
ELECTRODES = {
    "soleus": ["soleus"],
    "gastrocnemius": ["gasmed", "gaslat"],
    "tibialis_anterior": ["tibant"],
    "medial_hamstrings": ["semimem", "semiten"],
    "biceps_femoris": ["bflh"],
    "vastus_lateralis": ["vaslat"],
    "vastus_medius": ["vasmed"],
    "rectus_femoris": ["recfem"],
    "gluteus_maximus": ["glmax1", "glmax2", "glmax3"],
    "gluteus_medius": ["glmed1", "glmed2", "glmed3"],
}
CALF = ["soleus_r", "gasmed_r", "gaslat_r"]
EXPERIMENTS = {
    "right_shank_pushed_50_N": [
        {"push": "tibia_r", "force": [-50, 0, 0], "onset": 0.85, "duration": 0.1}
    ],
    "left_shank_pushed_50_N": [
        {"push": "tibia_l", "force": [0, 0, 50], "onset": 0.3, "duration": 0.1}
    ],
    "right_calf_20_percent_weaker": [{"scale": "strength", "by": 0.8, "of": CALF}],
    "right_gasmed_silenced": [{"silence": "muscles", "of": ["gasmed_r"]}],
    "no_feedback": [{"eliminate": ["proprioception", "angle_error"]}],
}

Columns = dict[str, np.ndarray]


def read_sto(path: Path, times: np.ndarray) -> Columns:
    table = opensim.TimeSeriesTable(str(path))
    own, values = np.array(table.getIndependentColumn()), table.getMatrix().to_numpy()
    labels = [
        label.removeprefix("/forceset/").replace("/activation", ".activation")
        for label in table.getColumnLabels()
    ]
    return {k: np.interp(times, own, column) for k, column in zip(labels, values.T, strict=True)}


def loaded_model(walk: Path) -> opensim.ModelProcessor:
    toes = opensim.StdVectorString()
    for side in "rl":
        toes.append(f"mtp_{side}")
    model = opensim.ModelProcessor(str(walk / "subject_walk_scaled.osim"))
    model.append(opensim.ModOpReplaceJointsWithWelds(toes))
    return model


def inverse_dynamics(walk: Path, out: Path) -> Path:
    skeleton = loaded_model(walk)
    skeleton.append(opensim.ModOpRemoveMuscles())
    model = skeleton.process()
    model.initSystem()
    # The tool reads only columns with bare names. Those of the patellae would fling them about.
    text = (walk / "coordinates.sto").read_text()
    angles = re.sub(r"/jointset/\w+/(\w+)(?<!beta)/value", r"\1", text)
    (out / "angles.sto").write_text(angles)
    tool = opensim.InverseDynamicsTool()
    tool.setModel(model)
    tool.setCoordinatesFileName(str(out / "angles.sto"))
    tool.setExternalLoadsFileName(str(walk / "grf_walk.xml"))
    tool.setStartTime(FIRST)
    tool.setEndTime(LAST)
    tool.setResultsDir(str(out))
    tool.setOutputGenForceFileName("inverse_dynamics.sto")
    tool.run()
    return out / "inverse_dynamics.sto"


def moco_inverse(walk: Path, out: Path) -> Path:
    """With the settings of OpenSim's example."""
    os.environ["OPENSIM_MOCO_PARALLEL"] = "0"
    model = loaded_model(walk)
    paths = str(walk / "subject_walk_scaled_FunctionBasedPathSet.xml")
    for change in (
        opensim.ModOpAddExternalLoads(str(walk / "grf_walk.xml")),
        opensim.ModOpIgnoreTendonCompliance(),
        opensim.ModOpReplaceMusclesWithDeGrooteFregly2016(),
        opensim.ModOpIgnorePassiveFiberForcesDGF(),
        opensim.ModOpScaleActiveFiberForceCurveWidthDGF(1.5),
        opensim.ModOpReplacePathsWithFunctionBasedPaths(paths),
        opensim.ModOpAddResiduals(250.0, 50.0, 1.0),
        opensim.ModOpAddReserves(1.0),
    ):
        model.append(change)
    inverse = opensim.MocoInverse()
    inverse.setModel(model)
    inverse.setKinematics(opensim.TableProcessor(str(walk / "coordinates.sto")))
    inverse.set_kinematics_allow_extra_columns(True)
    inverse.set_initial_time(FIRST)
    inverse.set_final_time(LAST)
    inverse.set_mesh_interval(0.02)
    solved = inverse.solve()  # which owns the solution, and so must outlive it
    solved.getMocoSolution().write(str(out / "moco_inverse.sto"))
    return out / "moco_inverse.sto"


def static_optimisation(run: Path, seconds: np.ndarray) -> np.ndarray:
    """Of the run's own model: each moment by itself, with no lag of activation."""
    setup = OpenedRun(run).setup
    motion, demands = fit_motions(setup, dense=True)[0], Demands.of(setup)
    frames = np.searchsorted(motion.steps * setup.model.opt.timestep, seconds - 1e-6)
    return np.array([demands.least_effort(*motion.at(frame)) for frame in frames])


def of_legs(rollout: Columns, name: str) -> np.ndarray:
    return rollout[name][:, [list(rollout["joint_names"]).index(joint) for joint in LEGS]]


def degrees_off(rollout: Columns) -> np.ndarray:
    return np.degrees(of_legs(rollout, "qpos") - of_legs(rollout, "target_qpos"))


def under_electrodes(activations: np.ndarray, muscles: list[str]) -> np.ndarray:
    groups = ([muscles.index(f"{name}_r") for name in names] for names in ELECTRODES.values())
    return np.stack([activations[:, group].mean(1) for group in groups], 1)


def draw(times: np.ndarray, muscles: list[str], found: Columns, emg: Columns, path: Path) -> None:
    figure = Figure((20, 11), layout="constrained")
    recorded = {f"{name}_r": emg[key] for key, names in ELECTRODES.items() for name in names}
    right = [muscle for muscle in muscles if muscle.endswith("_r")]
    for axes, muscle in zip(figure.subplots(5, 8, sharex=True).flat, right, strict=True):
        for label, values in found.items():
            axes.plot(times, values[:, muscles.index(muscle)], label=label)
        if muscle in recorded:
            axes.fill_between(times, recorded[muscle] * axes.get_ylim()[1], color="0.88")
        axes.set_title(muscle)
    figure.axes[0].legend()
    figure.supxlabel("Seconds. The EMG is grey, and scaled to each panel.")
    figure.savefig(path, dpi=80)


def compare(run: Path, walk: Path, moco_file: Path, dynamics_file: Path) -> None:
    rollout = dict(np.load(run / "eval/coordinates.npz"))
    start = opensim.TimeSeriesTable(str(walk / "coordinates.sto")).getIndependentColumn()[0]
    times = start + rollout["time"]
    rows = (times > FIRST - 1e-6) & (times < LAST + 1e-6)
    times, errors = times[rows], {"Angles, °": degrees_off(rollout)}
    for label, path in (("id_walk.sto", walk / "id_walk.sto"), ("OpenSim now", dynamics_file)):
        wanted = np.stack([read_sto(path, times)[f"{joint}_moment"] for joint in LEGS], 1)
        errors[f"Moments against {label}, N·m"] = of_legs(rollout, "joint_moment")[rows] - wanted
    harness.print_table(
        ["RMS error", "All leg joints", "Worst joint"],
        [(label, f"{rms(x):.2f}", f"{rms(x, 0).max():.2f}") for label, x in errors.items()],
    )

    solution, names = read_sto(moco_file, times), rollout["muscle_names"].tolist()
    muscles = [name for name in names if f"{name}.activation" in solution]
    moco = np.stack([solution[f"{name}.activation"] for name in muscles], 1)
    columns = [names.index(name) for name in muscles]
    found = {
        "Moco": moco,
        "Motorloop": rollout["activation"][rows][:, columns],
        "Static optimisation": static_optimisation(run, times - start)[:, columns],
    }
    nulls = {"Zero": 0 * moco, "Each muscle at Moco's mean": 0 * moco + moco.mean(0)}
    harness.print_table(
        ["Activations", "RMS", "RMS from Moco's", "Worst muscle"],
        [
            (
                label,
                f"{rms(x):.3f}",
                f"{rms(x - moco):.3f}",
                f"{muscles[rms(x - moco, 0).argmax()]} {rms(x - moco, 0).max():.3f}",
            )
            for label, x in (found | nulls).items()
        ],
    )
    emg = read_sto(walk / "electromyography.sto", times)
    fits = []
    for label, values in found.items():
        pairs = zip(ELECTRODES, under_electrodes(values, muscles).T, strict=True)
        own = [np.corrcoef(emg[name], column)[0, 1] for name, column in pairs]
        fits.append([label, *(f"{r:.2f}" for r in [*own, np.mean(own)])])
    harness.print_table(["r with the EMG", *ELECTRODES, "Mean"], fits)
    draw(times, muscles, found, emg, run / "activations.png")


def disturb(run: Path) -> None:
    (run / "experiments.yaml").write_text(yaml.safe_dump(EXPERIMENTS, sort_keys=False))
    rows = []
    for name in motorloop.evaluate(run, experiment=run / "experiments.yaml"):
        off = np.abs(degrees_off(dict(np.load(run / "experiments" / name / "coordinates.npz"))))
        rows.append((name, *(f"{x:.2f}" for x in (rms(off), off.max(), off[-1].max()))))
    harness.print_table(["Experiment", "RMS, °", "Largest, °", "Largest at the end, °"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--data", type=Path, required=True, help="holds the folder `opensim`")
    parser.add_argument("--out", type=Path, help="by default, a temporary folder")
    parser.add_argument("--moco", action="store_true", help="solve and time MocoInverse too")
    options = parser.parse_args()
    data, out = options.data.resolve() / "opensim", options.out or Path(tempfile.mkdtemp())
    walk, run = data / "rajagopal_walk", out.resolve() / "run"
    run.parent.mkdir(parents=True, exist_ok=True)
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("error")
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[-1:])

    jobs = {"Motorloop": lambda: harness.train("gait_muscles", words, run).folder}
    jobs |= {"MocoInverse": lambda: moco_inverse(walk, run.parent)} if options.moco else {}
    words, made, spent = [f"data.root={walk}", *options.overrides], {}, []
    for label, job in jobs.items():
        wall, cpu = time.monotonic(), cpu_seconds()
        made[label] = job()
        spent.append((label, f"{time.monotonic() - wall:.0f}", f"{cpu_seconds() - cpu:.0f}"))
    harness.print_table(["On one core, from cold", "Seconds", "CPU seconds"], spent)
    moco_file = made.get("MocoInverse", data / "opensim46_outputs/rajagopal_moco_inverse.sto")
    compare(run, walk, moco_file, inverse_dynamics(walk, run.parent))
    disturb(run)
    print(f"\nFigure: {run / 'activations.png'}")


if __name__ == "__main__":
    main()
