"""Judges the card's numbers, and puts them into words. Imports no JAX."""

from collections.abc import Iterator, Mapping
from typing import Any

from motorloop.evaluation.card.measures import excess

Card = Mapping[str, Any]
Keys = Mapping[str, Any]  # a run's config, by dotted key

MOST_EXCESS = 3.0
SPARE_ACTIVATION = 0.01  # so much may always be wasted, however little the movement needs
MOST_CYCLE_RIPPLE = 0.01
MOST_OPEN_RIPPLE = 0.05  # a movement that starts and stops needs sharper commands
MOST_REST_SPEED = 0.02  # limb lengths a second
MOST_REST_ACTIVATION = 0.05
MOST_COMMAND_SATURATION = 0.05
MOST_UNIT_SATURATION = 0.2
MOST_TANGLING = 1.5  # times the recorded neurons'

# Each number's title, and how it is written.
SHOWN = {
    "excess_activation": ("excess activation", "{:.1f}×"),
    "ripple": ("ripple", "{:.2%}"),
    "rest_speed_mm_s": ("speed at rest", "{:.1f} mm/s"),
    "rest_activation": ("activation at rest", "{:.3f}"),
    "command_saturation": ("saturated commands", "{:.1%}"),
    "unit_saturation": ("saturated units", "{:.1%}"),
    "tangling": ("tangling", "{:,.0f}"),
    "neuron_tangling": ("the neurons' tangling", "{:,.0f}"),
    "emg_tangling": ("the EMG's tangling", "{:,.0f}"),
}


def written(key: str, value: float | None) -> str | None:
    return None if value is None else SHOWN[key][1].format(value)


def in_brief(card: Card) -> str:
    shown = (key for key in SHOWN if card.get(key) is not None)
    found = ", ".join(f"{SHOWN[key][0]} {written(key, card[key])}" for key in shown)
    return f"Report card: {found or 'nothing could be measured'}."


def limits_of(card: Card, limb_size: float, is_cyclic: bool) -> dict[str, float]:
    """Above which each number is warned about. `limb_size` is in metres."""
    limits = {
        "ripple": MOST_CYCLE_RIPPLE if is_cyclic else MOST_OPEN_RIPPLE,
        "rest_speed_mm_s": 1000 * MOST_REST_SPEED * limb_size,
        "command_saturation": MOST_COMMAND_SATURATION,
        "unit_saturation": MOST_UNIT_SATURATION,
    }
    if (least := card["least_activation"]) is not None:
        limits["excess_activation"] = max(MOST_EXCESS, excess(least + SPARE_ACTIVATION, least))
    if card["rest_least_activation"] is not None:
        holding = MOST_EXCESS * card["rest_least_activation"]
        limits["rest_activation"] = max(MOST_REST_ACTIVATION, holding)
    if card["neuron_tangling"] is not None:
        limits["tangling"] = MOST_TANGLING * card["neuron_tangling"]
    return {key: limits[key] for key in SHOWN if key in limits and card[key] is not None}


def _more(keys: Keys, key: str) -> str:
    return f"raise {key} (now {keys[key]:g})" if keys.get(key) else f"set {key} above 0"


def _spares_activation(keys: Keys) -> bool:
    return keys.get("task.effort_on") == "activation"


def _has_musims_reward(keys: Keys) -> bool:
    """That reward has no tolerance, and always counts the command."""
    return keys.get("task.reward") == "musim"


def _effort_is_settled(keys: Keys) -> bool:
    """Setting `task.effort_on=activation` would change nothing."""
    return _spares_activation(keys) or _has_musims_reward(keys)


def _less_effort(keys: Keys) -> Iterator[str]:
    if _effort_is_settled(keys):
        yield _more(keys, "task.effort_cost")
    else:
        yield "use preset=relaxed"
        yield f"set task.effort_on=activation and {_more(keys, 'task.effort_cost')}"
    if not (keys.get("task.tolerance") or _has_musims_reward(keys)):
        yield "set task.tolerance above 0, so that tiny errors are not worth stiffening for"


def _smoother(keys: Keys, penalty: str) -> Iterator[str]:
    # A run does not store its preset's name, so these keys stand for it.
    is_leaky = keys.get("controller.cell") == "leaky"
    if not (is_leaky and _spares_activation(keys)):
        is_smoothed = keys.get("penalties.command_change") and keys.get("penalties.unit_change")
        yield from () if is_smoothed else ["use preset=physiological"]
    yield _more(keys, penalty)
    if "controller.cell" in keys and not is_leaky:
        yield "set controller.cell=leaky"


def _steadier_commands(keys: Keys) -> Iterator[str]:
    yield from _smoother(keys, "penalties.command_change")
    # Muscles turn on faster than off, so brief pulses buy much activation for little command.
    if keys.get("task.effort_cost") and not _effort_is_settled(keys):
        yield "set task.effort_on=activation"


def _easier(keys: Keys) -> Iterator[str]:
    yield _more(keys, "model.strength")
    yield f"lower task.playback (now {keys['task.playback']:g})"


def _faults(card: Card, keys: Keys) -> Iterator[tuple[str, str, Iterator[str]]]:
    """For each number: what too much of it means, and the remedies."""
    yield (
        "excess_activation",
        "The muscles work against each other: their mean activation is {mean_activation:.2g}, "
        "which is {value} what the movement needs.",
        _less_effort(keys),
    )
    yield (
        "ripple",
        "The commands flicker: {value} of their variance is much faster than the movement "
        "(the limit is {limit}).",
        _steadier_commands(keys),
    )
    yield (
        "rest_speed_mm_s",
        "The limb shakes or drifts when it should be still, at {value} (the limit is {limit}).",
        _smoother(keys, "penalties.command_change"),
    )
    yield (
        "rest_activation",
        "The muscles do not relax: their mean activation at rest is {value}, where "
        "{rest_least_activation:.3f} would give the same torques.",
        _less_effort(keys),
    )
    # Muscles that are flat out against each other are not too weak.
    is_wasteful = _is_over(card, "excess_activation")
    yield (
        "command_saturation",
        "The body has little in reserve: {value} of the commands are at full effort.",
        _less_effort(keys) if is_wasteful else _easier(keys),
    )
    yield (
        "unit_saturation",
        "The units are pinned at their bounds for {value} of the time, as neurons seldom are.",
        iter([_more(keys, "penalties.rates")]),
    )
    yield (
        "tangling",
        "The units are more tangled than the recorded neurons, {value} against "
        "{neuron_tangling:,.0f}: like states move in unlike ways.",
        _smoother(keys, "penalties.unit_change"),
    )


def _is_over(card: Card, key: str) -> bool:
    return key in card["limits"] and card[key] > card["limits"][key]


def warnings_on(card: Card, keys: Keys) -> list[str]:
    """One for each number that is over its limit. None advises what the run has already."""
    found = []
    for key, fault, remedies in _faults(card, keys):
        if _is_over(card, key):
            value, limit = written(key, card[key]), written(key, card["limits"][key])
            remedy = "; or ".join(remedies)
            found.append(f"{fault.format(value=value, limit=limit, **card)} To mend it, {remedy}.")
    return found
