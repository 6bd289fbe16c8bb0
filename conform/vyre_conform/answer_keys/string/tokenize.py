"""A scanner of regular expressions, a token at a time, which keeps the tokens of each bracket.

It has none of the op's limits on how far it reads back, or on chains of unusual slashes.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from vyre_conform.cases.witnesses import soup
from vyre_conform.reference import Lanes, Refused

STRING, IDENTIFIER, NUMBER, COMMENT, REGEX, PUNCTUATION, WHITESPACE, OUTSIDE = range(8)
KEYWORDS = (
    b"await case default delete do else extends in instanceof new return throw typeof void yield"
)

BREAK = rb"(?:[\r\n]|\xe2\x80[\xa8\xa9])"
SPACE = rb"(?:\s|\xc2\xa0|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|"
SPACE += rb"\xe2\x81\x9f|\xe3\x80\x80|\xef\xbb\xbf)"
PART = rb"(?:(?!%b)[\w$\x80-\xff]|\\(?=u)|\#(?=[A-Za-z_$\x80-\xff]))" % SPACE
EXACT_PART = rb"(?:\\u\{[0-9A-Fa-f]{1,64}\}|\#(?=\\)|%b)" % PART
IN_LINE = rb"(?:(?!%b).)" % BREAK
TEMPLATE = rb"(?:\\.?|[^`\\$]|\$(?!\{))*+(?P<end>`|\$\{|)"
AFTER_BRACE = (STRING, re.compile(b"}" + TEMPLATE, re.DOTALL))
NO_REGEX = re.compile(rb"/[^/\r\n]{0,255}(?:[\r\n]|\Z)")


def _patterns(exact: bool) -> list[tuple[int, re.Pattern[bytes]]]:
    part = EXACT_PART if exact else PART
    fraction = rb"(?!(?<=\.\.)(?<!\.\.\.))\." if exact else rb"\."
    body = rb"(?:\\%b?|\[(?:\\%b?|(?![]\\])%b)*+]?|(?!/)%b)*+" % ((IN_LINE,) * 4)
    tokens = [
        (WHITESPACE, SPACE + b"++"),
        (COMMENT, rb"(?://|\A\#!)%b*+|/\*.*?(?:\*/|\Z)" % IN_LINE),
        *([(NUMBER, rb"0[0-7]+(?=\.(?!\d))")] if exact else []),
        (NUMBER, rb"(?:\d[\d_]*(?:\.[\d_]*)?|%b\d[\d_]*)(?:[eE][+-]?)?%b*+" % (fraction, part)),
        (IDENTIFIER, part + b"++"),
        (STRING, rb"""(["'])(?:\\(?:\r\n|.)?|(?!\1)[^\\\r\n])*+\1?"""),
        (STRING, b"`" + TEMPLATE),
        (REGEX, rb"/%b(?:/%b*+)?" % (body, part)),
        (PUNCTUATION, (b"" if exact else rb"\+\+|--|") + rb"[-!%&()*+,./:;<=>?[\]^{|}~]"),
        (OUTSIDE, b"."),
    ]
    return [(kind, re.compile(pattern, re.DOTALL)) for kind, pattern in tokens]


PATTERNS = {exact: _patterns(exact) for exact in (False, True)}

FRAGMENTS = [
    *rb"""a $ _ e of x.in ...in #p # #! @ \ \u return instanceof do typeofs 1 0xe 1e 1_0 . .5
    + - ++ -- / / / * /* */ */ // ' " ` ` ${ ${ { { } } } ( ) [ ] ; = `${`${`${`${{{""".split(),
    *(b" ", b" ", b"of ", b"\n", b"\r\n", b"\r", b"\t", b"\xc2", b"\xe2\x80"),
    *(each.encode() for each in "\u00e9\u00a0\u1680\u2003\u2028\u2029\u202f\u205f\u3000\ufeff"),
]
STATEMENTS = [
    *rb"""if(a)/'/.test(b); x=function(){}/2; ({}/2); f(a)/2/3; x=class{}/2; {}/x/.a; a.if(b)/2;
    while(f(a))/[(]/.a; x=a?b:{}/2; a:{}/x/.a; x={a:{}/2}; for(;{}/2;); x=()=>{}; i++/2; a<b<<c;
    [...5,....5]; 010.a; 0.5.a; \u{61}/2; x=`${(a)/2}`; /**/ x=a??b?.c; if(a){ if(a){ } }
    f(a-1);""".split(),
    *b"""var a,b\n/x/.a;|a,b\n/2/c;|a\n++/x/.a;|for(a of/x/);|of/2;|yield/2\n|x=()=>{}\n/x/.a;
    |function*f(){}/x/.a;|x=async function f(){}/2;|class A extends B{}/x/.a;|import"a"\n/x/.a;
    |x=class extends f(){}/2;|switch(a){case b?c:d:{}/x/.a}|// c\n|return{}/2;
    |function*f(){if(a){b;f(yield/x/)}}|x=async()=>{await/x/};|function f(){await/2/a}""".split(
        b"|"
    ),
]
OPENERS = [b"if(", b"f(", b"x=function(){", b";{", b"g(a,[b]);"]
CLOSERS = [b")/a/g;", b"}/a/g;", b"g(a,[b]);"]

