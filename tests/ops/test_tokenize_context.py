"""The tokenizer, on JavaScript whose classes depend on more than the previous token."""

import numpy as np
import pytest

import vyre
from tests.support.oracles import agrees, as_bytes, batch
from vyre import ops

# Each is valid JavaScript with `/a/g` in place of the §.
REGEXES = [
    *("if (a) §", "while (f(a, ')')) §", "for (;;) §", "with (a) §", "do ; while (a) §"),
    *("async function f() { for await (a of b) § }", "if /* ( */ (a) // )\n§", "if (a) ++§.b"),
    *("{} §", "a; {} §", "a\n{} §", "a()\n{} §", "a++\n{} §", "if (a) {} else {} §", "{ {} {} § }"),
    *("try {} catch {} §", "try {} catch (a) {} §", "a = () => {}\n§", "a: b: {} §"),
    *("switch (a) { case b ? c : d: {} § }", "switch (a) { default: {} § }", "a?.b ?? c\nd: {} §"),
    *("function f() {} §", "async function* f() {} §", "a = async\nfunction f() {} §"),
    *("export default function () {} §", "function f() { return\n{} § }"),
    *("class A {} §", "class A extends f(B) {} §", "export default class {} §"),
    *("a\n++§.b", "a /*\u2028*/ --§.b", "a+++§", "a = [...typeof §]", "a = `${§}`"),
    *("for (a of§);", "for (const [a] of\n§);", "for (a.of of §);"),
    *("var a\n§", "let a = 1,\n b\n§", "let {a} = b +\n c, of\n§", "a: for (;;) { break a\n§ }"),
    *("for (;;) { continue\n§ }", "debugger\n§", "import 'a{`'\n§", "import a from 'b'\n§"),
    *("function* f() { yield § }", "function* f() { try { a; if (b) { c(yield §) } } finally {} }"),
    *("async function f() { await § }", "a = async (b) => { await § }", "a = { *b() { yield § } }"),
    "class A { async *b() { c = () => {}, await § } }",
]
DIVISIONS = [
    *("f(a) §", "a.if (b) §", "a?. /**/ while (b) §", "a. in §", "if (a) (b) §", "a[0] §"),
    *("a = {} §", "({} §)", "a = `${{} §}`", "for (; {} §;);", "a = b ? c ? d : e : {} §"),
    *("a = { b: { c: {} § } }", "a = { case() {}, b: {} § }", "export default {} §"),
    *("f = function () {} §", "f = async function* g() {} §", "f = () => function () {} §"),
    *("function f() { return {} § }", "a = class {} §", "a = class A extends f`${b + c}` {} §"),
    *("a++ §", "a++\n§", "(a)-- §", "of §", "a\nof §", "for (of §;;);", "of++ §"),
    *("a\n§", "a, b\n§", "var a; b, c\n§", "var a = f(b, c\n§)", "for (;;) { break\na\n§ }"),
    *("'a'\n§", "from`a`\n§", "`${from}`\n§", "import a from 'b'\n'c'\n§"),
    *("yield §", "function f() { await § }", "function* f() { () => { yield § } }"),
    *("async function f() { function g(a = await §) {} }", "function async() { await § }"),
    *("class A { #if() { this.#if(a) § } }", "a = class extends import.meta.b {} §"),
]
REFUSED = [
    ("a = §<b>it's</b>", "JSX"),
    ("if (a) §<b/>", "JSX"),
    ("a = b <<§<c/>", "JSX"),
    ("a §<!-- b", "HTML comment"),
    ("a\n/**/ §--> b", "HTML comment"),
    ("await §/a/g", "only a parser"),
    ("async () => await §/a/g", "only a parser"),
    ("var a\nb, c\n§/a/g", "only a parser"),
    ("a = class extends class {} {} §/a/g", "only a parser"),
    ("++{ a: {} §/a/g }.a", "only a parser"),
    ("a§\\u{6x}", "escape"),
]


def classes_of(source, **named):
    return "".join(map(str, ops.string.tokenize(source.encode(), **named)))


def classes_in_place(sources):
    """The classes of `/a/g` in each source, from one batch that also agrees with the reference."""
    data, offsets = batch([each.replace("§", "/a/g").encode() for each in sources])
    (classes,) = agrees("string.tokenize", data, offsets)
    starts = offsets[:-1] + [each.encode().index("§".encode()) for each in sources]
    return {each: [*classes[at : at + 4]] for each, at in zip(sources, starts, strict=True)}


