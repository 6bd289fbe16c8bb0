"""The language can say a radix sort, a tiled product, an LZ4 decoder and an automaton."""

import random
import re
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from vyre.backends import selection
from vyre_ops._catalog import CATALOG
from vyre_tools.loader import load_catalog


@pytest.fixture(scope="module")
def lab():
    return {
        spec.python_name: spec
        for spec in load_catalog(Path(__file__).parent / "pack", CATALOG).specs()
    }


def lz4_block(sequences):
    rng, block, text = random.Random(0), bytearray(), bytearray()
    for _ in range(sequences):
        literals, length = rng.randbytes(rng.randint(1, 14)), rng.randint(4, 18)
        text += literals
        offset = rng.randint(1, min(len(text), 40))
        block += bytes([len(literals) << 4 | length - 4]) + literals + offset.to_bytes(2, "little")
        for _ in range(length):
            text.append(text[-offset])
    return bytes(block + b"\x50tail."), bytes(text + b"tail.")


def test_radix_sort(backend, lab):
    for count in (0, 257, 3000):
        keys = random_array(np.uint32, count)
        same(lab["radix_sort"](keys), np.sort(keys))


@pytest.mark.parametrize("dtype", [np.uint32, np.int64])
def test_tiled_matmul(backend, lab, dtype):
    a, b = random_array(dtype, (2, 64, 64))
    same(lab["matmul"](a.T, b, n=64), a @ b)


def test_a_loop_resumes_across_dispatches_until_its_flag_stays_down(backend, lab):
    block, text = lz4_block(100)
    assert lab["lz4"](block, len(text)) == (text, 7)


def test_a_failure_is_raised_by_the_first_read_that_depends_on_it(backend, lab):
    block, text = lz4_block(40)
    bad = block[:-6] + b"\x10x\x00\x00\x10y\xff\xff\x10z"
    decoded, _ = lab["lz4"](vyre.asarray(bad), len(text))
    derived, unrelated = vyre.ops.hash.crc32(decoded + 1), vyre.asarray([1]) + 1
    assert unrelated.item() == 2
    for result in (derived, decoded):
        with pytest.raises(
            vyre.DataError, match=r"outside the text, at offset \d+\. Fix: pass"
        ) as caught:
            result.numpy()
        assert caught.value.offset == len(block) - 4


def test_automaton(backend, lab):
    text = bytes(random.Random(0).choices(b"abc", k=10_001))
    assert lab["count_matches"](text) == len(re.findall(b"(?=aba)", text))


def test_an_op_without_windows_takes_several_bindings_and_names_the_limit(windowed, lab):
    assert lab["count_matches"](b"ab" * 40_000) == 39_999
    few = copy(selection.current())
    few.limits = replace(few.limits, buffers=min(few.limits.buffers, 64))
    with vyre.use(few), pytest.raises(vyre.Unsupported, match=r"binding.*65,536"):
        lab["count_matches"](bytes(65 << 16))
