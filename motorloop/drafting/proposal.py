"""Decides what a folder holds, and drafts the config for it."""

import os
from collections.abc import Sequence
from pathlib import Path

from mjx_envs.core.errors import MotorloopError, some
from motorloop.config.presets import PHYSIOLOGICAL, PRESET
from motorloop.drafting import musim
from motorloop.drafting.draft import Draft
from motorloop.drafting.listing import list_files, names_of
from motorloop.drafting.models import Documents, candidates, draft_model, read_documents
from motorloop.drafting.movements import best_movement, draft_movement, draft_weights
from motorloop.drafting.recordings import Series, read_series
from motorloop.drafting.sessions import best_session, draft_session
from motorloop.drafting.signals import draft_loads, draft_signals

MOST_FAULTS = 5
OF_MARKERS = (".trc", ".c3d")


def _static_trials(files: Sequence[Path], documents: Documents) -> list[Path]:
    named = set().union(*(scaling.static_trials for scaling in documents.scalings))
    return [
        path
        for path in files
        if path.name in named
        or ("static" in path.stem.lower() and path.suffix.lower() in OF_MARKERS)
    ]


def _recordings(
    files: Sequence[Path], static: Sequence[Path], documents: Documents, draft: Draft
) -> list[Path]:
    """Without static trials, or the forces that an ExternalLoads file names."""
    if static:
        draft.notes.append(f"These are taken for static trials, not movements: {names_of(static)}.")
    aside = {path.name for path in static}.union(*documents.loads.values())
    return [path for path in files if path.name not in aside]


def _note_unused(draft: Draft, unused: Sequence[Series]) -> None:
    faulty = [series for series in unused if series.sample is None and series.fault]
    draft.notes += [f"{series.name} {series.fault:.400}" for series in faulty[:MOST_FAULTS]]
    if others := [series.name for series in unused if series not in faulty[:MOST_FAULTS]]:
        draft.notes.append(f"These are not used: {some(others, 12)}.")


def _draft_files(draft: Draft, root: Path, files: Sequence[Path]) -> None:
    documents = read_documents(root, files, draft)
    models, static = candidates(documents), _static_trials(files, documents)
    found = read_series(root, _recordings(files, static, documents, draft), draft)
    movement = best_movement(found, models)
    session, used = best_session(found, has_movement=movement is not None), []
    is_empty = not (models or found or draft.notes)
    draft_model(draft, documents, static, may_be_built_in=is_empty or session is not None)
    if session:
        used = [session, *draft_session(draft, root, session, found, models)]
        used += draft_signals(draft, root, session, found, is_session=True)
    elif movement:
        draft_movement(draft, root, movement, models)
        used = [movement, *draft_signals(draft, root, movement, found)]
        draft_loads(draft, list(documents.loads), movement, models)
        if movement.has_markers:
            draft_weights(draft, root, documents)
    elif is_empty:
        draft.set(
            "data.source", "centre_out", "No recording was found, so these are synthetic reaches."
        )
        draft.set("task.loop", False, "Each is played once.")
    else:
        draft.set("data.source", "markers", "Or angles, or trials for a session.")
        draft.ask("data.files", "No markers, joint angles or session were found. Give their files.")
    _note_unused(draft, [series for series in found if series not in used])
    comment = (
        "This gives the controller an animal's receptors, delays, noise and dislike of effort."
    )
    draft.offer(PRESET, PHYSIOLOGICAL, comment)
    comment = "The fastest learner. If `check` says that it cannot take the model, use sac."
    draft.set("learner.name", "bptt", comment)


def propose(folder: Path, home: Path) -> Draft:
    """For a config that is to lie in the folder `home`."""
    draft, root = Draft(), folder
    files = list_files(folder, draft)
    for config in [path for path in files if path.name == musim.CONFIG_FILE][:1]:
        try:
            root = musim.draft_checkout(draft, folder / config)
        except MotorloopError as error:
            draft.notes.append(f"{config.as_posix()} could not be used as µSim's config: {error}")
    if not draft.entries:
        _draft_files(draft, folder, files)
    if (root := root.resolve()) != home.resolve():
        way = os.path.relpath(root, home.resolve()) if root.drive == home.resolve().drive else root
        draft.set("data.root", Path(way).as_posix(), "The paths here start from this folder.")
    return draft