CONTROLS = {b"if", b"for", b"while", b"with", b"switch", b"catch"}
BLOCK_WORDS = {b"export", b"do", b"else", b"try", b"finally", b"debugger"}
STATEMENT_WORDS = CONTROLS | BLOCK_WORDS | {b"var", b"const", b"break", b"continue", b"import"}
RESERVED = STATEMENT_WORDS | set(
    b"function class case default return delete extends in instanceof new throw typeof void".split()
)
SOMETIMES_OPERATORS = {b"yield", b"await", b"of"}
NAMES = SOMETIMES_OPERATORS | {b"name", b"async", b"from", b"let"}
VALUE_ENDS = NAMES | {b"literal", b"string", b")", b"]", b"}"}


class _AmbiguousError(Exception):
    """Only a parser could tell."""


@dataclass
class _Token:
    """`role` is a keyword or punctuation itself, or name, literal, string, `${` or operator."""

    role: bytes
    text: bytes = b""
    ends_line: bool = False

    @property
    def is_async(self) -> bool:
        return self.role == b"async" and not self.ends_line


@dataclass
class _Bracket:
    """An opening bracket and the tokens after it. A closed bracket leaves only its last token."""

    tokens: list[_Token] = field(default_factory=lambda: [_Token(b"")])
    outer: "_Bracket | None" = None

    def statement(self, last: int) -> list[_Token]:
        """The tokens from `last` back to the previous semicolon."""
        found = []
        while last > 0 and self.tokens[last].role != b";":
            found.append(self.tokens[last])
            last -= 1
        return found

    def is_value(self, last: int) -> bool:
        """Whether an operator may follow that token."""
        token, previous = self.tokens[last], self.tokens[last - 1]
        match token.role:
            case b"yield" | b"await":
                if token.ends_line:
                    raise _AmbiguousError
                return not self._is_operator(token.role, last)
            case b"++":
                return not previous.ends_line and self.is_value(last - 1)
            case b")":
                head = self.tokens[last - 2] if previous.role == b"await" else previous
                return head.role not in CONTROLS
            case b"}":
                return self._are_braces_a_value(last)
            case b"of" if self.tokens[0].role == b"(" and previous.role in VALUE_ENDS:
                if previous.role in SOMETIMES_OPERATORS:
                    raise _AmbiguousError
                return False
            case role if role == b"of" or (role in NAMES and token.ends_line):
                return not self._is_declared(last)
            case b"string" if token.ends_line:
                return not self._names_module(last)
        return token.role in VALUE_ENDS

    def _is_operator(self, word: bytes, at: int) -> bool:
        """Whether the function around the token at `at` makes `yield` or `await` an operator."""
        bracket = self
        while True:
            roles = [token.role for token in bracket.statement(at - 1)]
            later = bracket.tokens[at].role if at < len(bracket.tokens) else b""
            if any(left == b"=>" and right != b"}" for right, left in pairwise([later, *roles])):
                raise _AmbiguousError
            if bracket.outer is None:
                if word == b"await":
                    raise _AmbiguousError
                return False
            opener, bracket = bracket.tokens[0].role, bracket.outer
            tokens, at = bracket.tokens, len(bracket.tokens)
            if opener == b"(" and tokens[bracket._before_names(at)].role == b"function":
                return False
            if opener != b"{" or tokens[-1].role in CONTROLS | BLOCK_WORDS:
                continue
            if tokens[-1].role == b"=>":
                return bracket._is_async(word, at - 2)
            if tokens[-1].role != b")" or tokens[-1].ends_line:
                raise _AmbiguousError
            first = bracket._before_names(at - 1)
            if word == b"yield" and any(token.role == b"*" for token in tokens[first:]):
                return True
            if word == b"await" and any(token.is_async for token in tokens[first:-2]):
                return True
            if tokens[first].role == b"function":
                return bracket._is_async(word, first)
            if tokens[first].role not in CONTROLS:
                raise _AmbiguousError

    def _is_async(self, word: bytes, at: int) -> bool:
        previous = self.outer.tokens[-1] if at == 0 and self.outer else self.tokens[max(at - 1, 0)]
        if previous.role == b"*":
            raise _AmbiguousError
        return word == b"await" and previous.is_async

    def _before_names(self, at: int) -> int:
        """The last token before `at` that is neither a name nor a star."""
        while self.tokens[at - 1].role in NAMES | {b"*"}:
            at -= 1
        return at - 1

    def _names_module(self, at: int) -> bool:
        while (previous := self.tokens[at - 1]).role in (
            b"string",
            b"${",
        ) and not previous.ends_line:
            at -= 1
        if self.tokens[at].text[0] not in b"'\"":
            return False
        if previous.role == b"from" and previous.ends_line:
            raise _AmbiguousError
        return previous.role in (b"import", b"from")

    def _is_declared(self, at: int) -> bool:
        """Whether a name is a new variable, or a label."""
        later = self.tokens[at - 1]
        if later.role == b"let" and later.ends_line:
            raise _AmbiguousError
        if later.role != b",":
            jumps = later.role in (b"break", b"continue") and not later.ends_line
            return jumps or later.role in (b"var", b"let", b"const")
        if self.tokens[0].role in (b"(", b"["):
            return False
        unsure = False
        for token in self.statement(at - 2):
            unsure |= token.ends_line and token.role in VALUE_ENDS | {b"++"} and later.role != b","
            unsure |= token.role in (b"string", b"${") and b"`" in token.text
            if token.role in (b"var", b"let", b"const"):
                if unsure or (token.role == b"let" and later.role not in NAMES | {b"}"}):
                    raise _AmbiguousError
                return True
            later = token
        return False

    def _are_braces_a_value(self, at: int) -> bool:
        role = self.tokens[at - 1].role
        if role != b"class" and role not in VALUE_ENDS - SOMETIMES_OPERATORS:
            return self._is_object(at)
        start = at - 1
        if role == b")":
            start = self._before_names(start)
            if self.tokens[start].role == b"function":
                return self._is_in_expression(start - self.tokens[start - 1].is_async)
        roles = [token.role for token in self.statement(start)]
        for back, role in enumerate(roles):
            if role in STATEMENT_WORDS - {b"import"} | {b"case", b"default", b"return"}:
                break
            if role == b"class":
                if b"}" in roles[:back]:
                    raise _AmbiguousError
                return self._is_in_expression(start - back)
        return False

    def _is_object(self, at: int) -> bool:
        role = self.tokens[at - 1].role
        return role == b"default" or (role != b"=>" and self._is_in_expression(at))

    def _is_in_expression(self, at: int) -> bool:
        """Whether the token there is anything but the start of a statement."""
        previous = self.tokens[at - 1]
        if previous.role in SOMETIMES_OPERATORS:
            raise _AmbiguousError
        match previous.role:
            case b";":
                return self.tokens[0].role == b"("
            case b"return":
                return not previous.ends_line
            case b":":
                colons = 1
                for token in self.statement(at - 2):
                    colons += (token.role == b":") - (token.role == b"?")
                    if colons == 0 or token.role == b"case":
                        break
                if colons == 0 or self.outer is None:
                    return colons == 0
                if self.outer.tokens[-1].role == b"++":
                    raise _AmbiguousError
                return self.outer._is_object(len(self.outer.tokens))
        return previous.role not in VALUE_ENDS | STATEMENT_WORDS | {b"", b"{", b"++", b"default"}


