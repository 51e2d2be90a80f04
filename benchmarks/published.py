"""Scores µSim's published networks, EMG and kinematics, and the clock null, against its neurons."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from motorloop.analysis import cka, clock_null, ridge, similarity, tuned_ridge
from motorloop.data.musim import read_conditions

MODELS = ("nusim", "RNN", "emg", "kin")
CLOCK_REFERENCE = 900  # samples
NEURONS = Path("nusim_neural_data/neural_activity.pkl")

Traces = dict[str, np.ndarray]


def usable(model: Traces, recording: Traces) -> tuple[Traces, Traces]:
    """The RNN's `test_0` was published as a constant, so a score of it would mean nothing."""
    names = [name for name in recording if np.ptp(model[name], axis=0).any()]
    return {name: model[name] for name in names}, {name: recording[name] for name in names}


def ridge_rows(
    published: Path, neurons: Path, splits: tuple[str, ...] = ("train", "test")
) -> dict[str, dict[str, float]]:
    """Leave-one-out among the conditions of `splits`."""
    recording = {n: x for n, x in read_conditions(neurons).items() if n.startswith(splits)}
    models = {model: read_conditions(published / f"{model}_train.pkl") for model in MODELS}
    samples = {name: len(values) for name, values in recording.items()}
    models["clock"] = clock_null(samples, reference=CLOCK_REFERENCE)
    return {label: ridge(*usable(model, recording)) for label, model in models.items()}


def unscaled_rows(published: Path, neurons: Path) -> dict[str, list[float]]:
    """Similarity, its specific part, CKA and tuned ridge. The RNN lacks a speed, so it has none."""
    recording = read_conditions(neurons)
    models = {m: read_conditions(published / f"{m}_train.pkl") for m in MODELS if m != "RNN"}
    models["clock"] = clock_null({n: len(values) for n, values in recording.items()}, tapered=True)
    rows = {}
    for label, model in models.items():
        whole, _, specific = similarity(model, recording)
        fit = np.mean(list(tuned_ridge(model, recording).values()))
        rows[label] = [whole, specific, cka(model, recording), fit]
    return rows


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |")


def print_table(title: str, rows: dict[str, dict[str, float]]) -> None:
    header = [title, *rows["clock"], "Mean"]
    print_row(header)
    print_row("---" for _ in header)
    for label, row in rows.items():
        scores = [row.get(name, np.nan) for name in rows["clock"]]
        print_row([label, *("" if np.isnan(x) else f"{x:.3f}" for x in [*scores, np.mean(scores)])])
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path, help="the folder of nusim_train.pkl and the rest")
    parser.add_argument("--neurons", type=Path, help=f"default: PUBLISHED/../musim/{NEURONS}")
    options = parser.parse_args()
    neurons = options.neurons or options.published.resolve().parent / "musim" / NEURONS
    print_row(["", "Similarity", "Specific", "CKA", "Tuned ridge"])
    print_row(["---"] * 5)
    for label, scores in unscaled_rows(options.published, neurons).items():
        print_row([label, *(f"{score:.3f}" for score in scores)])
    print()
    print_table("All speeds", ridge_rows(options.published, neurons))
    print_table("Training speeds alone", ridge_rows(options.published, neurons, ("train",)))


if __name__ == "__main__":
    main()
