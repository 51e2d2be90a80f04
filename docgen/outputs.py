"""Every generated file, with the text that it should have."""

import json
from pathlib import Path
from typing import Any

from docgen import config_pages, defaults_page, interface_pages
from docgen.editor_schema import editor_schema
from docgen.markdown import Page, table
from motorloop.api.starting import SCHEMA_FILE

REPOSITORY = Path(__file__).resolve().parent.parent
REFERENCE = REPOSITORY / "docs" / "reference"
SCHEMA = REPOSITORY / "motorloop" / "config" / SCHEMA_FILE
NOTICE = "<!-- Generated from the code by `python -m docgen`. Edit the code, and not this page. -->"
ABOUT = """\
These pages are for looking things up. To find a config key, open the page of its section, or the
[list of all keys](keys.md).

A config is a YAML file that holds only what differs from the defaults. The key `task.vary.load` is
`load` under `vary` under `task`, or `task.vary.load=1` on the command line. In a key's name, `[]`
stands for each entry of a list, and `NAME` for a name that you choose. Units are metres, seconds,
radians and newtons, unless a key says otherwise. A key whose default is "unset" also takes
`null`."""


def _by_line(value: Any, depth: int) -> str:
    """JSON with a line for each definition, so that a changed key is one line of a diff."""
    if not depth or not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    lines = (f"{json.dumps(key)}: {_by_line(own, depth - 1)}" for key, own in value.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def generated() -> dict[Path, str]:
    of_keys = config_pages.pages()
    pages = [
        *of_keys,
        defaults_page.page(),
        config_pages.index(of_keys),
        *interface_pages.pages(),
    ]
    listing = table(["Page", "What it holds"], ([f"[{p.title}]({p.file})", p.about] for p in pages))
    pages.append(Page("index.md", "Reference", ABOUT, [listing]))
    files = {
        REFERENCE / page.file: "\n\n".join([f"# {page.title}", NOTICE, page.about, *page.parts])
        + "\n"
        for page in pages
    }
    return files | {SCHEMA: _by_line(editor_schema(), 2) + "\n"}
