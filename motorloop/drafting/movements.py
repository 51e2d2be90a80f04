"""The keys for files of markers or of joint angles."""

import re
from collections.abc import Sequence
from pathlib import Path

from mjx_envs.core.errors import MotorloopError, some
from motorloop.config.unfilled import UNFILLED
from motorloop.data.formats.opensim_setup import read_tasks
from motorloop.data.preparation.attachment import namesake_among
from motorloop.data.preparation.joints import coordinate
from motorloop.data.reading import read_recording
from motorloop.data.recording import METRES, RADIANS, Recording
from motorloop.drafting.draft import Draft
from motorloop.drafting.listing import names_of, patterns_of
from motorloop.drafting.models import Documents, Model
from motorloop.drafting.recordings import Series

MOST_ASKED, MOST_LISTED = 12, 40  # markers or columns, each on a line; names in a comment
EXAMPLES = 2
_OF_ANGLES = re.compile(r"angle|kinematic|coordinate|(?<![a-z])ik(?![a-z])", re.IGNORECASE)


def _partners(series: Series, models: Sequence[Model]) -> dict[str, str | None]:
    """For each marker or column, the place or the joint of its name in any of the models."""
    names = series.sample.names if series.sample else ()
    if series.has_markers:
        places = {place.lower(): place for model in models for place in model.places}
        return {name: namesake_among(places, name) for name in names}
    joints = {joint.lower(): joint for model in models for joint in model.joints}
    return {name: joints.get(coordinate(name)) for name in names}


def best_movement(found: Sequence[Series], models: Sequence[Model]) -> Series | None:
    """One that suits the model by its names; then markers before angles; then the most files."""

    def merit(series: Series) -> tuple[bool, bool, bool, int]:
        is_named = bool(_OF_ANGLES.search(str(series.files[0])))
        suits = any(_partners(series, models).values()) and not series.signal
        return suits, series.has_markers, is_named, len(series.files)

    recorded = (series for series in found if isinstance(series.sample, Recording))
    return max((series for series in recorded if any(merit(series)[:3])), key=merit, default=None)


def draft_rate(draft: Draft, key: str, sample: Recording) -> None:
    if sample.time is None:
        draft.ask(key, f"{sample.path.name} states no rate. Give its samples a second.")


def draft_length(draft: Draft, sample: Recording) -> None:
    if sample.unit not in METRES:
        stated = f"is in {sample.unit}" if sample.unit else "states no unit"
        advice = "Give m, cm or mm, or the metres in one unit."
        draft.ask("data.unit", f"{sample.path.name} {stated}. {advice}")


def draft_axes(draft: Draft, sample: Recording, models: Sequence[Model]) -> None:
    is_opensim = bool(models) and all(model.is_opensim for model in models)
    asking = "Give the recording's axis along each of the model's x, y and z, which no file states."
    unsure = "If unsure, give [x, y, z], and `check` will suggest any that fit better."
    if sample.values.shape[-1] == 2:
        video = "[x, -y, none]" if is_opensim else "[x, none, -y]"
        table = "[x, none, -y]" if is_opensim else "[x, y, none]"
        examples = f"a table top may be {table}, and a video from the side {video}"
        draft.ask("data.axes", f"{asking} These are 2-D; {examples}.")
    elif is_opensim and sample.path.suffix.lower() == ".trc":
        comment = "An OpenSim model and a TRC file are taken to share their axes, with Y up."
        draft.offer("data.axes", ["x", "y", "z"], comment)
    elif is_opensim:
        draft.ask("data.axes", f"{asking} The model has Y up, so Z up is [x, z, -y]. {unsure}")
    else:
        draft.ask("data.axes", f"{asking} Y up, for a model with Z up, is [x, -z, y]. {unsure}")


