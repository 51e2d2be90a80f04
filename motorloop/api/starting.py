"""Writes a user's first files: a config with its schema for editors, or the manual's examples."""

import shlex
from importlib.resources import files
from pathlib import Path

from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import shipped_folder
from motorloop.config.unfilled import UNFILLED
from motorloop.drafting.draft import printable
from motorloop.drafting.proposal import propose

SCHEMA_FILE = "motorloop.schema.json"


def _create(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)


def _holds(path: Path, content: bytes) -> bool:
    """Creates the file if there is none. Says whether it then has this content."""
    if not (path.exists() or path.is_symlink()):
        _create(path, content)
    return path.is_file() and path.read_bytes() == content


def examples(folder: Path) -> list[str]:
    """Gives what to tell the user."""
    folder, shipped = folder.expanduser(), shipped_folder("examples")
    if folder.exists() and not folder.is_dir():
        raise MotorloopError(f"{folder} is a file. Give a folder for the examples.")
    folder.mkdir(parents=True, exist_ok=True)
    sources = sorted([*shipped.glob("*.py"), *shipped.glob("*.yaml")])
    others = [x.name for x in sources if not _holds(folder / x.name, x.read_bytes())]
    lines = [f"The examples are in {folder}"]
    if others:
        lines.append(f"These differ, and are left as they are: {', '.join(others)}.")
    return list(map(printable, lines))


def new(folder: Path, out: Path | None = None) -> list[str]:
    """Gives what to tell the user."""
    folder = folder.expanduser()
    if not folder.is_dir():
        raise MotorloopError(f"{folder} is not a folder. Give the one with your model and data.")
    out = out.expanduser() if out else folder / f"{folder.resolve().name or 'config'}.yaml"
    if out.exists() or out.is_symlink():
        raise MotorloopError(f"{out} exists, and is left as it is. Choose another with --out.")
    if out.suffix.lower() not in (".yaml", ".yml") or not out.parent.is_dir():
        raise MotorloopError(f"--out takes a .yaml file in a folder that exists, not {out}")

    draft = propose(folder, out.parent)
    _create(out, draft.text(f"./{SCHEMA_FILE}").encode())
    lines = [f"Saved {out}", *draft.notes]
    schema, copy = (files("motorloop.config") / SCHEMA_FILE).read_bytes(), out.parent / SCHEMA_FILE
    if not _holds(copy, schema):
        lines.append(f"{copy} is not this version's, so an editor may show other keys.")
    if draft.questions:
        lines += ["", f"It could not tell these. Give a value in place of each {UNFILLED}."]
        lines += [f"  {entry.key}: {entry.comment}" for entry in draft.questions]
    lines += ["", f"Read the config, and then run: motorloop check {shlex.quote(str(out))}"]
    return list(map(printable, lines))
