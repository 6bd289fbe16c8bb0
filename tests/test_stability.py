"""What a release promises: its names stay, and what it stored still opens."""

import inspect
import json
import os
import pickle
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import typer

import vyre
from tests.support.processes import capped
from tests.support.specs import elementwise, faults, python, write
from vyre import cache
from vyre_conform import Library
from vyre_conform.certification import certificate, signatures
from vyre_conform.parity import check_goldens
from vyre_conform.rules import rules_for
from vyre_conform.search.sources import sources_of
from vyre_conform.subject import Subject
from vyre_ops._catalog import CATALOG
from vyre_tools.cli import _app
from vyre_tools.loader import load_catalog
from vyre_tools.public_names import MODULES, is_constructed, members, signature

LISTING = Path(__file__).with_name("public_api.txt")
STORED = Path(__file__).with_name("stored") / "v1"
"""What vyre 0.1.0 made."""
STORED_V2 = STORED.with_name("v2")
"""What vyre 0.2.0 made, in the formats and with the keys that 0.1.0 lacks."""


def described(value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        return str(signature(value))
    if not inspect.isclass(value):
        return ""
    bases = [f"is {base.__name__}" for base in value.__bases__ if issubclass(base, Exception)]
    own = [name + described(x) * (not inspect.isclass(x)) for name, x in members(value).items()]
    return " ".join([f"{signature(value) if is_constructed(value) else ''}:", *bases, *own])


def listing():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}{described(getattr(module, name))}"
    yield " ".join(["vyre.numpy:", *sorted(import_module("vyre.numpy").__all__)])
    for name, command in typer.main.get_command(_app([])).commands.items():
        yield " ".join(["$ vyre", name, *("/".join(each.opts) for each in command.params)])


def both_forms(pack, package, monkeypatch):
    """Returns the catalog of a stored pack as it was generated, and as its specs load today."""
    monkeypatch.syspath_prepend(pack)
    return import_module(package).CATALOG, load_catalog(pack / "specs", CATALOG)


def test_the_public_api_is_the_listed_one():
    assert [*listing()] == LISTING.read_text().splitlines()


def test_a_stored_pack_runs_as_generated(tmp_path):
    pack = shutil.copytree(STORED / "pack", tmp_path / "pack")
    environment = os.environ | {"VYRE_BACKEND": "reference"}
    tested = python("-m", "pytest", "-q", "stored_ops", cwd=pack, env=environment)
    assert "3 passed" in tested.stdout, tested.stdout


@pytest.mark.slow_for("lab.pairs")
@pytest.mark.parametrize("id", ["lab.mix", "lab.pairs"])
def test_the_specs_of_a_stored_pack_still_pass(tmp_path, id):
    pack = shutil.copytree(STORED / "pack", tmp_path / "pack")
    checked = capped("check", "--specs", "specs", id, cwd=pack)
    assert checked.returncode == 0, checked.stderr


def test_stored_rules_find_what_their_baseline_knows():
    rules = ("scan", "--rules", "rules.toml", "data.txt")
    found = [*map(json.loads, capped(*rules, "--json", cwd=STORED).stdout.splitlines())]
    stored = [*map(json.loads, (STORED / "baseline.jsonl").read_text().splitlines())]
    # The first match stops short of the end of its line, which its fingerprint now covers too.
    assert found[0].pop("fingerprint") != stored[0].pop("fingerprint")
    assert found == [each | {"key_id": None} for each in stored]
    assert capped(*rules, "--baseline", "baseline.jsonl", cwd=STORED).returncode == 0