def test_a_slash_opens_a_regex_where_a_value_may_start(backend):
    assert classes_in_place(REGEXES) == {each: [4, 4, 4, 4] for each in REGEXES}


def test_a_slash_divides_where_a_value_has_ended(backend):
    assert classes_in_place(DIVISIONS) == {each: [5, 1, 5, 1] for each in DIVISIONS}


@pytest.mark.parametrize(
    ("source", "exact", "guessed"),
    [
        ("if(a)/'/.b", "1151544451", "1151550000"),
        ("({}/2)", "555525", "555444"),
        ("await/2\n/a/", "11111526515", "11111446515"),
        ("\\u{61}b", "1111111", "1152251"),
        ("a.#\\u0062", "151111111", "157111111"),
        ("[...5,....5]", "555525555225", "555225555225"),
        ("010.a+09.5", "2225152222", "2222252222"),
    ],
)
def test_only_an_inexact_call_keeps_a_wrong_guess(lavapipe, source, exact, guessed):
    assert classes_of(source) == exact
    assert classes_of(source, exact=False) == guessed
    assert "".join(map(str, ops.get("string.tokenize", version=1)(source.encode()))) == guessed


@pytest.mark.parametrize(("marked", "cause"), REFUSED)
def test_what_needs_a_parser_is_refused_with_its_place_and_cause(lavapipe, marked, cause):
    source = as_bytes(marked.replace("§", "").encode())
    with pytest.raises(vyre.DataError, match=f"{cause}.*Fix: .*exact=False") as raised:
        ops.string.tokenize(source)
    assert raised.value.offset == marked.index("§")
    agrees("string.tokenize", source)
    agrees("string.tokenize", source, exact=False)


def test_an_error_that_only_a_wrong_guess_shows_is_not_raised(lavapipe):
    assert classes_of("if(a)/<b>/") == "1151544444"


def test_a_batch_names_its_first_bad_record(windowed):
    data, offsets = batch([b"if (a", b") /2/b", b"if(a)/'/; b = <c/>", b"<d/>"])
    with pytest.raises(vyre.DataError, match="JSX") as raised:
        ops.string.tokenize(data, offsets=offsets)
    assert (raised.value.record, raised.value.offset) == (2, 14)


@pytest.mark.parametrize(
    ("opening", "closing", "kind"), [(b"if (", b")", 4), (b"f = function () {", b"}", 5)]
)
@pytest.mark.parametrize("copies", [1, 30, 250, 2000, 150_000])
def test_brackets_match_at_any_distance(lavapipe, opening, closing, kind, copies):
    inside = b"[" * copies + b"f(')')" + b"],a" * copies
    assert ops.string.tokenize(b"(a);" * copies + opening + inside + closing + b"/a/g")[-4] == kind


def test_corrections_that_hide_no_others_have_no_limit(lavapipe):
    assert classes_of("if(a)/'/.b;" * 5000) == "11515444515" * 5000


def test_a_chain_of_hidden_corrections_is_refused_past_its_limit(lavapipe):
    link = "if(a)/\\//;"
    assert classes_of(link * 63) == "1151544445" * 63
    with pytest.raises(vyre.DataError, match="chain of 64") as raised:
        classes_of(link * 64)
    assert raised.value.offset == 63 * len(link) + 5


@pytest.mark.parametrize(
    ("start", "filler", "near", "far"),
    [("var a", ",b", 120, 130), ("var a/*", " " * 1000, 1000, 1050)],
    ids=["tokens", "bytes"],
)
def test_reading_back_is_refused_past_its_limit(lavapipe, start, filler, near, far):
    assert ops.string.tokenize(f"{start}{filler * near}/**/\n/a/g".encode())[-4] == 4
    with pytest.raises(vyre.DataError, match="reads back"):
        ops.string.tokenize(f"{start}{filler * far}/**/\n/a/g".encode())


def test_many_costly_slashes_together_stay_within_the_loop_limit(lavapipe):
    gap = b" " * 600_000
    agrees("string.tokenize", as_bytes((b"a=" + gap + b"{") * 4 + b"}/" * 4 + b"2"))


def test_tokens_in_any_order_are_classed_or_refused_as_by_the_reference(lavapipe):
    words = " ".join(REGEXES + DIVISIONS).replace("§", "/a/g").encode().split(b" ")
    rng = np.random.default_rng(0)
    for _ in range(150):
        agrees("string.tokenize", *batch([b" ".join(rng.choice(words, 12)) for _ in range(4)]))
