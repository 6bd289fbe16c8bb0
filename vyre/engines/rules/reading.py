"""Reads a TOML file of scan rules."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vyre.engines.regex.pattern_groups import Pattern
from vyre.engines.regex.syntax import MAX_LENGTH
from vyre.engines.regex.unicode import case_variants
from vyre.engines.rules.conditions import FUNCTIONS, Condition, translate
from vyre.errors import Rejected, VyreError
from vyre.resources import SPECS

if TYPE_CHECKING:
    from vyre.spec.documents.document import Document

SCHEMA = SPECS / "schema" / "scan-rules.schema.json"
MAX_BYTES = 8 << 20

_BACKSPACE = r"the pattern holds a backspace, which is what \b means in TOML's double quotes"
_BACKSPACE_FIX = r"write a regex in single quotes, with \b for a word's edge or \x08 for that byte"
_BACKSPACE_BESIDE_WORD = re.compile(r"\x08\w|\w\x08")
_HEX_TOKEN = re.compile(
    r"\s*(?:([0-9A-Fa-f?]{2})|\[\s*(?=[\d-])(\d{0,9})\s*(?:(-)\s*(\d{0,9})\s*)?]|([(|)]))"
)


@dataclass(frozen=True)
class Rule:
    """A parsed rule. Each named pattern has one encoding, or two if it is `wide`."""

    id: str
    patterns: dict[str, list[Pattern]] = field(repr=False)
    description: str = ""
    severity: str = "warning"
    allow: tuple[Pattern, ...] = field(default=(), repr=False)
    condition: Condition | None = field(default=None, repr=False)


def read_rules(path: Path, redact: bool = False) -> list[Rule]:
    """Returns the rules of a file, or raises Rejected with every fault and its line.

    With `redact`, no error quotes the file, whether it is raised now or when the rules compile.
    """
    try:
        return _read(path, redact)
    except Rejected as error:
        if not redact:
            raise
        problem, fix = "the rules have a fault here", "scan without --redact to see what it is"
        raise Rejected(replace(each, problem=problem, fix=fix) for each in error.faults) from None


def _read(path: Path, redact: bool) -> list[Rule]:
    # Importing jsonschema is slow, and a scan without a rule file does not need it.
    from vyre.spec.documents.document import Document

    document = Document(path, SCHEMA, MAX_BYTES)
    rules: dict[str, Rule] = {}
    for k, table in enumerate(document.data.get("rule", ())):
        if table["id"] in rules:
            document.fault(
                ("rule", k, "id"), "rule", f"two rules are called {table['id']!r}", "rename one"
            )
        rules[table["id"]] = _rule(document, k, table, redact)
    if document.faults:
        raise Rejected(document.faults)
    return [*rules.values()]


def _rule(document: "Document", k: int, table: dict[str, Any], redact: bool) -> Rule:
    id, patterns, condition = table["id"], dict[str, list[Pattern]](), None
    for name, given in table.get("patterns", {}).items():
        patterns[name] = []
        try:
            if name in (*FUNCTIONS, "filesize", "and", "or", "not"):
                raise VyreError(
                    f"{name!r} is a reserved word in conditions", "give the pattern another name"
                )
            patterns[name] = _forms(given, f"{document.path}: pattern {name} of rule {id}", redact)
        except VyreError as error:
            document.fault(("rule", k, "patterns", name), "rule", error.problem, error.fix)
    try:
        if "condition" in table:
            condition = translate(table["condition"], {name: j for j, name in enumerate(patterns)})
        elif not patterns:
            raise VyreError(f"the rule {id} has nothing to look for", "give it [rule.patterns]")
    except VyreError as error:
        document.fault(("rule", k, "condition"), "rule", error.problem, error.fix)
    name = f"{document.path}: an `allow` of rule {id}"
    allow = tuple(
        Pattern(text.encode(), True, False, name, redact, typed=True, multiline=False)
        for text in table.get("allow", ())
    )
    if any(b"\b" in each.text for each in allow):
        document.fault(("rule", k, "allow"), "rule", _BACKSPACE, _BACKSPACE_FIX)
    return Rule(
        id,
        patterns,
        table.get("description", ""),
        table.get("severity", "warning"),
        allow,
        condition,
    )


def _forms(given: dict[str, Any], name: str, redact: bool) -> list[Pattern]:
    kinds, nocase = given.keys() & {"text", "regex", "hex"}, given.get("nocase", False)
    if len(kinds) != 1:
        raise VyreError("a pattern is one of text, regex and hex", "give exactly one")
    if ("text" not in kinds and given.get("wide")) or ("hex" in kinds and nocase):
        raise VyreError("wide is for text, and nocase for text and regexes", "remove it")
    if "\b" in given.get("regex", "") or _BACKSPACE_BESIDE_WORD.search(given.get("text", "")):
        raise VyreError(_BACKSPACE, _BACKSPACE_FIX)
    if "text" in kinds:
        narrow = Pattern(given["text"].encode(), False, nocase, name, redact, typed=True)
        return [narrow, _wide(given["text"], nocase, name)] if given.get("wide") else [narrow]
    if "regex" in kinds:
        return [Pattern(given["regex"].encode(), True, nocase, name, redact, typed=True)]
    if re.fullmatch(r"(?:\s*[0-9A-Fa-f]{2})++\s*", given["hex"], re.ASCII):
        return [Pattern(bytes.fromhex(given["hex"]), False, False, name)]
    return [Pattern(_hex_regex(given["hex"].rstrip()), True, False, name, hidden=True)]


def _wide(text: str, nocase: bool, name: str) -> Pattern:
    if text.isascii() or not nocase:
        return Pattern(text.encode("utf-16-le"), False, nocase, name)
    # Half of another character may look like a letter, and must not be folded.
    units = (
        b"|".join(
            re.escape(each.encode("utf-16-le")) for each in case_variants().get(letter, letter)
        )
        for letter in text
    )
    return Pattern(b"".join(b"(?:%b)" % unit for unit in units), True, False, name, hidden=True)


def _hex_regex(text: str) -> bytes:
    """Converts a hex pattern to a regex.

    `?` matches any digit, `[2]`, `[2-4]` and `[2-]` are jumps, and `(00 | 01)` is a choice.
    """
    parts, at = ["(?s)"], 0
    if len(text) > MAX_LENGTH:
        raise VyreError(f"the hex is over {MAX_LENGTH:,} characters", "split it into several")
    while at < len(text):
        if not (token := _HEX_TOKEN.match(text, at)):
            fix = "write pairs of digits or ?, [2-4] for a jump and (00 | 01) for a choice"
            raise VyreError(f"the hex has {text[at:].strip()!r:.20}", fix)
        (pair, least, dash, most, sign), at = token.groups(""), token.end()
        jump = f".{{{least or 0}{',' * len(dash)}{most}}}?"
        parts.append(_byte_class(pair) if pair else sign or jump)
    return "".join(parts).encode()


@cache
def _byte_class(pair: str) -> str:
    if pair == "??":
        return "."
    digits = re.compile(pair.replace("?", "."), re.IGNORECASE)
    fitting = (f"\\x{byte:02x}" for byte in range(256) if digits.fullmatch(f"{byte:02x}"))
    return f"[{''.join(fitting)}]"
