"""Rewrites a regex so that it sees each line as a text of its own, as grep does."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from vyre.engines.regex import syntax as s

_LF, _CR = 1 << ord("\n"), 1 << ord("\r")
_OF_A_LINE = {s.TEXT_START: s.LINE_START, s.TEXT_END: s.LINE_END, s.LAST_LINE_END: s.LINE_END}


def within_lines(tree: s.Concat) -> s.Concat:
    """Returns a regex that matches no LF, and whose anchors all mean the ends of a line."""

    def leaf(node: s.Node) -> s.Node:
        match node:
            case s.Byte(among) if among == _LF:
                problem = "has a line break, and -n and -o search each line alone"
                raise s.BadPattern(problem, "write $ for the end of a line, or scan without them")
            case s.Byte(among) | s.Character(among):
                return replace(node, among=among & ~_LF)
            case s.Assertion(fact, holds):
                return s.Assertion(_OF_A_LINE.get(fact, fact), holds)
        return node

    return s.Concat(_mapped(tree, leaf).items)


def before_crlf(tree: s.Concat) -> s.Concat:
    """Returns a regex whose classes leave out the CR of a CRLF. A CR that it names still matches.

    It has the same number of items, so a prefilter of the given regex serves for it too.
    """
    lone_cr = s.Concat((s.Assertion(s.LINE_END, holds=False), s.Byte(_CR)))

    def leaf(node: s.Node) -> s.Node:
        if isinstance(node, s.Byte | s.Character) and node.among & _CR and node != s.Byte(_CR):
            return s.Alternation((replace(node, among=node.among & ~_CR), lone_cr))
        return node

    return s.Concat(_mapped(tree, leaf).items)


def _mapped(node: s.Node, leaf: Callable[[s.Node], s.Node]) -> Any:
    match node:
        case s.Concat(items) | s.Alternation(items):
            return type(node)(tuple(_mapped(each, leaf) for each in items))
        case s.Repeat():
            return replace(node, item=_mapped(node.item, leaf))
    return leaf(node)
