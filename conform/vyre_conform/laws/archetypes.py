"""The archetypes of ops: the signature that each one allows, and how many laws it requires."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Archetype:
    """What a spec of this archetype must look like. A field of None or () allows anything."""

    elementwise: bool | None
    inputs: int | None = None
    laws: int = 0
    first_input: str | None = None
    outputs: tuple[str, ...] = ()


_TRUTH = ("U32", "Bool")

ARCHETYPES = {
    "binary-bitwise": Archetype(True, inputs=2, laws=2),
    "unary-bitwise": Archetype(True, inputs=1, laws=1),
    "binary-arithmetic": Archetype(True, inputs=2, laws=1),
    "unary-arithmetic": Archetype(True, inputs=1),
    "binary-comparison": Archetype(True, inputs=2, outputs=(*_TRUTH, "I32")),
    "binary-logical": Archetype(True, inputs=2, outputs=_TRUTH),
    "unary-logical": Archetype(True, inputs=1, outputs=_TRUTH),
    "ternary": Archetype(True, inputs=3),
    "elementwise": Archetype(True),
    "hash-bytes-to-u32": Archetype(False, first_input="Bytes", outputs=("U32",)),
    "hash-bytes-to-u64": Archetype(False, first_input="Bytes", outputs=("U64",)),
    "decode-bytes-to-bytes": Archetype(False, first_input="Bytes", outputs=("Bytes",)),
    "compression-bytes-to-bytes": Archetype(False, first_input="Bytes", outputs=("Bytes",)),
    "match-bytes-pattern": Archetype(False, first_input="Bytes"),
    "graph-reachability": Archetype(False),
    "tokenize-bytes": Archetype(False, first_input="Bytes"),
    "rule-bytes-to-bool": Archetype(False, first_input="Bytes", outputs=("Bool",)),
    "collection": Archetype(False),
    "tensor": Archetype(None),
}
