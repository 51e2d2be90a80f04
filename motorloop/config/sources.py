"""The keys and defaults that follow from `data.source`."""

from mjx_envs.core.task import TaskPart
from motorloop.config.data import key_meant_by
from motorloop.config.keys import kinds_of
from motorloop.config.parsing import Flat

RECORDED_SOURCES = ("markers", "angles", "trials")
SIGNAL_KEYS = ("data.neurons", "data.stimulus", "data.emg", "data.loads")
SCALE_KEY = "model.scale"
DATA_PATH_KEYS = (
    *(f"{SCALE_KEY}.{file}" for file in ("setup", "static", "markers")),
    "data.root",
    "data.kinematics",
    "data.files",
    "data.table",
    *SIGNAL_KEYS,
    *(f"{key}.files" for key in SIGNAL_KEYS),
)
# An episode ends with its trial, so these only have to be long enough. In seconds.
BEFORE_THE_WINDOW, WHOLE_TRIAL = 3.0, 10.0


def layered(file: Flat, overrides: Flat) -> Flat:
    """`emg: PATTERN` stands for `emg.files`, so either layer may use either form."""
    given = file | overrides
    for key in (SCALE_KEY, *SIGNAL_KEYS * (given["data.source"] in RECORDED_SOURCES)):
        parts = [name for name in given if name.startswith(f"{key}.")]
        if key not in given or not parts:
            continue
        if overrides.get(key, "") is None:
            given = {name: value for name, value in given.items() if name not in parts}
        elif (pattern := given.pop(key)) is not None:
            part = key_meant_by(pattern) if given["data.source"] == "trials" else "files"
            part = "setup" if key == SCALE_KEY else part
            given[f"{key}.{part}"] = overrides.get(f"{key}.{part}", pattern)
    return given


def _task(given: Flat) -> type[TaskPart]:
    return kinds_of("task").get(str(given.get("task.name")), TaskPart)


def _events(given: Flat) -> list[str]:
    """Those that the config of a session names."""
    events = given.get("data.events") if given["data.source"] == "trials" else None
    return [str(name).lower() for name in events] if isinstance(events, dict) else []


def _has(given: Flat, section: str) -> bool:
    return any(key.startswith(section) and value for key, value in given.items())


def target_senses(given: Flat) -> list[str]:
    """Only the coming target tells one-off movements apart. A trial's are told by its goal."""
    if own := _task(given).target_senses:
        return list(own)
    if "go" in _events(given):
        return ["position", "goal", "go"]
    if given["data.source"] not in RECORDED_SOURCES and given.get("task.wait") is not None:
        return ["position", "goal", "go", "condition"]
    error = "angle_error" if given["data.source"] == "angles" else "difference"
    measured = ["stimulus"] * _has(given, "data.stimulus") + ["load"] * _has(given, "data.loads")
    return [error, "preview", *measured, *["goal"] * ("cue" in _events(given))]


def source_defaults(given: Flat) -> Flat:
    if not _task(given).takes_source_defaults:
        return {}
    # A driven body cannot stand still while a recording that begins in motion waits.
    defaults: Flat = {}
    if _has(given, "model.prescribe") or _has(given, "data.loads"):
        defaults["task.hold"] = 0
    if given["data.source"] not in RECORDED_SOURCES:
        return defaults | ({"task.loop": False} if given["data.source"] == "hatsopoulos" else {})
    senses = ["muscle_length", "muscle_velocity", *target_senses(given)]
    defaults |= {"task.loop": False, "task.senses": senses}
    if {"cue", "go"} & {*_events(given)}:
        # A controller that times itself from cues must have seen them.
        defaults |= {"task.random_start": 0, "task.episode_seconds": _trial_seconds(given)}
    return defaults


def _trial_seconds(given: Flat) -> float:
    try:
        start, end = given.get("data.window") or (0, WHOLE_TRIAL)
        seconds = (end - start + BEFORE_THE_WINDOW) / given.get("task.playback", 1)
    except (TypeError, ValueError, ZeroDivisionError):  # which validation will name
        return WHOLE_TRIAL
    return round(min(max(seconds, BEFORE_THE_WINDOW), 3600), 3)
