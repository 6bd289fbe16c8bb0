"""Certificates as documents: reading, verifying and rendering them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jsonschema

import vyre
from vyre.codegen.templates import environment
from vyre.errors import VyreError
from vyre.frontend.settings import variants_for
from vyre.resources import SPECS
from vyre.spec.contracts import arithmetic_of
from vyre.spec.documents.text import escaped, read_text
from vyre_conform.cases.goldens import digest

FORMAT = 1
SCHEMA = SPECS / "schema" / "certificate.schema.json"
MAX_BYTES = 16 << 20

OF_THE_LIBRARY = ("I6", "I9", "I15")
"""The invariants that run nothing on the backend, and so are no evidence about it."""

Certificate = dict[str, Any]


def op_hash(op: vyre.OpSpec) -> str:
    """Returns a hash of an op's identity, laws, signature, texts, programs and shaders."""
    forms = (None, *(each.name for each in variants_for(op, op.settle({}))))
    said = (op.key, op.laws, op.types, op.inputs, op.outputs, op.parameters, op.window, op.ulp)
    texts = (op.kernel, op.helpers, op.intrinsic, op.constants, op.buffers, op.passes, op.variants)
    tensors = (op.layout, op.helper_layouts, op.contracts, op.ulp_of, arithmetic_of(op))
    built = [(vyre.ir.to_wire(op.program(variant=form)), op.wgsl(variant=form)) for form in forms]
    return hashlib.sha256(repr((said, op.restrictions, texts, tensors, built)).encode()).hexdigest()


def registry_hash(hashes: Iterable[str]) -> str:
    """Returns one hash for a set of ops, given the hash of each."""
    return hashlib.sha256(" ".join(sorted({*hashes})).encode()).hexdigest()


def sealed(content: Mapping[str, Any]) -> Certificate:
    """Returns the content as plain JSON values, with its own hash added."""
    plain: Certificate = json.loads(json.dumps(content))
    return plain | {"sha256": digest(plain)}


def is_intact(certificate: Certificate) -> bool:
    """Returns whether a certificate matches its hash. That detects damage, but anyone can
    recompute the hash: only a signature detects forgery.
    """
    return bool(certificate["sha256"] == digest(certificate))


def label(record: Mapping[str, Any]) -> str:
    """Returns the label of a record's op."""
    return "{id}@{version}".format(**record) + f" over {record.get('domain')}" * (
        "domain" in record
    )


def about(invariant: Mapping[str, Any]) -> str:
    """Returns "backend" or "library". A certificate of 0.1.0 does not say which, but its ids do."""
    by_id = "library" if invariant["id"] in OF_THE_LIBRARY else "backend"
    return str(invariant.get("about", by_id))


def outdated(certificate: Certificate, ops: Iterable[vyre.OpSpec]) -> list[str]:
    """Returns the ops of a certificate that are missing from `ops`, or have changed."""
    today = {op.label: op for op in ops}
    keys = {label(each): each["hash"] for each in certificate["ops"]}
    return [key for key, hash in keys.items() if key not in today or op_hash(today[key]) != hash]


def passed(certificate: Certificate) -> bool:
    """Returns whether a certificate, as `certify` returns it, ran some op and has no failure."""
    ran = [each for each in certificate["ops"] if not each["unsupported"]]
    return bool(ran) and not any(each["failures"] for each in (*ran, *certificate["invariants"]))


def read(path: Path) -> Certificate:
    """Reads a certificate, intact or not. Raises VyreError unless it matches the schema."""
    fix = "pass a file that `vyre certify -o` wrote"
    try:
        text = read_text(path, MAX_BYTES, fix)
        certificate: Certificate = json.loads(text, object_pairs_hook=_with_unique_keys)
    except (ValueError, RecursionError) as error:
        raise VyreError(f"{path} is not valid JSON: {error}", fix) from None
    match certificate:
        case {"format": int(later)} if later > FORMAT:
            raise VyreError(f"{path} is of format {later}", "upgrade vyre")
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    for fault in validator.iter_errors(certificate):
        said = fault.message.replace(repr(fault.instance), f"{fault.instance!r:.60}")
        raise VyreError(f"{path} is not a certificate: {said:.200}, at {fault.json_path:.80}", fix)
    if any(each["adapter"] >= len(certificate["adapters"]) for each in certificate["ops"]):
        raise VyreError(f"{path} is not a certificate: an op's adapter is missing", fix)
    return certificate


def _with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated key, of which another reader might take the value that was not signed."""
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!a:.60} more than once")
    return found


def to_text(certificate: Certificate) -> str:
    """Returns a summary of a certificate for a terminal."""
    lines = _render("certificate.txt.j2", certificate).split("\n")
    return "\n".join(map(escaped, lines))


def to_html(certificate: Certificate) -> str:
    """Returns a certificate as a self-contained page, with all quoted text escaped."""
    return _render("certificate.html.j2", certificate)


def _render(template: str, certificate: Certificate) -> str:
    def statuses(ops: Iterable[Mapping[str, Any]]) -> Counter[str]:
        return Counter(law["status"] for op in ops for law in op["laws"])

    invariants = {
        subject: [each for each in certificate["invariants"] if about(each) == subject]
        for subject in ("backend", "library")
    }
    functions = {"statuses": statuses, "label": label}
    page = environment().get_template(template)
    return page.render(functions, c=certificate, invariants=invariants, passed=passed(certificate))
