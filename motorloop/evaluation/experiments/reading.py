"""Reads an experiment file, and `--ablate`, into named lists of interventions."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.config.parsing import read_tree
from motorloop.evaluation.experiments.schema import (
    KINDS,
    Eliminate,
    Experiments,
    Intervention,
    Model,
    Perturb,
    Silence,
)
from motorloop.runs.folder import RunFolder

BASELINE = "baseline"
MAX_EXPERIMENTS, MAX_INTERVENTIONS = 200, 50
FOLDER_NAME = re.compile(r"\w[\w .+-]{0,79}")


def _intervention(entry: Any, folder: Path) -> Intervention:
    if not isinstance(entry, dict):
        raise MotorloopError(f"expected a line such as `eliminate: vision`, not {entry!r:.80}")
    kinds = [key for key in entry if key in KINDS]
    if len(kinds) > 1:
        raise MotorloopError(f"give {' and '.join(kinds)} an entry each, starting with `- `")
    if not kinds:
        first = next((key for key in entry if key not in Intervention.model_fields), "")
        raise MotorloopError(unknown_name("intervention", first, KINDS))
    kind = KINDS[kinds[0]]
    for key in entry:
        if key not in kind.model_fields:
            raise MotorloopError(unknown_name(f"key of {kinds[0]}", key, kind.model_fields))
    try:
        found = kind.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        key = problem["loc"][0]
        given = f"{key}={entry[key]!r:.80}" if key in entry else key
        is_vector = key in ("force", "curl")
        reason = "it should be 3 numbers, [x, y, z]" if is_vector else problem["msg"].lower()
        raise MotorloopError(f"{given}: {reason}") from error
    # Paths start from the experiment file.
    if isinstance(found, Model):
        return found.model_copy(update={"model": str(folder / Path(found.model).expanduser())})
    if isinstance(found, Perturb) and isinstance(found.add, str):
        return found.model_copy(update={"add": str(folder / Path(found.add).expanduser())})
    return found


def _experiment(name: str, entries: Any, folder: Path) -> list[Intervention]:
    if name == BASELINE or not FOLDER_NAME.fullmatch(name):
        raise MotorloopError(
            f"the name is used for a folder beside '{BASELINE}'; choose another, "
            "of up to 80 letters, digits, spaces and _ . + -"
        )
    listed = entries if isinstance(entries, list) else [entries] * (entries is not None)
    if len(listed) > MAX_INTERVENTIONS:
        raise MotorloopError(f"it has over {MAX_INTERVENTIONS} interventions")
    found = [_intervention(entry, folder) for entry in listed]
    if sum(isinstance(item, Silence) and item.is_sweep for item in found) > 1:
        raise MotorloopError("only one intervention can have `of: each`")
    return found


def _with_lower_case_keys(tree: Any, path: Path) -> Any:
    """Keys are our own words, or name folders on systems that may ignore letter case."""
    if isinstance(tree, list):
        return [_with_lower_case_keys(item, path) for item in tree]
    if not isinstance(tree, dict):
        return tree
    keys = [str(key).strip().lower() for key in tree]
    if len(set(keys)) < len(keys):
        raise MotorloopError(f"{path}: '{Counter(keys).most_common(1)[0][0]}' is set twice")
    return {key: _with_lower_case_keys(v, path) for key, v in zip(keys, tree.values(), strict=True)}


def _read_file(path: Path) -> Experiments:
    if not path.is_file():
        raise MotorloopError(f"there is no experiment file {path}")
    tree = _with_lower_case_keys(read_tree(path), path)
    # A file that holds a single experiment need not name it.
    if isinstance(tree, list) or (isinstance(tree, dict) and _is_intervention(tree)):
        tree = {path.stem.lower(): tree}
    if not isinstance(tree, dict) or not 0 < len(tree) <= MAX_EXPERIMENTS:
        raise MotorloopError(
            f"{path} must name 1 to {MAX_EXPERIMENTS} experiments, each with its interventions"
        )
    experiments = {}
    for name, entries in tree.items():
        try:
            experiments[name] = _experiment(name, entries, path.parent)
        except MotorloopError as error:
            raise MotorloopError(f"{path}, experiment '{name}': {error}") from error
    return experiments


def _is_intervention(tree: dict[str, Any]) -> bool:
    """And not an experiment that is merely called `push` or `delay`."""
    values = (tree[kind] for kind in KINDS if tree.get(kind) not in (None, []))
    return any(not isinstance(v[0] if isinstance(v, list) else v, dict) for v in values)


def read_experiments(path: str | Path | None, ablate: Sequence[str]) -> Experiments:
    """With both, the ablation joins each of the file's experiments."""
    names = [name.strip().lower() for words in ablate for name in words.split(",") if name.strip()]
    ablation: list[Intervention] = [Eliminate.model_validate({"eliminate": names})] if names else []
    if ablate and not names:
        raise MotorloopError("--ablate needs the name of a sense")
    label = f"no_{'+'.join(names)}"
    if path is None:
        return {label: ablation} if ablation else {}
    found = _read_file(Path(path).expanduser())
    return {f"{k}+{label}" if names else k: [*items, *ablation] for k, items in found.items()}


def destinations(
    run: RunFolder, out: str | Path | None, names: Sequence[str], lone_ablation: bool
) -> dict[str, Path]:
    root = run.experiments if out is None else Path(out)
    folders = {name: root / name for name in (BASELINE, *names)}
    if lone_ablation and out is not None:
        folders[names[0]] = root
    for path in (root, *(folders[name] for name in names)):
        place = path.resolve()
        owner = RunFolder(place.parent if place.name == "eval" else place.parent.parent)
        if owner.manifest.is_file() and place in (owner.evaluation, owner.experiments / BASELINE):
            raise MotorloopError(f"an experiment never goes into {path}; choose another --out")
    return folders
