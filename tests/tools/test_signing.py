"""Signed certificates, with keys and an agent that are made for the test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import vyre_conform
from vyre import ops
from vyre_conform.certification import certificate
from vyre_conform.certification.invariants import STORED

FILE = Path("c.json")
CERTIFY = ("certify", "--ops", "primitive.bitwise.xor", "-o", FILE)
VERIFY = ("verify-cert", FILE, "--signers", "signers")


def make_key(name, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", name], check=True)
    return Path(f"{name}.pub").read_text()


def rewrite(change):
    made = json.loads(FILE.read_text())
    change(made)
    FILE.write_text(json.dumps(certificate.sealed(made)))


def sign_by_hand(made, namespace):
    del made["signature"]
    command = ["ssh-keygen", "-q", "-Y", "sign", "-n", namespace, "-f", "ada"]
    message = certificate.sealed(made)["sha256"]
    made["signature"] = subprocess.check_output(command, input=message, text=True)


@pytest.fixture
def runs(vyre_command, monkeypatch):
    """The runs of `certify`. Each gives the stored certificate, which is made current."""
    if not shutil.which("ssh-keygen"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no ssh-keygen")
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    made, started = certificate.read(STORED / "certificate-v1.json"), []
    for record in made["ops"]:
        record["hash"] = certificate.op_hash(ops.get(record["id"], record["version"]))

    def certify(*args, **_):
        started.append(args)
        return certificate.sealed(made)

    monkeypatch.setattr(vyre_conform, "certify", certify)
    Path("signers").write_text(
        f"bob@example.org {make_key('bob')}ada@example.org {make_key('ada')}"
    )
    return started


@pytest.fixture
def signed(runs, vyre_command):
    assert vyre_command(*CERTIFY, "--sign", "ada").status == 0
    return vyre_command


def test_verifying_names_the_signer_or_says_that_it_did_not_check(signed):
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", "ada"], text=True).split()[1]
    verified = signed(*VERIFY)
    assert verified.status == 0
    assert f"signature: good, by ada@example.org with ED25519 key {fingerprint}\n" in verified.out
    assert json.loads(signed(*VERIFY, "--json").out)["signer"]["principal"] == "ada@example.org"
    unchecked = signed("verify-cert", FILE)
    assert (unchecked.status, "signature: not checked" in unchecked.out) == (0, True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda made: made["backend"].update(id="other"), "not made for this certificate"),
        (lambda made: made.update(note="added"), "not made for this certificate"),
        (lambda made: made.update(signature="\ud800"), "not made for this certificate"),
        (lambda made: sign_by_hand(made, "git"), "not made for this certificate"),
        (lambda made: made.pop("signature"), "it is not signed"),
    ],
)
def test_an_edit_fails_though_the_hash_is_recomputed(signed, change, words):
    rewrite(change)
    refused = signed(*VERIFY)
    assert (refused.status, words in refused.err) == (1, True)
    assert refused.out.startswith("intact: yes\nsignature: BAD")
    assert signed("matrix", FILE, "--signers", "signers").status == 1


def test_the_message_and_the_namespace_are_those_of_the_manual(signed):
    rewrite(lambda made: sign_by_hand(made, "vyre-certificate"))
    assert signed(*VERIFY).status == 0


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("", 1),
        ("ada {bob}", 1),
        ('ada namespaces="git" {ada}', 1),
        ('ada valid-before="20200101" {ada}', 1),
        ('\ufeff# Ours\r\nada,*@example.org namespaces="git,vyre-certificate" {ada}', 0),
    ],
)
def test_only_an_allowed_signer_counts(signed, line, status):
    keys = {name: Path(f"{name}.pub").read_text() for name in ("ada", "bob")}
    Path("signers").write_text(line.format(**keys))
    outcome = signed(*VERIFY)
    assert (outcome.status, "not an allowed signer's" in outcome.err) == (status, bool(status))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reformatting_keeps_a_signature(signed, encoding):
    text = json.dumps(json.loads(FILE.read_text()), indent=4, sort_keys=True)
    FILE.write_text(text, encoding, newline="\r\n")
    assert signed(*VERIFY).status == 0


def test_a_repeated_key_is_refused(signed):
    FILE.write_text(FILE.read_text().replace('"backend": {', '"backend": {"id": "other",', 1))
    refused = signed(*VERIFY)
    assert (refused.status, "the key 'id' more than once" in refused.err) == (2, True)


@pytest.mark.parametrize("key", ["missing", "signers", "public.pub", "."])
def test_a_key_that_cannot_sign_is_found_before_the_run(runs, vyre_command, key):
    shutil.copy("ada.pub", "public.pub")
    refused = vyre_command(*CERTIFY, "--sign", key)
    assert (refused.status, "cannot sign" in refused.err, runs) == (2, True, [])


def test_so_are_a_missing_ssh_keygen_and_a_missing_output(runs, vyre_command, monkeypatch):
    assert "pass -o FILE" in vyre_command("certify", "--sign", "ada").err
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert "need ssh-keygen" in vyre_command(*CERTIFY, "--sign", "ada").err
    assert runs == []


def test_a_certificate_outlives_a_failure_to_sign(runs, vyre_command, monkeypatch):
    certify = vyre_conform.certify

    def lose_the_key(*args, **named):
        Path("ada").unlink()
        return certify(*args, **named)

    monkeypatch.setattr(vyre_conform, "certify", lose_the_key)
    failed = vyre_command(*CERTIFY, "--sign", "ada", "--json")
    assert (failed.status, "finished, but unsigned" in failed.err) == (2, True)
    assert failed.out == FILE.read_text()
    assert vyre_command("sign-cert", FILE, "bob").status == 0
    assert "by bob@example.org" in vyre_command(*VERIFY).out


def test_a_key_may_have_a_passphrase(runs, vyre_command, monkeypatch):
    Path("signers").write_text(f"eve {make_key('eve', 'open sesame')}")
    (asking := Path("ask").resolve()).write_text("#!/bin/sh\necho open sesame\n")
    asking.chmod(0o700)
    monkeypatch.setenv("SSH_ASKPASS", str(asking))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    assert vyre_command(*CERTIFY, "--sign", "eve").status == 0
    assert vyre_command(*VERIFY).status == 0


def test_a_key_may_be_in_an_agent(runs, vyre_command, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", "agent")
    with subprocess.Popen(["ssh-agent", "-D", "-a", "agent"], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", "ada"], check=True)
            Path("ada").unlink()
            assert vyre_command(*CERTIFY, "--sign", "ada.pub").status == 0
        finally:
            agent.terminate()
    assert vyre_command(*VERIFY).status == 0
