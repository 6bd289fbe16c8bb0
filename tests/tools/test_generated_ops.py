"""The loader compiles a standard spec only if it differs from the op that was generated from it."""

import shutil

import pytest

from vyre.resources import SPECS
from vyre_tools import loader
from vyre_tools.loader import generated


def test_an_edit_of_a_helper_compiles_the_ops_and_domains_that_reach_it(tmp_path, monkeypatch):
    specs, compiled = shutil.copytree(SPECS, tmp_path / "specs"), set()
    for name in ("helpers/unaligned.toml", "helpers/wide_modular.toml"):
        text = (specs / name).read_text()
        (specs / name).write_text(text.replace("kernel = '''\n", "kernel = '''\nUNUSED = 1\n", 1))
    monkeypatch.setattr(loader, "_compiles", lambda entry: not compiled.add(entry.op.key))
    monkeypatch.setattr(loader.DomainFile, "check", lambda file, _: compiled.add(file.spec.name))
    loader.load_catalog(specs)
    assert {"compression.snappy@1", "finite_field"} <= compiled
    assert not compiled & {"primitive.math.add@1", "collection.sort@1"}


@pytest.mark.slow
def test_every_standard_spec_compiles_in_its_settings(monkeypatch):
    monkeypatch.setattr(generated, "has", lambda op: False)
    monkeypatch.setattr(generated, "has_domain", lambda spec, catalog: False)
    assert loader.load_catalog(SPECS).specs()
