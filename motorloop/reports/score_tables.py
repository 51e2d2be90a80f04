"""The tables behind the verdict, as headers and rows of text, for a run or a sweep."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from motorloop.analysis.wording import SCORES, signed
from motorloop.evaluation.scores import mean_and_sd

Result = dict[str, Any]

COLUMNS = {
    "lag": "Lag (s)",
    "all": "Similarity",
    "common": "Common",
    "specific": "Specific",
    "cka": "CKA",
    "tuned_ridge": "Tuned ridge",
    "ridge_lag": "Its lag (s)",
    "common_share": "Common share",
    "participation_ratio": "Participation ratio",
    "preparatory_overlap": "Preparatory overlap",
    "r": "Correlation",
    "lagged_r": "At its own lag",
}
_ESTIMATE = ("value", "low", "high")
OF_SHAPE = ("common", "specific", "cka")


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]


def _cell(value: float | Result | None) -> str:
    """A dict is a spread over seeds."""
    if isinstance(value, dict):
        return "n/a" if value["mean"] is None else mean_and_sd(value, 3)
    return "n/a" if value is None else f"{value:.3f}"


def _mean(value: float | Result) -> float:
    return float(value["mean"] if isinstance(value, dict) else value)


def _table(title: str, label: str, rows: Result) -> Iterator[Table]:
    keys = [key for key in COLUMNS if any(row.get(key) is not None for row in rows.values())]
    if keys:
        cells = [[name, *(_cell(row.get(key)) for key in keys)] for name, row in rows.items()]
        yield Table(title, [label, *map(COLUMNS.__getitem__, keys)], cells)


def _at_zero_lag(result: Result) -> Result:
    rows = {model: dict(row) for model, row in result.get("similarity", {}).items()}
    for model, value in result.get("cka", {}).items():
        rows[model]["cka"] = value
    for model, each in result.get("tuned_ridge", {}).items():
        rows[model]["tuned_ridge"] = np.mean(list(map(_mean, each.values())))
    return rows | {
        model: rows[model] | {key: own[key] for key in rows[model].keys() & own.keys()}
        for model, own in result.get("untrained_spread", {}).items()
    }


def _by_part(breakdown: Result) -> Iterator[Table]:
    """The bases differ little, so they share the column of the best."""
    parts = {f"{area}, {k}": row for area, own in breakdown.items() for k, row in own.items()}
    for score, title in {"r2": "Held-out R², pooled,", "similarity": "Similarity"}.items():
        has_ceiling = score == "r2" and any(
            row.get("ceiling") is not None for row in parts.values()
        )
        headers = ["Area, epoch", "Controller", "Untrained", "Kinematics", "Basis"]
        rows = []
        for name, row in parts.items():
            own = row[score]
            basis = max((x for model, x in own.items() if model.endswith("basis")), key=_mean)
            values = [own["controller"], own["untrained"], own["lagged_kinematics"], basis]
            rows.append([name, *map(_cell, values + [row.get("ceiling")] * has_ceiling)])
        if rows:
            yield Table(f"{title} by area and epoch", headers + ["Ceiling"] * has_ceiling, rows)


def _of_receptors(found: Result) -> Iterator[Table]:
    rows = []
    for model, own in found.get("r2", {}).items():
        lead, interval = found["leads"]["spindles"].get(model), ""
        if lead:
            interval = "{} ({} to {})".format(*(signed(_mean(lead[k])) for k in _ESTIMATE))
        rows.append([model, f"{_mean(own['features']):.0f}", _cell(own["value"]), interval])
    if rows:
        headers = ["Model", "Features", "R²", "Spindles' lead (95%)"]
        yield Table("Spindles against kinematics, held out", headers, rows)


def _own_tables(result: Result) -> Iterator[Table]:
    yield from _table("Against the neurons, at zero lag", "Model", _at_zero_lag(result))
    yield from _table("At each model's own lag", "Model", result.get("lagged", {}))
    yield from _by_part(result.get("breakdown", {}))
    yield from _of_receptors(result.get("receptors", {}))
    yield from _table("The shape of each population", "Population", result.get("geometry", {}))
    pairs = {
        f"{channel}{_muscles(row)}: {model}": row[model]
        for channel, row in result.get("emg_pairs", {}).items()
        for model in ("controller", "least_effort")
    }
    yield from _table("Against the EMG, channel by channel", "Channel", pairs)


def _muscles(pair: Result) -> str:
    return f" ({', '.join(pair['muscles'])})" if "muscles" in pair else ""


def score_tables(result: Result) -> Iterator[Table]:
    """± is the deviation over a null's seeds or, in a sweep, over the runs'."""
    yield from _own_tables(result)
    for setting in result.get("settings", ()):
        for table in _own_tables(setting):
            yield table._replace(title=f"{table.title}: {setting['setting']}".removesuffix(": "))


def narrow_tables(result: Result) -> Iterator[Table]:
    """The same, with few enough columns for a terminal."""
    for title, headers, rows in score_tables(result | {"untrained_spread": {}}):
        left_out = [COLUMNS[key] for key in (OF_SHAPE if COLUMNS["lag"] in headers else ["common"])]
        kept = [index for index, header in enumerate(headers) if header not in left_out]
        yield Table(title, [headers[i] for i in kept], [[row[i] for i in kept] for row in rows])


def lead_tables(result: Result) -> Iterator[Table]:
    for lag, scores in result.get("leads", {}).items():
        rows = [
            [
                f"{SCORES[score]}: {null}",
                *(signed(lead[key]) for key in ("value", "low", "high")),
                "yes" if lead["beaten"] else "no",
            ]
            for score, own in scores.items()
            for null, lead in own["over"].items()
        ]
        title = f"The controller's lead, at {'zero' if lag == 'zero' else 'its own'} lag"
        yield Table(title, ["Score and null", "Lead", "95% from", "to", "Beaten"], rows)
