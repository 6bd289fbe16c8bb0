"""Writes what has changed as Markdown, for the summary of a pull request.

All text from the files goes in code spans, where no markup, link or mention has any effect.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from vyre.spec.documents.text import escaped
from vyre_tools.changes.files import Change, Comparison, Kind, text_of

_HEADINGS: dict[Kind, str] = {
    "op": "Ops",
    "domain": "Domains",
    "helper": "Helpers",
    "reference": "References",
    "rule": "Rules",
}
_COUNTED = ("examples", "witnesses", "survivors")
"""The lists whose items are counted, and not shown."""
_MOST_CAUSES = 5
_MOST_CHARACTERS = 2000


def to_markdown(comparison: Comparison, concerned: Mapping[str, Sequence[Change]]) -> str:
    """Returns the summary. `concerned` is what `changed_ops` returns."""
    since = f"since {_code(comparison.commit[:12])}" if comparison.commit else "before any commit"
    changes = comparison.changes
    sections = {
        heading: [line for x in changes if x.kind == kind for line in _item(x, comparison)]
        for kind, heading in _HEADINGS.items()
    }
    sections["Goldens"] = [*_goldens(changes, comparison.library.goldens)]
    sections["Ops to check"] = [*_concerned(concerned)]
    body = ["\n".join([f"### {title}", "", *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([f"## Changes to ops {since}", *(body or ["Nothing changed."])]) + "\n"


def _code(text: str) -> str:
    text = escaped(" ".join(text.split()))
    text = text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "..."
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def _codes(texts: Iterable[str]) -> str:
    return ", ".join(map(_code, texts))


def _title(change: Change, comparison: Comparison) -> str:
    if change.kind in ("domain", "helper"):
        return change.path.stem
    if change.kind == "op":
        table = change.after or change.before
        return f"{table['id']}@{table.get('version', 1)}" if "id" in table else change.name
    library = comparison.library
    folder = library.rules if change.kind == "rule" else library.references
    return change.path.relative_to(folder).as_posix()


def _item(change: Change, comparison: Comparison) -> Iterator[str]:
    head = f"- {change.status.capitalize()} {_code(_title(change, comparison))}"
    if change.kind == "reference":
        yield head
        return
    if change.status == "changed":
        yield f"{head}, in {_codes(change.keys)}"
    else:
        summary = (change.after or change.before).get("summary")
        yield head + (f": {_code(str(summary))}" if summary else "")
    yield from (f"  - {line}" for line in _details(change))


def _details(change: Change) -> Iterator[str]:
    for key in (key for key in ("laws", "meaning", *_COUNTED) if key in change.keys):
        before, after = (_items(table.get(key)) for table in (change.before, change.after))
        for verb, items in (("added", after - before), ("removed", before - after)):
            if items:
                shown = items.total() if key in _COUNTED else _codes(items)
                yield f"{key.capitalize()} {verb}: {shown}"


def _items(value: object) -> Counter[str]:
    """Returns the items of a key as text. A domain has a list of laws for each operation."""
    if isinstance(value, dict):
        return Counter(f"{key}.{item}" for key, each in value.items() for item in _items(each))
    listed = value if isinstance(value, list) else [] if value is None else [value]
    return Counter(map(_as_toml, listed))


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {text_of(each)}" for key, each in value.items()) + " }"
    return value if isinstance(value, str) else text_of(value)


def _goldens(changes: Sequence[Change], root: Path) -> Iterator[str]:
    """Yields the files by folder. A golden should never change, so one that does stands out."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in (each for each in changes if each.kind == "golden"):
        groups[each.status, each.path.parent.relative_to(root).as_posix()].append(each.path.name)
    for (status, folder), names in groups.items():
        verb = "Added" if status == "added" else f"**{status.capitalize()}**"
        yield f"- {verb} in {_code(folder)}: {_codes(names)}"


def _concerned(concerned: Mapping[str, Sequence[Change]]) -> Iterator[str]:
    """Yields a line for each set of files, with the ops that exactly those files concern."""
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for label, changes in concerned.items():
        causes = (x.name.rpartition("/")[0] if x.kind == "golden" else x.name for x in changes)
        groups[tuple(dict.fromkeys(causes))].append(label)
    for names, labels in groups.items():
        more = f" and {len(names) - _MOST_CAUSES} more" * (len(names) > _MOST_CAUSES)
        yield f"- {_codes(labels)}, because of {_codes(names[:_MOST_CAUSES])}{more}"