def draft_movement(draft: Draft, root: Path, series: Series, models: Sequence[Model]) -> None:
    sample, count = series.sample, len(series.files)
    assert isinstance(sample, Recording)
    if not series.has_markers:
        sample = read_recording(sample.path, "angles")  # for which a file may state its unit
    stated = [f"{sample.rate:.6g} Hz"] if sample.rate else []
    stated += [sample.unit] if sample.unit in (*METRES, *RADIANS) else []
    about = f"{sample.path.name} has {len(sample.values):,} frames of {some(sample.names, 8)}"
    about += f", and states {' and '.join(map(str, stated))}." if stated else "."
    draft.set("data.source", "markers" if series.has_markers else "angles")
    each = f"Each of these {count:,} files is a condition. " * (count > 1)
    draft.set("data.files", patterns_of(root, series.files), each + about)
    if count > 2:
        comment = "Hold some conditions out of training, by name or trial number, to test on."
        draft.offer("data.test", [series.files[-1].stem], comment)
    draft_rate(draft, "data.rate", sample)
    if series.has_markers:
        draft_length(draft, sample)
        draft_axes(draft, sample, models)
        comment = "The recording's zero lies at this place in the model, in metres."
        draft.offer("data.origin", [0, 0, 0], f"{comment} If it is far off, `check` suggests one.")
        _markers(draft, _partners(series, models), models)
    else:
        if not {*sample.unit_by_name.values()} & {*RADIANS}:
            draft.ask("data.unit", f"{sample.path.name} states no unit of angle. Give deg or rad.")
        _joints(draft, _partners(series, models), models)
    if sample.confidence is not None:
        draft.offer("data.min_confidence", 0.9, "Points that the tracker doubts become gaps.")
    draft.offer("data.low_pass", 20, "Smooth a noisy recording with a filter at this many Hz.")


def draft_weights(draft: Draft, root: Path, documents: Documents) -> None:
    for_scaling = set().union(*(scaling.parts for scaling in documents.scalings))
    files = documents.ik_setups or [p for p in documents.ik_tasks if p.name not in for_scaling]
    if len(files) > 1:
        comment = f"To weigh the markers as OpenSim does, give one of: {names_of(files)}."
        draft.offer("data.weights", files[0].as_posix(), comment)
    elif files:
        try:
            held = read_tasks(root / files[0]).coordinates
        except MotorloopError as error:
            draft.notes.append(f"{files[0].as_posix()} could not be used: {error!s:.300}")
            return
        draft.set("data.weights", files[0].as_posix(), "The markers are weighed as this file says.")
        if held:
            comment = f"{files[0].name} has tasks for these coordinates, which stay put here."
            draft.set("model.lock", held, comment)


def _pairing(draft: Draft, key: str, entries: list[dict[str, str]], comment: str) -> None:
    if len(entries) <= MOST_ASKED:
        draft.set(key, entries, f"{comment} Delete the line of any that you do not want.")
    else:
        example = ", ".join(f"{name}: {name.upper()}" for name in entries[0])
        draft.ask(key, f"{comment} List those that you want, as in [{{{example}}}].")


def _markers(draft: Draft, places: dict[str, str | None], models: Sequence[Model]) -> None:
    if not models:
        comment = "By default, each marker follows the model's place of its name. Or pair them."
        draft.offer("data.markers", [{"marker": next(iter(places)), "at": "SITE"}], comment)
        return
    lone = [name for name, place in places.items() if not place]
    if len(lone) <= len(places) / 2:
        paired = [name for name in places if name not in lone]
        unused = f" These have none, and are not used: {some(lone, MOST_LISTED)}." * bool(lone)
        comment = f"By default, each marker follows the model's place of its name.{unused}"
        draft.offer("data.markers", paired[:EXAMPLES], f"{comment} To use only some, list them.")
        draft.offer("data.fit", ["origin"], "If the recording's zero is not the model's, find it.")
        return
    bodies = dict.fromkeys(body for model in models for body in model.bodies)
    comment = f"The model has no place named as {some(lone, MOST_LISTED)}. Give the site or body "
    comment += "that follows each." + f" Its bodies are {some(bodies, MOST_LISTED)}." * bool(bodies)
    entries = [{"marker": name, "at": place or UNFILLED} for name, place in places.items()]
    _pairing(draft, "data.markers", entries, comment)
    comment = "This finds where on its body each marker sits. Add origin if the zeros differ too."
    draft.set("data.fit", ["offsets"], comment)


def _joints(draft: Draft, partners: dict[str, str | None], models: Sequence[Model]) -> None:
    if not models:
        comment = "By default, every column that is named as a joint drives it. Or pair them."
        draft.offer("data.joints", [{"column": next(iter(partners)), "joint": "JOINT"}], comment)
        return
    if paired := [name for name, joint in partners.items() if joint]:
        comment = "By default, every column that is named as a joint drives it."
        draft.offer("data.joints", paired[:EXAMPLES], f"{comment} To use only some, list them.")
        return
    joints = dict.fromkeys(joint for model in models for joint in model.joints)
    comment = f"The model has no joint named as {some(partners, MOST_LISTED)}. Give the joint "
    comment += "that follows each." + f" It has {some(joints, MOST_LISTED)}." * bool(joints)
    _pairing(draft, "data.joints", [{"column": x, "joint": UNFILLED} for x in partners], comment)
