"""Handles the regex syntax of ripgrep that Python's parser lacks or would silently misread.

Each such construct is either rewritten for Python's parser or refused by name. What that parser has
no syntax for is encoded as surrogate code points: U+DC80 to U+DCFF stand for bytes, and others
stand for named classes.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from vyre.engines.regex.syntax import BadPattern

POSIX_CLASSES = {
    "alnum": "[0-9A-Za-z]",
    "alpha": "[A-Za-z]",
    "ascii": r"[\x00-\x7f]",
    "blank": r"[\t ]",
    "cntrl": r"[\x00-\x1f\x7f]",
    "digit": "[0-9]",
    "graph": "[!-~]",
    "lower": "[a-z]",
    "print": "[ -~]",
    "punct": r"[!-/:-@\[-`{-~]",
    "space": r"[\t-\r ]",
    "upper": "[A-Z]",
    "word": "[0-9A-Za-z_]",
    "xdigit": "[0-9A-Fa-f]",
}
CATEGORIES = (
    "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp Cc Cf"
).split()
_NAMES = [*POSIX_CLASSES, *CATEGORIES]
NAMED_CLASSES = {
    0xD800 + 2 * k + negated: (name, negated)
    for k, name in enumerate(_NAMES)
    for negated in (False, True)
}
"""The name of the class that each surrogate stands for, and whether it is negated."""
BYTE_BASE = 0xDC00
"""Added to a byte of 0x80 or more, as Python's `surrogateescape` does."""

_ESCAPE = r"""\\ (?: [xuUpPN] {[^{}]*+} | [pP]. | x[0-9A-Fa-f]{2} | u[0-9A-Fa-f]{4}
    | U[0-9A-Fa-f]{8} | [0-7]{3} | . )"""
_POSIX = r"\[: \^? [A-Za-z]++ :]"
_SYNTAX = re.ASCII | re.DOTALL | re.VERBOSE
_TOKEN = re.compile(
    rf"""(?P<set> (?P<opening> \[ \^? ) (?P<members> ]? (?: {_POSIX} | \\. | [^]\\] )*+ ) ]? )
    | (?P<repeat> [*+?] | {{\d+}} | {{\d*,\d*}} )
    | (?P<ascii> \(\?-u: \\[bBdsw] \) )
    | \(\? (?P<on> [a-zL]* ) (?: - (?P<off> [a-z]* ) )? [:)]
    | \(\? P? < (?P<name> [^=!<>()]++ ) >
    | {_ESCAPE} | .""",
    _SYNTAX,
)
_MEMBER = re.compile(rf"{_POSIX} | {_ESCAPE} | .", _SYNTAX)
_COMMENT = re.compile(r"\(\?#(?:\\.|[^)\\])*+\)?", re.DOTALL)
_VERBOSE_FILLER = re.compile(_COMMENT.pattern + r"|[ \t-\r]|#(?:\\.|[^\n\\])*+", re.DOTALL)
_BYTES_FLAG = re.compile(rb"((?:\(\?[a-z]+\))*+)\(\?([a-z]*)-u\)")
_HIGH_BYTE = re.compile(r"\\x([89A-Fa-f][0-9A-Fa-f])|\\([23][0-7]{2})")
_CODE_POINT = re.compile(r"\\(?:[xuU]{([0-9A-Fa-f]{1,8})}|u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8}))")
_SPACED_COUNT = re.compile(r"{\s*+\d++\s*+(?:,\s*+\d*+\s*+)?}", re.ASCII)
_NAMED_BOUNDARY = re.compile(r"\\b{(?:start|end)(?:-half)?}")


def without_bytes_flag(pattern: bytes) -> tuple[bytes, bool]:
    """Removes a leading `(?-u)`, and says whether there was one."""
    if not (flag := _BYTES_FLAG.match(pattern)):
        return pattern, False
    others = b"(?%b)" % flag[2] if flag[2] else b""
    return flag[1] + others + pattern[flag.end() :], True


def refuse_posix_classes(pattern: bytes) -> None:
    """Refuses a POSIX class in a regex that is given as bytes, whose syntax is Python's alone."""
    if re.search(rb"(?<!\\)\[:\^?(?:[a-z]{5,6}|word):]", pattern):
        fix = "write it out, as [a-z], or pass the regex as a str"
        raise BadPattern("has a POSIX class, which Python's syntax lacks", fix)


def refuse_split_characters(pattern: bytes) -> None:
    """Refuses a bytes regex in which a class or a repeat would split a multi-byte character."""
    try:
        text = pattern.decode()
    except UnicodeDecodeError:
        return
    tokens = [] if text.isascii() else [token for token, _ in _tokens(text)]
    repeated = [token[0] for token, following in pairwise(tokens) if following["repeat"]]
    if not all(map(str.isascii, repeated + [token[0] for token in tokens if token["set"]])):
        fix = r"write (?:é|è) for a choice, (?:é)+ for a repeat, and \xc3 for a byte"
        raise BadPattern("has a character of several bytes in a class or before a repeat", fix)


def rewritten(text: str) -> str:
    """Returns a regex that was given as text, rewritten for Python's parser."""
    parts, at, class_has_bracket = [], 0, False
    for token, verbose in _tokens(text):
        parts += [text[at : token.start()]]
        at = token.end()
        if token["set"]:
            members = _MEMBER.findall(token["members"])
            _check_class(token, members, verbose)
            class_has_bracket |= "[" in members
            parts += [token["opening"], *_class_members(members), text[token.end("members") : at]]
        elif token[0] == "]" and class_has_bracket:
            fix = r"join the two classes, or write \[ for the bracket itself"
            raise BadPattern("has a class inside a class", fix)
        else:
            _check_token(token, verbose)
            parts.append(_outside_class(token))
    return "".join(parts) + text[at:]


