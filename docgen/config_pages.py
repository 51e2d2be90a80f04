"""The pages of config keys, a section to a page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from docgen.defaults import built_in
from docgen.descriptions import of_class, of_field
from docgen.keys import ACCELERATOR_MEANS, CHOOSES, PRESET_MEANS, Key, inside, keys_of
from docgen.markdown import Page, quoted, table
from mjx_envs.senses.sense import Sense
from motorloop.config.keys import ACCELERATOR, KINDS
from motorloop.config.presets import PRESET, PRESETS
from motorloop.config.schema import Config
from motorloop.evaluation.experiments.schema import KINDS as INTERVENTIONS
from motorloop.evaluation.experiments.schema import Intervention

Row = tuple[str, str, str, str]
HEADERS = ("Key", "Meaning", "Default", "Takes")
LEAST_SHARED = 5  # keys, for a kind to point to another's table in place of repeating it
PAGES = {
    "model": "model.md", "physics": "model.md", "data": "data.md", "task": "task.md",
    "paradigm": "paradigm.md", "controller": "controller.md", "penalties": "controller.md",
    "learner": "learner.md", "train": "train.md",
}  # fmt: skip
# The first key of each topic of the longest table.
TOPICS = {
    "task.action_repeat": "Episodes",
    "task.senses": "Senses",
    "task.command_delay": "From command to muscle",
    "task.follow": "Reward and loss",
    "task.wait": "Trials with a go cue",
    "task.push_at": "Forces",
}


def _row(key: Key) -> Row:
    return f"`{key.name}`", key.meaning, key.default, key.shape.one


def rows_of(kind: Any, prefix: str, owner: Any = None, seen: Any = None) -> Iterator[Row]:
    """With the keys inside each key, unless the same table has given those already."""
    seen = {} if seen is None else seen
    for key in keys_of(kind, prefix, owner):
        name, meaning, default, takes = _row(key)
        if earlier := [seen[own] for _, own in inside(key) if own in seen]:
            yield name, meaning, default, f"{takes}, as for `{earlier[0]}`"
            continue
        yield name, meaning, default, takes
        for inner_prefix, inner in inside(key):
            seen[inner] = key.name
            yield from rows_of(inner, inner_prefix, owner or kind, seen)


def _with_topics(rows: Sequence[Row]) -> Iterator[Row]:
    has_topics = {f"`{key}`" for key in TOPICS} <= {row[0] for row in rows}
    for row in rows:
        if has_topics and (topic := TOPICS.get(row[0].strip("`"))):
            yield f"**{topic}**", "", "", ""
        yield row


def _apart_from(like: str, known: list[Row], rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The keys that are the same all the way down, and the rows of the others."""
    same, own = [], list[Row]()
    for name, (first, *inner) in groupby(rows, lambda row: re.split(r"[.\[`]", row[0])[2]):
        if any(row not in known for row in inner):
            own += [first, *inner]
        elif first in known:
            same.append(name)
        else:
            own.append((*first[:3], first[3] + f", as for [`{like}`](#{like})" * bool(inner)))
    return same, own


def _kinds(kinds: Mapping[str, Any], prefix: str, label: str, level: str) -> Iterator[str]:
    yield table([label, "What it is"], ([f"[`{n}`](#{n})", of_class(k)] for n, k in kinds.items()))
    earlier: dict[str, list[Row]] = {}
    for name, kind in kinds.items():
        rows = own = list(rows_of(kind, prefix))
        yield from (f"{level} `{name}`", of_class(kind))
        # The first that comes close, so that a reader is seldom sent on twice.
        shares = {other: [row for row in rows if row in known] for other, known in earlier.items()}
        most = max(map(len, shares.values()), default=0)
        if most >= LEAST_SHARED:
            like = next(other for other in shares if len(shares[other]) >= 0.8 * most)
            same, own = _apart_from(like, earlier[like], rows)
            if same:
                yield f"These keys are as for [`{like}`](#{like}): {quoted(same)}."
        if own:
            yield table(HEADERS, _with_topics(own))
        earlier[name] = rows


def _section(section: str, level: str) -> Iterator[str]:
    chooser = next((key for key in KINDS if key.startswith(f"{section}.")), None)
    if chooser is None:
        kind = Config.model_fields[section].annotation
        yield from (of_class(kind), table(HEADERS, rows_of(kind, f"{section}.")))
        return
    kinds = built_in(section)
    own = " It may also name a part of your own, once `--plugin` has loaded it." * (
        section != "data"
    )
    yield f"`{chooser}` chooses one of these, and is `{KINDS[chooser]}` by default.{own}"
    kinds = {KINDS[chooser]: None} | kinds
    yield from _kinds(kinds, f"{section}.", f"`{chooser}`", level)