class _Grammar:
    """Says from all the tokens so far whether a value has just ended."""

    def __init__(self, text: bytes) -> None:
        self.text, self.bracket, self.signs = text, _Bracket(), b""

    def after_value(self, at: int) -> bool:
        try:
            return self.bracket.is_value(len(self.bracket.tokens) - 1)
        except _AmbiguousError:
            if NO_REGEX.match(self.text, at):
                return True
            raise

    def is_foreign(self, at: int) -> bool:
        """Whether JSX or an HTML comment starts here."""
        if self.text.startswith(b"-->", at):
            last = self.bracket.tokens[-1]
            return last.ends_line or last.role == b""
        if not self.text.startswith(b"<", at) or self._is_second(b"<"):
            return False
        return self.text.startswith(b"<!--", at) or not self.after_value(at)

    def add(self, kind: int, text: bytes) -> None:
        tokens = self.bracket.tokens
        if kind == PUNCTUATION:
            self._add_sign(text)
        elif kind in (WHITESPACE, COMMENT):
            tokens[-1].ends_line |= bool(re.search(BREAK, text))
        elif kind == IDENTIFIER:
            for word in filter(None, re.split(b"(?=#)", text)):
                special = word in RESERVED | NAMES and tokens[-1].role != b"."
                tokens.append(_Token(word if special else b"name"))
        elif kind == STRING:
            tokens.append(_Token(b"${" if text.endswith(b"${") else b"string", text))
        else:
            tokens.append(_Token(b"operator" if kind == OUTSIDE else b"literal"))
        self.signs = self.signs[-1:] + text if kind == PUNCTUATION else b""

    def _is_second(self, sign: bytes) -> bool:
        return self.signs.endswith(sign) and self.signs != 2 * sign

    def _add_sign(self, sign: bytes) -> None:
        tokens, pair = self.bracket.tokens, self.signs[-1:] + sign
        if sign in b"([{":
            self.bracket = _Bracket([_Token(sign)], self.bracket)
        elif sign in b")]}":
            self.bracket = self.bracket.outer or _Bracket()
            self.bracket.tokens.append(_Token(sign))
        elif sign in b"+-" and self._is_second(sign):
            tokens[-1].role = b"++"
        elif pair == b"=>":
            tokens[-1].role = pair
        else:
            if pair in (b"??", b"?."):
                tokens[-1].role = b"operator"
            tokens.append(_Token(b"operator" if pair in (b"??", b"..") else sign))


