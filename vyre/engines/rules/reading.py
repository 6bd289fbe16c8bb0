"""Reads a TOML file of scan rules."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from vyre.engines.regex.pattern_groups import Pattern
from vyre.engines.regex.syntax import MAX_LENGTH
from vyre.engines.regex.unicode import case_variants
from vyre.engines.rules.conditions import FUNCTIONS, translate
from vyre.engines.rules.edges import Edge
from vyre.engines.rules.gitleaks import PUBLIC_PROBLEMS, gitleaks_rules
from vyre.engines.rules.rule import Form, Rule
from vyre.engines.rules.rule_files import RuleFile
from vyre.errors import Rejected, VyreError

_BACKSPACE = r"the pattern holds a backspace, which is what \b means in TOML's double quotes"
_BACKSPACE_FIX = r"write a regex in single quotes, with \b for a word's edge or \x08 for that byte"
_BACKSPACE_BESIDE_WORD = re.compile(r"\x08\w|\w\x08")
_HEX_TOKEN = re.compile(
    r"\s*(?:([0-9A-Fa-f?]{2})|\[\s*(?=[\d-])(\d{0,9})\s*(?:(-)\s*(\d{0,9})\s*)?]|([(|)]))"
)


def read_rules(path: Path, redact: bool = False, *, cached: bool = False) -> list[Rule]:
    """Returns the rules of a file in either format, or raises Rejected with each fault's line.

    With `redact`, no error quotes the file, whether it is raised now or when the rules compile.
    With `cached`, the checked contents of the file are kept on disk.
    """
    try:
        file = RuleFile(path, cached=cached)
        if file.is_gitleaks:
            return gitleaks_rules(file, redact=redact, cached=cached)
        return _own_rules(file, redact)
    except Rejected as error:
        if not redact:
            raise
        problem, fix = "the rules have a fault here", "scan without --redact to see what it is"
        raise Rejected(
            each if each.problem in PUBLIC_PROBLEMS else replace(each, problem=problem, fix=fix)
            for each in error.faults
        ) from None


def _own_rules(file: RuleFile, redact: bool) -> list[Rule]:
    rules: dict[str, Rule] = {}
    for k, table in enumerate(file.data.get("rule", ())):
        if table["id"] in rules:
            file.fault(("rule", k, "id"), f"two rules are called {table['id']!r}", "rename one")
        rules[table["id"]] = _rule(file, k, table, redact)
    file.finish()
    return [*rules.values()]


def _rule(file: RuleFile, k: int, table: dict[str, Any], redact: bool) -> Rule:
    id, patterns, condition = table["id"], dict[str, list[Form]](), None
    for name, given in table.get("patterns", {}).items():
        patterns[name] = []
        try:
            if name in (*FUNCTIONS, "filesize", "and", "or", "not"):
                raise VyreError(
                    f"{name!r} is a reserved word in conditions", "give the pattern another name"
                )
            patterns[name] = _forms(given, f"{file.path}: pattern {name} of rule {id}", redact)
        except VyreError as error:
            file.fault(("rule", k, "patterns", name), error.problem, error.fix)
    try:
        if "condition" in table:
            condition = translate(table["condition"], {name: j for j, name in enumerate(patterns)})
        elif not patterns:
            raise VyreError(f"the rule {id} has nothing to look for", "give it [rule.patterns]")
    except VyreError as error:
        file.fault(("rule", k, "condition"), error.problem, error.fix)
    name = f"{file.path}: an `allow` of rule {id}"
    allow = tuple(
        Pattern(text.encode(), True, False, name, redact, typed=True, multiline=False)
        for text in table.get("allow", ())
    )
    if any(b"\b" in each.text for each in allow):
        file.fault(("rule", k, "allow"), _BACKSPACE, _BACKSPACE_FIX)
    return Rule(
        id,
        patterns,
        table.get("description", ""),
        table.get("severity", "warning"),
        allow,
        condition,
        table.get("base64", False),
    )


def _forms(given: dict[str, Any], name: str, redact: bool) -> list[Form]:
    nocase, wide, fullword, token = (
        given.get(key, False) for key in ("nocase", "wide", "fullword", "token")
    )
    if len(given.keys() & {"text", "regex", "hex"}) != 1:
        raise VyreError("a pattern is one of text, regex and hex", "give exactly one")
    if ("text" not in given and wide) or ("hex" in given and (nocase or fullword or token)):
        problem = "wide is for text, and nocase, fullword and token are for text and regexes"
        raise VyreError(problem, "remove it")
    if token and (fullword or wide):
        raise VyreError("token does not go with fullword or wide", "keep one")
    if not (given.get("ascii", True) or wide):
        raise VyreError("ascii = false leaves nothing to look for", "add wide = true, or remove it")
    edge = Edge.TOKEN if token else Edge.FULLWORD if fullword else Edge.ANY
    forms = [Form(_pattern(given, nocase, name, redact), edge)] * given.get("ascii", True)
    if wide:
        edge = Edge.WIDE_FULLWORD if fullword else Edge.ANY
        forms.append(Form(_wide(given["text"], nocase, name), edge))
    return forms


def _pattern(given: dict[str, Any], nocase: bool, name: str, redact: bool) -> Pattern:
    if "\b" in given.get("regex", "") or _BACKSPACE_BESIDE_WORD.search(given.get("text", "")):
        raise VyreError(_BACKSPACE, _BACKSPACE_FIX)
    if "hex" not in given:
        text = given["regex" if "regex" in given else "text"].encode()
        return Pattern(text, "regex" in given, nocase, name, redact, typed=True)
    if re.fullmatch(r"(?:\s*[0-9A-Fa-f]{2})++\s*", given["hex"], re.ASCII):
        return Pattern(bytes.fromhex(given["hex"]), False, False, name)
    return Pattern(_hex_regex(given["hex"].rstrip()), True, False, name, hidden=True)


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
