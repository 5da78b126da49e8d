"""The parts of a self-contained page. Whatever is not marked as Html is escaped."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from uw_perception.files import write_bytes
from uw_perception.media.images import Image, encode

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #16242c; max-width: 1180px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em; overflow-wrap: anywhere } h2 { margin-top: 1.7em; border-bottom: 2px solid #0b6e8a }
table { border-collapse: collapse; margin: .6em 0; font-variant-numeric: tabular-nums }
th, td { padding: .25em .9em; text-align: right; border-bottom: 1px solid #d5dfe3 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.row { display: flex; flex-wrap: wrap; gap: .8em 1.2em; align-items: flex-start }
figure { margin: 0 } figcaption { font-size: .8em; color: #4a5c66; width: 0; min-width: 100%; overflow-wrap: anywhere }
img, svg { max-width: 100%; height: auto; display: block }
.note { background: #fff4d6; border-left: 4px solid #e0a100; padding: .4em .8em }
"""


class Html(str):
    """Text that is markup already."""


def tag(name: str, *children: object, **attributes: object) -> Html:
    pairs = "".join(f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Html) else escape(str(child)) for child in children)
    return Html(f"<{name}{pairs}>" if name in ("img", "meta") else f"<{name}{pairs}>{inside}</{name}>")


def row(*children: object) -> Html:
    return tag("div", *children, class_="row")


def notes(lines: Iterable[str]) -> list[Html]:
    return [tag("p", line, class_="note") for line in lines]


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    body = (tag("tr", *(tag("td", f"{c:.3f}" if isinstance(c, float) else c) for c in cells)) for cells in rows)
    return tag("table", tag("tr", *(tag("th", name) for name in header)), *body)


def figure(image: Image, caption: str) -> Html:
    data = base64.b64encode(encode(image, quality=78)).decode()
    return tag("figure", tag("img", src=f"data:image/jpeg;base64,{data}", alt=caption), tag("figcaption", caption))


def write_page(path: Path, title: str, parts: Iterable[Html]) -> None:
    viewport = tag("meta", name_="viewport", content="width=device-width")
    head = tag("head", tag("meta", charset="utf-8"), viewport, tag("title", title), tag("style", Html(_STYLE)))
    page = "<!doctype html>" + tag("html", head, tag("body", tag("h1", title), *parts), lang="en")
    write_bytes(path, page.encode(errors="backslashreplace"))
