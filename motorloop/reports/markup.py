"""Pieces of HTML. Every plain string is escaped, so names from users' files stay text."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from matplotlib.figure import Figure

DPI = 90


class Html(str):
    """Text that is already markup."""


def tag(name: str, *children: object, **attributes: str) -> Html:
    inside = "".join(c if isinstance(c, Html) else escape(str(c)) for c in children)
    listed = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{listed}>{inside}</{name}>")


def _cell(value: object) -> object:
    return "n/a" if value is None else f"{value:.3f}" if isinstance(value, float) else value


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    body = (tag("tr", *(tag("td", _cell(value)) for value in row)) for row in rows)
    return tag("div", tag("table", tag("tr", *(tag("th", name) for name in headers)), *body))


def folded(summary: str, *parts: Html) -> list[Html]:
    """Hidden until its summary is clicked; nothing, if there are no parts."""
    return [tag("details", tag("summary", summary), *parts)] if parts else []


def image(picture: Figure | bytes, description: str) -> Html:
    if isinstance(picture, Figure):
        picture.savefig(buffer := io.BytesIO(), format="png", dpi=DPI)
        picture = buffer.getvalue()
    encoded = base64.b64encode(picture).decode()
    source = f"data:image/png;base64,{encoded}"
    return tag("div", Html(f'<img alt="{escape(description)}" src="{source}">'))


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def player(motion: dict[str, Any]) -> Html:
    # With no `<` left in it, no name can end the script element.
    data = Html(json.dumps(motion, separators=(",", ":")).replace("<", "\\u003c"))
    return tag(
        "div",
        tag("script", data, id="motion", type="application/json"),
        Html(_asset("player.html")),
    )


def document(title: str, sections: dict[str, list[Html]]) -> str:
    shown = {heading: parts for heading, parts in sections.items() if parts}
    links = (tag("a", heading, href=f"#s{index}") for index, heading in enumerate(shown))
    body = (
        tag("section", tag("h2", heading), *parts, id=f"s{index}")
        for index, (heading, parts) in enumerate(shown.items())
    )
    return Template(_asset("page.html")).substitute(
        title=escape(title), links=tag("nav", *links), body="\n".join(body)
    )