def _page(title: str, about: str, *sections: str) -> Page:
    parts = list(_section(sections[0], "##")) if len(sections) == 1 else []
    for section in sections if len(sections) > 1 else ():
        parts += [f"## `{section}`", *_section(section, "###")]
    return Page(PAGES[sections[0]], title, about, parts)


def _top_level() -> Page:
    rows = [
        (f"`{PRESET}`", PRESET_MEANS, "unset", f"[{quoted(PRESETS)}](defaults.md#by-preset)"),
        _row(next(keys_of(Config, ""))),
        *(
            (f"[`{name}`]({file})", of_field(Config, name), "", "keys")
            for name, file in PAGES.items()
        ),
        (f"`{ACCELERATOR}`", ACCELERATOR_MEANS, "", "keys"),
    ]
    about = "The sections of a config, and the keys that lie outside them."
    return Page(
        "config.md", "The top level of a config", about, [of_class(Config), table(HEADERS, rows)]
    )


def _senses() -> Page:
    senses, prefix = built_in("sense"), "task.senses[]."
    shared = list(rows_of(Sense, prefix))
    parts = [
        "An entry is a name, or a mapping such as `{name: position, of: [hand], delay: 0.05}`.",
        table(["Sense", "What it gives"], ([f"`{n}`", of_class(k)] for n, k in senses.items())),
        "## Keys of every sense",
        table(HEADERS, shared),
    ]
    for name, kind in senses.items():
        names = {row[0] for row in shared}
        if own := [row for row in rows_of(kind, prefix) if row[0] not in names]:
            parts += [f"## `{name}`", table(HEADERS, own)]
    return Page("senses.md", "Senses", "What `task.senses` can tell the controller.", parts)


def _experiments() -> Page:
    shared = list(rows_of(Intervention, ""))
    parts = [
        "The file gives each experiment a name, and under it one intervention or a list of them, "
        "as in `weak: {scale: strength, by: 0.5}`.",
        "## Keys of every intervention",
        table(HEADERS, shared),
    ]
    for name, kind in INTERVENTIONS.items():
        own = (row for row in rows_of(kind, "") if row not in shared)
        parts += [f"## `{name}`", of_class(kind), table(HEADERS, own)]
    about = "The interventions that `motorloop evaluate --experiment FILE` takes."
    return Page("experiments.md", "Experiment files", about, parts)


def pages() -> list[Page]:
    assert {*PAGES, "seed"} == set(Config.model_fields) and CHOOSES.keys() == KINDS.keys()
    return [
        _top_level(),
        _page("Model and physics", "The body, and how it is simulated.", "model", "physics"),
        _page("Data", "The movements to follow, and any neurons and EMG.", "data"),
        _page("Task", "Episodes, delays, noise, rewards, trials and forces.", "task"),
        _senses(),
        _page("Controller", "The network, and the penalties on it.", "controller", "penalties"),
        _page("Learner", "The methods of training, and their settings.", "learner"),
        _page("Training", "The budget, logging, checkpoints and devices.", "train"),
        _page(
            "Paradigm",
            "Perturbed trials and blocks of them, in a config or for `evaluate --paradigm FILE`.",
            "paradigm",
        ),
        _experiments(),
    ]


def index(of_keys: Sequence[Page]) -> Page:
    """By each key's last word, which is what a reader remembers."""
    places: dict[tuple[str, str], str] = {}
    for page in of_keys:
        anchor = ""
        for part in page.parts:
            if heading := re.fullmatch(r"#+ `?([^`]*)`?", part):
                anchor = f"#{heading[1].lower().replace(' ', '-')}"
            for key in re.findall(r"(?m)^\| `([^`]+)`", part) * part.startswith("| Key |"):
                places.setdefault((key.rpartition(".")[2], key), page.file + anchor)
    by_word: dict[str, list[str]] = {}
    for (word, key), place in sorted(places.items()):
        by_word.setdefault(word, []).append(f"[`{key}`]({place})")
    rows = ([f"`{word}`", ", ".join(links)] for word, links in by_word.items())
    about = "Every key from A to Z, by its last word."
    return Page("keys.md", "All keys", about, [table(["Word", "Keys"], rows)])
