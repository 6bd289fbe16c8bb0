"""Translates a regex in the dialect of RE2 and Go into one for Python's `re` with the same meaning.

The translation needs no flags. Each class, literal and anchor is written out as the flags at its
place make it, because RE2 may change them in the middle of a group and Python may not.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from vyre.engines.regex import unicode
from vyre.engines.regex.dialect import CATEGORIES, POSIX_CLASSES
from vyre.engines.regex.syntax import BadPattern

MAX_COUNT = 1000
_Ranges = list[tuple[int, int]]
"""A set of code points, as the start and the exclusive stop of each range."""

_PERL_CLASSES = {"d": "[0-9]", "s": r"[\t\n\f\r ]", "w": POSIX_CLASSES["word"]}
_CONTROLS = dict(zip("aftnrv", b"\a\f\t\n\r\v", strict=True))
_ASSERTIONS = {r"\A": r"\A", r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)"}
_NAMED = r"\[: \^? [a-z]* :] | \\[dswDSW] | \\[pP] (?: {[^}]*} | . )"
_SINGLE = r"\\x{[0-9A-Fa-f]+} | \\x[0-9A-Fa-f]{2} | \\0[0-7]{,2} | \\[1-7][0-7]{1,2} | \\?."
_NUMBER = r"(?: 0 | [1-9][0-9]* )"
_SYNTAX = re.ASCII | re.DOTALL | re.VERBOSE
_MEMBER = re.compile(
    rf"(?P<named> {_NAMED} ) | (?P<first> {_SINGLE} ) (?: - (?P<last> {_SINGLE} ) )?", _SYNTAX
)
_TOKEN = re.compile(
    rf"""\[ (?P<negated> \^?+ ) (?P<members> ]?+ (?: {_NAMED} | \\. | [^]\\] )*+ ) ]
    | (?P<repeat> [*+?] | {{ {_NUMBER} (?: , {_NUMBER}? )? }} ) (?P<lazy> \?? )
    | \(\? (?P<on> [imsU]* ) (?: - (?P<off> [imsU]+ ) )? [:)]
    | \(\? P? < (?P<name> \w+ ) > | \(\??
    | \\Q (?P<quoted> .*? ) (?: \\E | \Z )
    | {_NAMED} | {_SINGLE}""",
    _SYNTAX,
)


def translated(regex: str) -> str:
    """Returns the source of a Python regex on str that has the same matches and groups.

    Decode data for it with `surrogateescape`. Raises BadPattern for what RE2 does not accept.
    """
    parts, flags, repeatable = list[str](), [set[str]()], False
    for token in _TOKEN.finditer(regex):
        spelt = token[0]
        if token["repeat"]:
            parts.append(_repeat(token, repeatable, "U" in flags[-1]))
        elif token["on"] is not None:
            changed = (flags[-1] | {*token["on"]}) - set(token["off"] or "")
            if spelt.endswith(":"):
                parts.append("(?:")
                flags.append(changed)
            flags[-1] = changed
        elif spelt == "(" or token["name"]:
            name = token["name"] or ""
            parts.append(f"(?P<{name}>" if name.isidentifier() else "(")
            flags.append(flags[-1])
        elif spelt in (")", "|"):
            parts.append(spelt)
            flags = flags[:-1] or flags if spelt == ")" else flags
        else:
            parts.append(_atom(token, flags[-1]))
        repeatable = not token["repeat"]
    return "".join(parts)


def _invalid(detail: str) -> BadPattern:
    return BadPattern("is not a valid regex of RE2", "correct it", detail=detail)


def _repeat(token: re.Match[str], repeatable: bool, ungreedy: bool) -> str:
    if not repeatable:
        raise _invalid(f"{token[0]} follows nothing that can be repeated")
    if any(len(n) > 4 or int(n) > MAX_COUNT for n in re.findall(r"\d+", token["repeat"])):
        raise _invalid(f"{token[0]} counts past {MAX_COUNT}")
    return token["repeat"] + "?" * (bool(token["lazy"]) != ungreedy)


def _atom(token: re.Match[str], flags: set[str]) -> str:
    spelt, fold = token[0], "i" in flags
    if spelt in ("[", "(?"):
        raise _invalid("a class is not closed" if spelt == "[" else "(? starts no group or flags")
    if spelt in _ASSERTIONS:
        return f"(?:{_ASSERTIONS[spelt]})"
    if spelt in ("^", "$"):
        return f"(?m:{spelt})" if "m" in flags else r"(?:\A)" if spelt == "^" else r"(?:\Z)"
    if spelt == ".":
        return "(?s:.)" if "s" in flags else "."
    if token["quoted"] is not None:
        return "".join(_class(rf"\x{{{ord(each):x}}}", False, fold) for each in token["quoted"])
    if token["members"] is not None:
        return _class(token["members"], bool(token["negated"]), fold)
    return _class(spelt, False, fold)


@lru_cache(1024)
def _class(members: str, negated: bool, fold: bool) -> str:
    ranges = _Ranges()
    for member in _MEMBER.finditer(members):
        if member["named"]:
            ranges += _named(member["named"], fold)
            continue
        first, last = _point(member["first"]), _point(member["last"] or member["first"])
        if first > last:
            raise _invalid(f"the range {member[0]} falls")
        ranges += _folded([(first, last + 1)], fold)
    ranges = _complement(ranges) if negated else _complement(_complement(ranges))
    spans = (
        _escaped(start) + f"-{_escaped(stop - 1)}" * (stop > start + 1) for start, stop in ranges
    )
    return f"[{''.join(spans)}]" if ranges else r"[^\s\S]"


def _escaped(point: int) -> str:
    return re.escape(chr(point)) if 0x20 <= point < 0x7F else rf"\U{point:08x}"


def _point(spelt: str) -> int:
    if spelt[0] != "\\":
        return ord(spelt)
    rest = spelt[1:]
    if rest in _CONTROLS:
        return _CONTROLS[rest]
    if len(rest) > 1 or rest == "0":
        hexadecimal = re.fullmatch(r"x{?([0-9A-Fa-f]+)}?|([0-7]+)", rest)
        point = hexadecimal and int(hexadecimal[1] or rest, 16 if hexadecimal[1] else 8)
        if point is not None and point < unicode.STOP:
            return point
    elif rest and rest.isascii() and not rest.isalnum():
        return ord(rest)
    raise _invalid(f"{spelt} is not an escape that can stand here")


def _named(spelt: str, fold: bool) -> _Ranges:
    """Returns the members of a POSIX, Perl or Unicode class. Case is folded before negation."""
    name, negated = spelt[2:].strip("{^:]}"), ("^" in spelt) != spelt[1].isupper()
    if spelt[0] == "[" and name in POSIX_CLASSES:
        ranges = _ascii_ranges(POSIX_CLASSES[name])
    elif spelt[1].lower() in _PERL_CLASSES:
        ranges = _ascii_ranges(_PERL_CLASSES[spelt[1].lower()])
    elif spelt[0] != "[" and name in CATEGORIES:
        below = (k for k in range(unicode.FIRST) if unicodedata.category(chr(k)).startswith(name))
        ranges = [*_singles(below), *unicode.ranges_of(unicode.category(name))]
    else:
        raise BadPattern("has an unsupported named class", "write its ranges out", detail=spelt)
    ranges = _folded(ranges, fold)
    return _complement(ranges) if negated else ranges


@cache
def _ascii_ranges(regex: str) -> _Ranges:
    return [run.span() for run in re.finditer(f"{regex}+".encode(), bytes(range(unicode.FIRST)))]


def _singles(points: Iterable[int]) -> _Ranges:
    return [(point, point + 1) for point in points]


def _folded(ranges: _Ranges, fold: bool) -> _Ranges:
    if not fold:
        return ranges
    if all(stop <= unicode.FIRST for _, stop in ranges):
        # This spares ASCII the table of all cases, which is slow to build.
        letters = {chr(k).lower() for start, stop in ranges for k in range(start, stop)}
        others = (
            "".join(letters).upper() + "\u212a" * ("k" in letters) + "\u017f" * ("s" in letters)
        )
        return [*ranges, *_singles(map(ord, [*letters, *others]))]
    bits = sum({1 << k for start, stop in ranges for k in range(start, min(stop, unicode.FIRST))})
    bits, points = unicode.with_case_variants(bits, unicode.from_ranges(ranges))
    return [*_singles(k for k in range(unicode.FIRST) if bits >> k & 1), *unicode.ranges_of(points)]


def _complement(ranges: _Ranges) -> _Ranges:
    gaps, at = [], 0
    for start, stop in [*sorted(ranges), (unicode.STOP, unicode.STOP)]:
        gaps += [(at, start)] * (at < start)
        at = max(at, stop)
    return gaps