def _tokens(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Yields each token with whether its group is verbose, skipping comments and ignored spaces."""
    verbose, at = [False], 0
    while token := _TOKEN.match(text, at):
        if ignored := (_VERBOSE_FILLER if verbose[-1] else _COMMENT).match(text, at):
            at = ignored.end()
            continue
        yield token, verbose[-1]
        at, inner = token.end(), "x" in (token["on"] or "") or verbose[-1]
        if token[0] == ")" and len(verbose) > 1:
            verbose.pop()
        elif token[0][0] == "(" and token[0][-1] == ")":
            verbose[-1] = inner
        elif token[0][0] == "(":
            verbose.append(inner and "x" not in (token["off"] or ""))


def _check_token(token: re.Match[str], verbose: bool) -> None:
    spelt, text, at = token[0], token.string, token.start()
    if spelt in (r"\<", r"\>") or _NAMED_BOUNDARY.match(text, at):
        raise BadPattern(
            "has an assertion for only the start or only the end of a word",
            r"write \b for the edge of a word, and an angle bracket with no backslash",
            detail=spelt if spelt != r"\b" else text[at : text.index("}", at) + 1],
        )
    if spelt == "{" and _SPACED_COUNT.match(text, at):
        fix = r"remove the space, or write \{ for the brace itself"
        raise BadPattern("has a space in the count of a repeat", fix)
    if verbose and spelt.isspace():
        raise BadPattern("is verbose and has a non-ASCII space", "escape it, or remove it")
    if "u" in (token["off"] or ""):
        fix = "put (?-u) at its start, or write (?a:...) around a part that is ASCII"
        raise BadPattern("turns Unicode off for a part of itself", fix)


def _check_class(token: re.Match[str], members: list[str], verbose: bool) -> None:
    if re.fullmatch(r"\[:\^?([a-z]{5,6}|word):]", token[0]):
        fix = "put it in a second pair of brackets"
        raise BadPattern("has a POSIX class outside a class", fix, detail=token[0])
    for first, second in pairwise(members):
        if first == second and first in "&-~":
            fix = "write out the class that is meant, or escape the signs with backslashes"
            raise BadPattern("has a set operation in a class", fix, detail=first + second)
    if members[:2] == ["]", "-"] and len(members) > 2:
        fix = "escape the bracket for a range, or the hyphen for a hyphen"
        raise BadPattern("has a class that starts with a bracket and a hyphen", fix)
    if verbose and any(map(str.isspace, members)) and not token["members"].isspace():
        fix = r"remove the space, or write \x20 to match one"
        raise BadPattern("is verbose and has a space in a class", fix)


def _outside_class(token: re.Match[str]) -> str:
    if token["ascii"]:
        return token[0].replace("-u", "a")
    if token["name"]:
        return f"(?P<{token['name']}>"
    if token[0] == r"\z":
        return r"\Z"
    symbol = _symbol(token[0])
    # A group keeps the parser from merging the options of a choice into a class.
    return symbol if symbol.isascii() else f"({symbol})"


def _class_members(members: list[str]) -> Iterator[str]:
    at = 0
    while at < len(members):
        first, *rest = members[at : at + 3]
        if _is_named_class(first):
            # A hyphen after a named class does not start a range.
            hyphen = rest[:1] == ["-"]
            yield _symbol(first) + r"\-" * hyphen
            at += 1 + hyphen
        elif len(rest) == 2 and rest[0] == "-":
            yield _range(first, rest[1])
            at += 3
        else:
            yield _symbol(first)
            at += 1


def _range(first: str, last: str) -> str:
    """Rewrites a range. If either end is a non-ASCII character, both ends mean characters."""
    if _is_named_class(last):
        raise BadPattern("has a range that ends in a named class", "escape the hyphen")
    ends = [_symbol(first), _symbol(last)]
    if any(end.startswith(r"\N") or "\x80" <= end < "\ud800" or end > "\udfff" for end in ends):
        ends = [chr(ord(end) - BYTE_BASE) if "\udc80" <= end <= "\udcff" else end for end in ends]
    return "-".join(ends)


def _is_named_class(token: str) -> bool:
    return token.startswith((r"\p", r"\P", "[:"))


def _symbol(token: str) -> str:
    """Returns the byte, character or named class that a token stands for, or else the token."""
    if _is_named_class(token):
        return _named_class(token)
    if byte := _HIGH_BYTE.fullmatch(token):
        return chr(BYTE_BASE + (int(byte[1], 16) if byte[1] else int(byte[2], 8)))
    if digits := _CODE_POINT.fullmatch(token):
        point = int(digits[1] or digits[2] or digits[3], 16)
        if point > 0x10FFFF or 0xD800 <= point <= 0xDFFF:
            fix = "name a Unicode character that is not a surrogate"
            raise BadPattern("has an escape that is not a character", fix, detail=token)
        return chr(point) if point >= 0x80 else f"\\x{point:02x}"
    return token[1] if len(token) == 2 and token[0] == "\\" and not token.isascii() else token


def _named_class(token: str) -> str:
    if token[0] == "[":
        name, negated = token.strip("[:^]"), "^" in token
        if name not in POSIX_CLASSES:
            fix = "use one of " + ", ".join(POSIX_CLASSES)
            raise BadPattern("has an unknown POSIX class", fix, detail=token)
    else:
        name, negated = token[2:].removeprefix("{").removesuffix("}"), token[1] == "P"
        if name not in CATEGORIES:
            fix = "write its ranges in a class, or use one of " + ", ".join(CATEGORIES)
            raise BadPattern("has an unsupported Unicode property", fix, detail=token)
    return chr(0xD800 + 2 * _NAMES.index(name) + negated)
