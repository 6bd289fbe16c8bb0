"""The tokenizer, against a real parser and on the cases that need the previous token."""

from importlib.metadata import files

import numpy as np
import pytest
import tree_sitter
import tree_sitter_javascript
from hypothesis import given
from hypothesis import strategies as st

import vyre
from tests.conftest import SMALL_BINDING, open_backend
from tests.support.arrays import same
from tests.support.oracles import agrees, as_bytes, batch, damaged
from tests.support.sweeps import examples
from vyre import ops

STRING, IDENTIFIER, NUMBER, COMMENT, REGEX, PUNCTUATION, WHITESPACE = range(7)
WHOLE = {
    "string": STRING,
    "number": NUMBER,
    "comment": COMMENT,
    "hash_bang_line": COMMENT,
    "regex": REGEX,
}
LIBRARIES = [
    *(("django", name) for name in ("jquery.js", "jquery.min.js", "xregexp.js", "xregexp.min.js")),
    *(("django", name) for name in ("select2.full.js", "select2.full.min.js", "SelectFilter2.js")),
    ("bootstrap-flask", "bootstrap5/js/bootstrap.min.js"),
    ("bootstrap-flask", "bootstrap5/umd/popper.min.js"),
]


def library(package, name):
    return next(file for file in files(package) if str(file).endswith("/" + name)).read_binary()


def parsed_classes(source):
    tree = tree_sitter.Parser(tree_sitter.Language(tree_sitter_javascript.language())).parse(source)
    assert not tree.root_node.has_error
    classes, pending = np.full(len(source), WHITESPACE, np.uint8), [tree.root_node]
    while pending:
        node = pending.pop()
        own = classes[node.start_byte : node.end_byte]
        if node.is_named and node.type in WHOLE:
            own[:] = WHOLE[node.type]
        elif node.type == "template_string":
            own[:] = STRING
            pending += [each for each in node.children if each.type == "template_substitution"]
        elif node.type == "template_substitution":
            own[2:-1] = WHITESPACE
            pending += node.children[1:-1]
        elif node.children:
            pending += node.children
        else:
            own[:] = (
                IDENTIFIER
                if node.text[:1].isalpha() or node.text[:1] in b"$_#\\" or not node.text.isascii()
                else PUNCTUATION
            )
    return classes


@pytest.mark.slow_for("jquery.js", "jquery.min.js")
@pytest.mark.parametrize(("package", "name"), LIBRARIES)
def test_it_agrees_with_a_parser_on_real_libraries(device, package, name):
    source = library(package, name)
    same(ops.string.tokenize(source), parsed_classes(source))


@pytest.mark.parametrize(
    ("source", "classes"),
    [
        ("i++/2/2", "1555252"),
        ("(8)/2/2", "5255252"),
        ("return /x/.test(s)", "111111644451111515"),
        ("a.in/2/**//b", "151152333351"),
        ("x=/[/]\\//g//", "154444444433"),
        ("`a${{b:`}`}}c`+1e+5", "0000515000500052222"),
        ("'a\\\r\nb'\"c\n@", "00000000067"),
        ("#!x\n#p\u00a0é 0xe+1..a", "3336116611622252251"),
    ],
)
def test_classes(backend, source, classes):
    assert "".join(map(str, ops.string.tokenize(source.encode()))) == classes


@pytest.mark.parametrize(
    "source",
    [
        b"`${" * 3000 + b"a" + b"}`" * 3000 + b"/2",
        b"`${" + b"{a:'}',b:`}`}," * 9000 + b"}'`/2",
        b"`" + b"${x}" * 30_000 + b"`/2",
        b"'${';" * 20_000,
        b"/*" + b'"' * 99_999 + b"*//x/",
    ],
    ids=["deep", "long", "dense", "false starts", "comment"],
)
def test_state_that_lasts_over_many_chunks(lavapipe, source):
    agrees("string.tokenize", as_bytes(source))


@pytest.mark.slow
@examples(40)
@given(st.data())
def test_damaged_source_is_classed_as_by_the_reference(data):
    source = library("bootstrap-flask", "bootstrap5/js/bootstrap.min.js")
    piece = st.integers(0, len(source)).map(lambda at: source[at : at + 5000])
    with vyre.use(open_backend("lavapipe")):
        agrees(
            "string.tokenize", *batch(data.draw(st.lists(damaged(piece), min_size=1, max_size=3)))
        )


@pytest.mark.slow
def test_a_batch_and_a_record_may_be_past_one_binding(windowed):
    agrees("string.tokenize", *batch([b"`a", b"/*" * 100] * 400, margin=b"'" * (SMALL_BINDING + 1)))
    source = b"a = `b` / 2; /* c */\n" * (SMALL_BINDING // 20)
    agrees("string.tokenize", np.frombuffer(source, np.uint8))
