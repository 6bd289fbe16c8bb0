"""Each planted fault loses the right level, and a certificate shows what was done to it."""

import json
from dataclasses import replace

import jsonschema
import pytest

import vyre
from tests.support import faulty
from vyre import ops
from vyre_conform import cases, certify
from vyre_conform.certification import certificate, grading, invariants, tasks
from vyre_conform.certification.invariants import STORED

ADD, XOR = ops.get("primitive.math.add"), ops.get("primitive.bitwise.xor")
STORED_CERTIFICATE = STORED / "certificate-v1.json"

pytestmark = pytest.mark.usefixtures("few_witnesses")


def broken(made):
    return {each["id"] for each in made["invariants"] if each["failures"]}


def test_a_sound_outside_backend_reaches_l4():
    made = certify("tests.support.faulty:Sound", [ADD])
    jsonschema.validate(made, json.loads(certificate.SCHEMA.read_text()))
    assert [track["level"] for track in made["tracks"].values()] == ["L4", None, None]
    assert {law["status"] for law in made["ops"][0]["laws"]} == {"proved"}
    assert [each["id"] for each in made["invariants"]] == [f"I{k}" for k in range(1, 16)]
    assert certificate.is_intact(made)


@pytest.mark.slow_for("AtAllOnes", "InGroupsOfOne")
@pytest.mark.parametrize(
    ("backend", "size"),
    [(faulty.OneBit, None), (faulty.AtAllOnes, None), (faulty.InGroupsOfOne, 1)],
)
def test_a_wrong_result_loses_every_level_and_can_be_reproduced(backend, size):
    made = certify(backend, [ADD])
    assert made["tracks"]["integer"]["level"] is None
    stored = made["ops"][0]["failures"][0]["case"]
    case = cases.Case(stored["settings"], tuple(map(bytes.fromhex, stored["inputs"])))
    program = ADD.program(workgroup_size=size)
    assert cases.dispatch(backend(), ADD, program, case) != cases.dispatch(
        faulty.Sound(), ADD, program, case
    )


@pytest.mark.slow_for("Flaky", "OnLongInputs")
@pytest.mark.parametrize(
    ("backend", "level", "invariant"),
    [
        (faulty.Flaky, None, "I1"),
        (faulty.OnLongInputs, "L1", None),
        (faulty.WhenFused, "L2", "I2"),
        (faulty.LosingAtomics, "L3", "I7"),
    ],
)
def test_a_subtler_fault_loses_its_own_level(backend, level, invariant):
    made = certify(backend, [ADD])
    assert made["tracks"]["integer"]["level"] == level
    assert invariant is None or invariant in broken(made)
    assert not certificate.passed(made)


@pytest.mark.slow_for("hangs")
@pytest.mark.parametrize(
    ("backend", "words"), [(faulty.Crashing, "crashes"), (faulty.Hanging, "hangs")]
)
def test_a_death_is_a_finding_and_the_run_goes_on(backend, words):
    made = certify(backend, [ADD, XOR], deadline=8 if words == "hangs" else 60)
    (failure,) = made["ops"][0]["failures"]
    assert words in failure["message"]
    assert [len(data) for data in failure["case"]["inputs"]] == [8, 8]
    assert (made["tracks"]["integer"]["level"], made["ops"][1]["failures"]) == (None, [])
    assert "I11" in broken(made)


def test_an_unsupported_op_is_listed_and_a_fast_run_claims_nothing():
    made = certify(faulty.Declining, [ADD, XOR], "fast")
    assert made["ops"][0]["unsupported"] == "it cannot add"
    assert made["tracks"]["integer"] == {"ops": 1, "reached": "L4", "level": None}
    text = certificate.to_text(made)
    assert "unsupported: primitive.math.add@1, on the integer track: it cannot add" in text
    assert "FAILED" not in text


@pytest.mark.slow_for("Leaking")
@pytest.mark.parametrize(
    ("backend", "invariant"), [(faulty.Leaking, "I10"), (faulty.DecliningThenWrong, "I5")]
)
def test_a_fault_that_only_an_invariant_shows(backend, invariant):
    assert broken(certify(backend, XOR, "fast")) == {invariant}


def test_an_invariant_that_is_declined_is_not_claimed_and_fails_nothing():
    made = certify(faulty.Elementwise, ADD)
    assert (made["tracks"]["integer"]["level"], certificate.passed(made)) == ("L3", True)
    assert "unsupported: I7, atomics are consistent" in certificate.to_text(made)


