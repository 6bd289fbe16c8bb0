"""A pickled Array holds its values and the name of its domain, and loads in later releases."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vyre
import vyre.numpy

STORED = Path(__file__).parents[1] / "stored" / "pickles"


def field():
    return vyre.domain("finite_field", p=7)


def test_an_array_in_a_standard_domain_is_small(reference):
    stored = pickle.dumps(vyre.asarray([3, 9], domain=field()))
    assert len(stored) < len(pickle.dumps(np.uint32([3, 2]))) + 100
    assert (pickle.loads(stored) * 3).tolist() == [2, 6]


def test_a_domain_of_a_pack_goes_with_its_array(reference):
    own = replace(field()._spec, name="clock")(p=5)
    loaded = pickle.loads(pickle.dumps(vyre.asarray([3, 9], domain=own)))
    assert (loaded.domain, (loaded * 3).tolist()) == (own, [4, 2])


def test_a_scalar_stays_one_and_so_does_an_array_with_no_axes(reference):
    loaded = pickle.loads(pickle.dumps([vyre.asarray([2]).sum(), vyre.asarray(2)]))
    assert [*map(vyre.numpy.isscalar, loaded)] == [True, False]


@pytest.mark.parametrize(
    ("file", "domains"),
    [("0.1.0.pickle", ["integer"]), ("0.2.0.pickle", ["finite_field(p=7)", "bottleneck(top=9)"])],
)
def test_stored_pickles_load(reference, file, domains):
    loaded = pickle.loads((STORED / file).read_bytes())
    assert [(str(x.domain), x.tolist()) for x in loaded] == [(each, [3, 2]) for each in domains]
    assert (loaded[-1] + loaded[-1]).tolist() == ([3, 2] if len(loaded) > 1 else [6, 4])
