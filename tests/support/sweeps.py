"""Sweeps that `make test` samples, and that `make test-full` runs whole."""

import zlib
from collections import defaultdict

import pytest
from hypothesis import settings

MOST_PROGRAMS = 64
"""An op with more settings than this is not compiled in all of them, even by `make test-full`."""


def examples(count):
    """Makes Hypothesis try this many examples in its profile "full", and 30% of them otherwise."""
    return settings(max_examples=max(count * settings().max_examples // 100, 10))


def slow(*values, **options):
    """Returns parameters of a test that only `make test-full` runs."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)


def mark_slow_cases(items):
    """Marks as slow each case with a parameter that its test's marker `slow_for` names."""
    for item in items:
        named = {each for marker in item.iter_markers("slow_for") for each in marker.args}
        if named and named & {*item.callspec.id.split("-"), item.callspec.id}:
            item.add_marker(pytest.mark.slow)


def mark_repetitions(items, devices, quick_on):
    """Marks as slow the tests on a device that repeat what another test checks.

    Those are the runs outside the paths that `quick_on` has for a device, and the cases of a test
    marked `sampled` that are not needed for each value of each parameter to reach a device.
    """
    sweeps = defaultdict(list)
    for item in items:
        used = {each for each in _parameters(item).values() if isinstance(each, str)} & {*devices}
        if any(not any(map(item.path.is_relative_to, quick_on[x])) for x in used & {*quick_on}):
            item.add_marker(pytest.mark.slow)
        elif used and item.get_closest_marker("sampled") and not item.get_closest_marker("slow"):
            sweeps[item.function].append(item)
    for cases in sweeps.values():
        values = {
            each.name: {(name, repr(value)) for name, value in _parameters(each).items()}
            for each in cases
        }
        kept = covering(values)
        for item in cases:
            if item.name not in kept:
                item.add_marker(pytest.mark.slow)


def mark_interpreted_twins(items):
    """Marks as slow each case on the interpreter whose twin on lavapipe is not slow."""
    quick = {item.nodeid for item in items if not item.get_closest_marker("slow")}
    for item in items:
        test, _, case = item.nodeid.partition("[")
        if "reference" in case and f"{test}[{case.replace('reference', 'lavapipe', 1)}" in quick:
            item.add_marker(pytest.mark.slow)


def covering(sets):
    """Returns the names of a few of the sets, which together hold all that any of them holds."""
    names = sorted(sets, key=lambda name: zlib.crc32(name.encode()))
    missing, chosen = set().union(*sets.values()), set()
    while missing:
        chosen.add(best := max(names, key=lambda name: len(sets[name] & missing)))
        missing -= sets[best]
    return chosen


def _parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}
