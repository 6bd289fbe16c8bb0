"""A scanner of regular expressions, a token at a time."""

import re

from vyre_conform.reference import Lanes
from vyre_conform.witnesses import soup

STRING, IDENTIFIER, NUMBER, COMMENT, REGEX, PUNCTUATION, WHITESPACE, OUTSIDE = range(8)
KEYWORDS = (
    b"await case default delete do else extends in instanceof new return throw typeof void yield"
)

BREAK = rb"(?:[\r\n]|\xe2\x80[\xa8\xa9])"
SPACE = rb"(?:\s|\xc2\xa0|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|"
SPACE += rb"\xe2\x81\x9f|\xe3\x80\x80|\xef\xbb\xbf)"
PART = rb"(?:(?!%b)[\w$\x80-\xff]|\\(?=u)|\#(?=[A-Za-z_$\x80-\xff]))" % SPACE
IN_LINE = rb"(?:(?!%b).)" % BREAK
TEMPLATE = rb"(?:\\.?|[^`\\$]|\$(?!\{))*+(?P<end>`|\$\{|)"
TOKENS = [
    (WHITESPACE, SPACE + b"++"),
    (COMMENT, rb"(?://|\A\#!)%b*+|/\*.*?(?:\*/|\Z)" % IN_LINE),
    (NUMBER, rb"(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?)?%b*+" % PART),
    (IDENTIFIER, PART + b"++"),
    (STRING, rb"""(["'])(?:\\(?:\r\n|.)?|(?!\1)[^\\\r\n])*+\1?"""),
    (STRING, b"`" + TEMPLATE),
    (
        REGEX,
        rb"/(?:\\%b?|\[(?:\\%b?|(?![]\\])%b)*+]?|(?!/)%b)*+(?:/%b*+)?" % (*[IN_LINE] * 4, PART),
    ),
    (PUNCTUATION, rb"\+\+|--|[-!%&()*+,./:;<=>?[\]^{|}~]"),
    (OUTSIDE, b"."),
]
PATTERNS = [(kind, re.compile(pattern, re.DOTALL)) for kind, pattern in TOKENS]
AFTER_BRACE = [(STRING, re.compile(b"}" + TEMPLATE, re.DOTALL)), *PATTERNS]

FRAGMENTS = [
    *rb"""a $ _ e of x.in ...in #p # #! @ \ \u return instanceof do typeofs 1 0xe 1e 1_0 . .5
    + - ++ -- / / / * /* */ */ // ' " ` ` ${ ${ { { } } } ( ) [ ] ; = `${`${`${`${{{""".split(),
    *(b" ", b" ", b"of ", b"\n", b"\r\n", b"\r", b"\t", b"\xc2", b"\xe2\x80"),
    *(each.encode() for each in "\u00e9\u00a0\u1680\u2003\u2028\u2029\u202f\u205f\u3000\ufeff"),
]


def _is_keyword(text: bytes, start: int, stop: int) -> bool:
    member = text.endswith(b".", 0, start) and not text.endswith(b"..", 0, start)
    return not member and (text[start:stop] in KEYWORDS.split() or text[start : stop + 1] == b"of ")


def reference(data: Lanes) -> object:
    text, classes, after_value, braces = data.tobytes(), bytearray(), False, list[bool]()
    while (at := len(classes)) < len(text):
        kind, found = next(
            (kind, found)
            for kind, pattern in (AFTER_BRACE if braces and braces[-1] else PATTERNS)
            if not (kind == REGEX and after_value) and (found := pattern.match(text, at))
        )
        token, opens = found[0], found.groupdict().get("end") == b"${"
        classes += bytes([kind]) * len(token)
        if token.startswith(b"}") and braces:
            braces.pop()
        if opens or token == b"{":
            braces.append(opens)
        if kind == IDENTIFIER:
            after_value = not _is_keyword(text, at, found.end())
        elif kind not in (WHITESPACE, COMMENT) and token not in (b"++", b"--"):
            after_value = (kind in (STRING, NUMBER, REGEX) and not opens) or token in (b")", b"]")
    return bytes(classes)


def valid(data: Lanes) -> list[Lanes]:
    return [soup(data, FRAGMENTS)]