def _is_keyword(text: bytes, start: int, stop: int) -> bool:
    member = text.endswith(b".", 0, start) and not text.endswith(b"..", 0, start)
    return not member and (text[start:stop] in KEYWORDS.split() or text[start : stop + 1] == b"of ")


def reference(data: Lanes, exact: bool = True) -> object:
    text, classes, after_value, braces = data.tobytes(), bytearray(), False, list[bool]()
    grammar = _Grammar(text)
    while (at := len(classes)) < len(text):
        if exact:
            if text[at - 2 : at + 1] == b"\\u{" and classes[-1] in (IDENTIFIER, NUMBER, REGEX):
                return Refused(at - 2)
            try:
                if grammar.is_foreign(at):
                    return Refused(at)
                if text[at] == ord("/") and not text.startswith((b"//", b"/*"), at):
                    after_value = grammar.after_value(at)
            except _AmbiguousError:
                return Refused(at)
        kind, found = next(
            (kind, found)
            for kind, pattern in [AFTER_BRACE] * any(braces[-1:]) + PATTERNS[exact]
            if not (kind == REGEX and after_value) and (found := pattern.match(text, at))
        )
        token, opens = found[0], found.groupdict().get("end") == b"${"
        classes += bytes([kind]) * len(token)
        if token.startswith(b"}") and braces:
            braces.pop()
        if opens or token == b"{":
            braces.append(opens)
        if exact:
            grammar.add(kind, token)
        elif kind == IDENTIFIER:
            after_value = not _is_keyword(text, at, found.end())
        elif kind not in (WHITESPACE, COMMENT) and token not in (b"++", b"--"):
            after_value = (kind in (STRING, NUMBER, REGEX) and not opens) or token in (b")", b"]")
    return bytes(classes)


def valid(data: Lanes, exact: bool) -> list[Lanes]:
    if exact and len(data) % 7 == 2:
        # Each slash depends on a bracket that is further back than the one before it.
        opening, closing = np.array_split(data, 2)
        return [np.concatenate([soup(opening, OPENERS), soup(closing, CLOSERS)])]
    # With a statement on each line, no wrong guess hides another, so long cases take two rounds.
    return [soup(data, [each + b"\n" for each in STATEMENTS] if exact else FRAGMENTS)]