@pytest.mark.slow_for("IgnoringOffsets")
@pytest.mark.parametrize(
    ("backend", "sound"),
    [(faulty.Resident, True), (faulty.NeverLaunching, False), (faulty.IgnoringOffsets, False)],
)
def test_a_resident_backend_is_held_to_the_path_that_calls_take(backend, sound):
    made = certify(backend, [ops.get("hash.rolling")], "fast")
    assert (not made["ops"][0]["failures"], certificate.passed(made)) == (sound, sound)


@pytest.mark.parametrize("backend", ["nonesuch", "no.such:module", lambda: None, faulty.Sound()])
def test_a_backend_that_does_not_open_is_an_error(backend):
    with pytest.raises(vyre.VyreError, match="Fix: "):
        certify(backend, [ADD])


def test_a_swapped_kernel_makes_a_certificate_outdated_and_leaves_it_intact():
    made = certificate.sealed(
        {"ops": [{"id": XOR.id, "version": 1, "hash": certificate.op_hash(XOR)}]}
    )
    assert certificate.outdated(made, [XOR]) == []
    assert certificate.outdated(made, [replace(XOR, kernel="a | b")]) == [XOR.key]
    assert certificate.is_intact(made)


def test_what_a_spec_or_a_backend_says_stays_text_in_the_page():
    made = certificate.read(STORED_CERTIFICATE)
    made["ops"][0]["summary"] = made["backend"]["id"] = "<script>alert(1)</script>"
    page = certificate.to_html(made)
    assert "<script" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize("backend", [faulty.WrongThenDeclining, faulty.ReturningNothing])
def test_neither_declining_nor_a_malformed_reply_hides_a_failure(backend):
    records = certify(backend, [ops.get("tensor.neg")], "fast")["ops"]
    assert [(bool(each["failures"]), each["unsupported"]) for each in records] == [(True, None)] * 2


def test_a_fault_of_the_library_fails_the_certificate_but_costs_the_backend_no_level(monkeypatch):
    (_, program), *_ = invariants.INVALID
    monkeypatch.setattr(invariants, "INVALID", [("another-rule", program)])
    made = certify(faulty.Sound, XOR, "fast")
    library = [each["id"] for each in made["invariants"] if each["about"] == "library"]
    assert (library, broken(made)) == (["I6", "I9", "I15"], {"I6"})
    assert (made["tracks"]["integer"]["reached"], certificate.passed(made)) == ("L4", False)
    assert "FAILED in the library, not the backend: I6" in certificate.to_text(made)


def test_a_stored_certificate_shows_the_librarys_invariants_apart():
    made = certificate.read(STORED_CERTIFICATE)
    text = certificate.to_text(made)
    assert "of the backend: 12 of 12 hold\n" in text
    assert "of the library: 3 of 3 hold (I6, I9, I15)" in text
    backend, library = certificate.to_html(made).split("Invariants of the library")
    assert ("<th>I6<" in backend, "<th>I6<" in library, "<th>I7<" in backend) == (False, True, True)


@pytest.mark.slow
def test_the_shares_of_an_ops_settings_make_the_records_of_one_task(monkeypatch):
    def verdicts(shares):
        effort = grading.STRENGTHS["standard"]._replace(shares=shares)
        monkeypatch.setitem(grading.STRENGTHS, "standard", effort)
        made = certify(faulty.WrongInDoubles, ops.get("tensor.transpose"))
        return made["ops"], [each["level"] for each in made["tracks"].values()], broken(made)

    monkeypatch.setattr(tasks, "OF_AN_ADAPTER", {})
    assert (whole := verdicts(1)) == verdicts(16)
    assert whole[1:] == (["L3", None, None], {"I13"})


def test_a_resumed_run_repeats_only_what_failed_or_has_changed(tmp_path, monkeypatch):
    def run(specs, **options):
        ran.clear()
        return certify(faulty.OneBit, specs, "fast", **options)["ops"]

    ran, check = [], tasks.TaskRunner._op
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(tasks.TaskRunner, "_op", lambda *x: ran.append(x[1]) or check(*x))
    monkeypatch.setattr(tasks, "OF_AN_ADAPTER", {})
    first = run([ADD, XOR])
    assert (run([ADD, XOR], resume=True), ran) == (first, [0])
    for specs, options in (
        ([XOR], {}),
        ([XOR], {"resume": True, "seed": 1}),
        ([replace(XOR, kernel="b ^ a")], {"resume": True}),
    ):
        run(specs, **options)
        assert ran == [0]


def test_a_failure_erases_an_earlier_pass_from_what_is_resumed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(tasks, "OF_AN_ADAPTER", {})
    runs = (faulty.Sound, False), (faulty.OneBit, False), (faulty.OneBit, True)
    made = [certify(backend, ADD, "fast", resume=resume) for backend, resume in runs]
    assert [*map(certificate.passed, made)] == [True, False, False]
