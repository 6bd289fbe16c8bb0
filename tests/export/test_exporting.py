"""What `export` writes, what it leaves alone, and what it refuses. Nothing here needs a device."""

import json
from dataclasses import dataclass
from itertools import count, product
from typing import Any

import numpy as np
import pytest

import vyre as xp
from vyre import ops
from vyre.codegen import wgsl
from vyre.export import terms
from vyre.export.layouts import _FUNCTIONS
from vyre.ir import Repeat
from vyre.ir.schedule import buffer_lengths, size
from vyre.ir.tree import all_steps, passes
from vyre.spec.formula_functions import FUNCTIONS

pytestmark = pytest.mark.usefixtures("reference")
X = np.arange(6, dtype=np.int32)
ADD = xp.compile(lambda x: x + X)


def exported(function, folder, *args, **named):
    xp.compile(function).export(folder, *args, **named)
    return json.loads((folder / "plan.json").read_text())


def contents(folder):
    return {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def test_a_new_export_replaces_the_old_one_and_keeps_other_files(tmp_path):
    ADD.export(old := tmp_path / "a/b", X)
    own = {"index.html": b"page", "shaders/mine.wgsl": b"mine", f"constants/{'0' * 16}.bin": b""}
    for name, data in own.items():
        (old / name).write_bytes(data)
    other = xp.compile(lambda x: x * (X + 1))
    other.export(str(old), X)
    other.export(new := tmp_path / "new", X)
    assert contents(old) == contents(new) | own


@pytest.mark.parametrize("name", ["index.mjs", "index.d.mts", "plan.json"])
@pytest.mark.parametrize("text", ["", "[1]", '{"shaders": [], "constants": [], "format": "mine"}'])
def test_a_users_file_is_never_replaced(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(xp.VyreError, match=f"would replace .*{name}, which is not from an earl"):
        ADD.export(tmp_path, X)
    assert contents(tmp_path) == {name: text.encode()}


def test_an_old_plan_has_only_its_own_kinds_of_file_removed(tmp_path):
    plan = exported(ADD, folder := tmp_path / "f", X)
    (tmp_path / "notes.bin").write_text("mine")
    plan["constants"][0]["file"] = "../notes.bin"
    (folder / "plan.json").write_text(json.dumps(plan))
    ADD.export(folder, X)
    assert (tmp_path / "notes.bin").read_text() == "mine"


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "shaders").write_text("a file")
    for folder in (tmp_path, tmp_path / "shaders"):
        with pytest.raises(xp.VyreError, match=r"shaders.* cannot be written: .* Fix: "):
            ADD.export(folder, X)
    assert contents(tmp_path) == {"shaders": b"a file"}
    with pytest.raises(xp.VyreError, match=r"is no folder\. Fix: pass its path"):
        ADD.export(X)


def test_arguments_and_results_are_named_for_their_places(tmp_path):
    @dataclass
    class Pair:
        low: Any
        high: Any

    class Model:
        @xp.compile
        def run(self, table, *rest, scale, label):
            return {"pair": Pair(table["a"], rest[0][1] * scale), 3: [rest[1][None]]}

    Model().run.export(tmp_path, {"a": X}, (X, X[:2]), xp.asarray(X), label="a", scale=2)
    plan = json.loads((tmp_path / "plan.json").read_text())
    names = ["table['a']", "argument2[0]", "argument2[1]", "argument3"]
    assert ([each["name"] for each in plan["inputs"]], plan["fixed"]) == (names, ["scale"])
    assert [(each["name"], each["shape"]) for each in plan["outputs"]] == [
        ("result['pair'].low", [6]),
        ("result['pair'].high", [2]),
        ("result[3][0]", [1, 6]),
    ]
    assert "[table_a: Int32Array, argument2_0: " in (tmp_path / "index.d.mts").read_text()


def test_a_length_is_free_only_if_the_function_never_reads_it(tmp_path):
    def lengths(function, *args):
        return [each["length"] for each in exported(function, tmp_path, *args)["inputs"]]

    crc, data, offsets = ops.hash.fnv1a32, xp.asarray(b"abc"), xp.asarray(np.int64([0, 3]))
    assert lengths(lambda x, y: crc(x, offsets=y), data, offsets) == [None, None]
    assert lengths(lambda x, y: crc(x, offsets=y) + len(y), data, offsets) == [None, 2]
    assert lengths(lambda x: crc(x) + len(x), data) == [3]
    assert lengths(lambda x: x + 1, data) == [3]


def writes(x):
    x[0] = 1
    return x


COUNTER, RNG = count(), np.random.default_rng(0)
REFUSED = {
    "it writes to an Array": writes,
    r"it gives result\[1\] as a value of the type int": lambda x: (x, len(x)),
    "it returns no array": lambda x: (),
    "it repeats by counts": lambda x: xp.repeat(x, x),
    "it computes something else": lambda x: x + next(COUNTER),
    "it computes something else each time": lambda x: x + RNG.integers(99, size=6),
    "tensor.broadcast needs its shapes": lambda x: ops.tensor.broadcast(x[x > 1], (2, 4)),
    "tensor.mul needs its shapes": lambda x: x[x > 1][:, None] * x[x > 2],
    "collection.sort takes more than a binding": lambda x: xp.sort(xp.tile(x, (1 << 23,))),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_cannot_be_exported_is_refused_with_its_reason(tmp_path, reason):
    with pytest.raises(xp.Unsupported, match=f"cannot be exported: {reason}.* Fix: "):
        xp.compile(REFUSED[reason]).export(tmp_path, xp.asarray(X))
    assert contents(tmp_path) == {}


def test_an_argument_in_a_domain_is_refused(tmp_path):
    with pytest.raises(xp.Unsupported, match="it takes x in finite_field"):
        ADD.export(tmp_path, xp.asarray(X, domain=xp.domain("finite_field", p=7)))


def test_a_slice_of_an_unknown_length_is_pythons():
    bounds = [None, *range(-4, 5)]
    for start, stop, step in product(bounds, bounds, [None, 2, -1, -3]):
        found = _FUNCTIONS["span"](start, stop, step, terms.Unknown("length"))
        for length in range(6):
            first, number, _ = map(terms.evaluator({"length": length}.__getitem__), found)
            assert (first, number) == FUNCTIONS["span"](start, stop, step, length)[:2]


@pytest.mark.parametrize("id", ["collection.sort", "hash.fnv1a32"])
def test_sizes_and_work_as_formulas_are_those_of_the_backends(id):
    program = ops.get(id).program()
    entries = wgsl.lower(program).entries
    for length in (1, 5000, 1 << 22):
        given = dict.fromkeys((each.name for each in program.inputs), length)
        values = buffer_lengths(program, given | {x.name: 0 for x in program.parameters})
        values |= {x.counter: 1 for x in all_steps(program.steps) if isinstance(x, Repeat)}
        unknown = {name: terms.Unknown(name) for name in values}
        evaluate = terms.evaluator(values.__getitem__)
        for kernel in passes(program):
            groups, estimate = terms.of_size(kernel.groups, unknown), entries[kernel.name].work
            number = size(kernel.groups, values)
            assert evaluate(groups) == number
            if number:
                formula = estimate.per_group(unknown, groups, terms.ARITHMETIC)
                assert evaluate(formula) == estimate.per_group(values, number)
