"""The invariants of the engines. Each check returns whether one holds on the current backend."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import vyre
from vyre.backends import selection
from vyre.engines import Dataflow, Matcher, RuleSet
from vyre_conform.cases import graphs, with_small_bindings, witnesses

_FRAGMENTS = [b"key", b"pin", b"k" * 300, b"BEGIN", b"END", b"12", b" ", b"\n"]
_LITERALS, _REGEXES = [b"key", b"keypin", b"kk"], [rb"k+", rb"(?s)BEGIN.*?END", rb"\b\w+12$"]
_RULES = """
[[rule]]
id = "counted"
condition = "count(key) == 3 and at(key, 1) and not pin"
patterns = { key = { text = "kk" }, pin = { hex = "70 ?? 6E" } }
"""


def _matcher_holds() -> bool:
    data = witnesses.soup(np.zeros(40_000, np.uint8), _FRAGMENTS).tobytes()
    patterns, matcher = [*_LITERALS, *_REGEXES], Matcher(_LITERALS, _REGEXES)
    found = [
        (*m.span(), k) for k, each in enumerate(patterns) for m in re.finditer(each, data, re.M)
    ]
    expected = [[k, start, end] for start, end, k in sorted(found)]
    with vyre.use(with_small_bindings(selection.current())):
        in_windows = matcher.find(data).tolist()
    return bool(matcher.find(data).tolist() == in_windows == expected) and _text_holds()


def _text_holds() -> bool:
    matcher = Matcher(["école"], [r"\bcaf\w\b", r"\bcaf\b"], ignore_case=True)
    return bool(matcher.find("ÉCOLE, café".encode()).tolist() == [[0, 0, 6], [1, 8, 13]])


def _rules_hold() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.toml").write_text(_RULES)
        rules = RuleSet.load(Path(folder, "rules.toml"))
    texts = (b"-kkkk", b"kk-kkk", b"-kkk", b"-kkkk pan", b"")
    return [len(rules.scan(text)) for text in texts] == [1, 0, 0, 0, 0]


def _dataflow_holds() -> bool:
    offsets, targets, sources = graphs.random_graph(np.arange(600))
    expected = [
        [source, sink, depth]
        for source in sorted({*sources.tolist()})
        for sink, depth in sorted(graphs.depths(offsets, targets, [source]).items())
        if sink % 2
    ]
    found = Dataflow(offsets, targets).run(sources, range(1, len(offsets) - 1, 2))
    return bool(found.tolist() == expected)


class Invariant(NamedTuple):
    """An engine's invariant. A certificate includes it if it covers all the engine's `ops`."""

    statement: str
    ops: tuple[str, ...]
    holds: Callable[[], bool]


ENGINES = {
    "E1": Invariant(
        "Matcher gives each match once and in order, whole and in windows",
        ("match.dfa_search", "match.nfa_extend"),
        _matcher_holds,
    ),
    "E2": Invariant(
        "RuleSet counts every start, and fires by its conditions",
        ("match.dfa_search", "match.nfa_extend", "collection.scatter", "collection.bincount"),
        _rules_hold,
    ),
    "E3": Invariant(
        "Dataflow gives each shortest path once and in order",
        ("graph.bfs", "graph.reachability"),
        _dataflow_holds,
    ),
}