def test_a_stored_redacted_baseline_needs_no_key():
    patterns = ("-i", "-e", "secret", "-e", r"KEY\w+")
    done = capped(
        "scan", *patterns, "--redact", "--baseline", "redacted.jsonl", "data.txt", cwd=STORED
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert "3 known from the baseline" in done.stderr


def test_stored_batches_layouts_contracts_and_waivers_open_whole(reference, monkeypatch):
    pack, field = STORED / "shapes", vyre.domain("finite_field", p=65521)
    for catalog in both_forms(pack, "stored_shapes", monkeypatch):
        bytesum = catalog.get("team.bytesum")
        assert bytesum(b"abc", offsets=[0, 1, 3]).tolist() == [97, 98 + 99]
        with pytest.raises(vyre.DataError, match="the offsets fall"):
            bytesum(b"abc", offsets=[0, 4, 3])
        mirrored = vyre.asarray([[1, 2, 3], [4, 5, 6]], "uint32")[:, ::-1]
        assert catalog.get("team.diagonal")(mirrored).tolist() == [3, 5]
        assert catalog.get("team.muladd")(vyre.asarray(-300, domain=field), 3).item() == 24482
        waivers = rules_for(bytesum, Library.beside(pack / "specs")).waivers
        assert [each.change for each in waivers] == ["and to or", "lt to le", "constant + 1"]


def test_a_stored_pack_with_the_keys_of_the_second_release_opens_whole(reference, monkeypatch):
    pack = STORED_V2 / "pack"
    library = Library.beside(pack / "specs")
    for catalog in both_forms(pack, "stored_v2", monkeypatch):
        triple, twice = catalog.get("lab.triple"), catalog.get("lab.twice")
        assert (triple(2), catalog.get("lab.triple@1")(6), triple.meaning) == (6, 6, "3 * (a % 4)")
        with pytest.raises(vyre.DataError, match="past the table"):
            triple([1, 6])
        (waiver,) = rules_for(triple, library).waivers
        assert (waiver.source, waiver.mutant) == ("helpers.lookup", "for k in range(5):")

        x = vyre.asarray([0.1, 0.2])
        catalog.get("lab.reversed")(x)[0] = 5
        assert x.tolist() == [0.1, 5]
        assert catalog.get("lab.row_sums")(np.uint8([[200, 200], [1, 2]])).tolist() == [400, 3]
        assert catalog.get("lab.squares")(n=4).tolist() == [0, 1, 4, 9]

        widths = vyre.asarray([7, 500], domain=catalog.domain("bottleneck", top=100))
        assert (widths.dtype, (widths + 9).tolist()) == (np.uint8, [9, 100])

        parity = check_goldens(reference, Subject(twice, library), [twice.settle({})])
        assert (twice.former_ulp, parity.goldens, parity.mismatches) == (1, 1, [])


@pytest.mark.parametrize(("name", "options"), [("baseline", ()), ("keyed", ("--redact",))])
def test_stored_baselines_of_the_second_release_hide_their_findings(name, options, monkeypatch):
    monkeypatch.setenv("VYRE_FINGERPRINT_KEY", "the key of the stored baseline")
    options += ("--rules", "rules.toml", "--rules", "gitleaks.toml", "--baseline", f"{name}.jsonl")
    done = capped("scan", *options, "files", cwd=STORED_V2 / "scan")
    assert (done.returncode, done.stdout) == (0, "")
    assert "8 known from the baseline" in done.stderr


def test_a_stored_program_with_the_types_of_the_second_release_runs(reference):
    blob = (STORED_V2 / "program.wire").read_bytes()
    program, config = vyre.ir.from_wire(blob), vyre.DispatchConfig()
    assert vyre.ir.to_wire(program) == blob
    (result,) = reference.dispatch(program, [np.uint32([0, 258]).tobytes()], config)
    assert np.frombuffer(result, np.uint32).tolist() == [256, 2845]
    with pytest.raises(vyre.VyreError, match="0x7 is unlucky"):
        reference.dispatch(program, [np.uint32([7]).tobytes()], config)


def test_a_stored_signed_certificate_is_intact_and_names_its_signer():
    made = certificate.read(STORED_V2 / "certificate.json")
    assert certificate.is_intact(made)
    assert certificate.passed(made)
    if not shutil.which("ssh-keygen"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no ssh-keygen")
    signers = signatures.read_signers(STORED_V2 / "allowed_signers")
    assert signatures.verify(made, signers).principal == "ada@example.org"


def test_a_stored_cache_file_is_read_for_its_key_and_no_other(tmp_path, monkeypatch):
    shutil.copytree(STORED / "cache", tmp_path / "vyre")
    # A checkout may be writable by its group, and such a cache is not trusted.
    for path in tmp_path.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.remembered("automata", b"stored", lambda: b"computed") == b"by version 1"
    assert cache.remembered("automata", b"other", lambda: b"computed") == b"computed"


def test_arrays_that_the_first_release_pickled_keep_their_domains(reference, monkeypatch):
    monkeypatch.syspath_prepend(STORED / "pack")
    bottleneck = import_module("stored_ops").domain("bottleneck", top=100)
    loaded = pickle.loads((STORED.with_name("pickles") / "0.1.0-domains.pickle").read_bytes())
    for residues, widths in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert (residues * vyre.asarray(3, domain=vyre.domain("finite_field", p=7))).tolist() == [
            2,
            6,
        ]
        assert (widths + vyre.asarray(9, domain=bottleneck)).tolist() == [9, 100]


def test_a_pack_keeps_the_names_that_it_froze_before_vyre_took_them(tmp_path, reference):
    specs, text = tmp_path / "specs", elementwise("a + 1", ["U32"]).replace("lab.op", "tensor.exp")
    domain = (STORED / "pack/specs/domains/bottleneck.toml").read_text()
    write(specs, domain.replace("bottleneck", "binary_field"), "domains/binary_field.toml")
    found = faults(specs, text, "tensor/exp/spec.toml")
    assert [each.id for each in found] == ["domain", "repeated-name"]

    for golden in ("tensor.exp/v1/cases.json", "tensor.add/v1/binary_field-100/U32.json"):
        write(tmp_path / "goldens", "{}", golden)
    catalog = load_catalog(specs, CATALOG)
    (own,) = (op for op in catalog.reachable() if op.id == "tensor.exp")
    assert (own(1), vyre.ops.tensor.exp(0.0)) == (2, 1)
    assert "kernel" in sources_of(own, Library.beside(specs)), "its mutants would not be checked"
    assert vyre.asarray(200, domain=catalog.domain("binary_field", top=100)).item() == 100
