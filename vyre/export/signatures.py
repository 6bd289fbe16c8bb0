"""How JavaScript sees a function's arguments and results, in plan.json and in index.d.mts."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from vyre.ir import Type
from vyre.plan.graph import Meta
from vyre.spec.layouts import UNKNOWN

MARK = "// Written by vyre's export. Do not edit."
"""The first line of index.mjs and of index.d.mts, by which a later export knows them."""

_DECLARATIONS = """{mark}

/** An argument or a result. An extent is null if it may differ from call to call. */
export interface Described {{
  readonly name: string;
  readonly dtype: string;
  readonly shape: readonly (number | null)[];
}}

/** A GPUDevice. So little of it is declared that no package of types is needed. */
export interface Device {{
  readonly queue: object;
  createComputePipelineAsync(descriptor: never): Promise<unknown>;
}}

/** A typed array with an ArrayBuffer of its own, in any version of TypeScript. */
export type Owned<T extends {{ slice(): unknown }}> = ReturnType<T["slice"]>;

export interface Exported {{
  /**
   * Runs {name}. Each array is flat, in row-major order.
   *
{arrays}
   */
  (...args: [{inputs}]): Promise<[{outputs}]>;
  readonly inputs: readonly Described[];
  readonly outputs: readonly Described[];
  /** Frees the constants on the device. Later calls fail. */
  destroy(): void;
}}

/** Compiles the shaders, uploads the constants, and returns the function. */
export function load(device: Device): Promise<Exported>;

/** An error whose message is its `problem`, and then its `fix`. */
export class VyreError extends Error {{
  readonly problem: string;
  readonly fix: string;
}}

/** An op has rejected its input at `offset`. In a batch, that counts from the start of `record`. */
export class DataError extends VyreError {{
  readonly offset: number;
  readonly record: number | null;
}}
"""


class Named(NamedTuple):
    """An argument or a result."""

    name: str
    meta: Meta


class Signature(NamedTuple):
    """The arrays that a function takes and returns, and the numbers that the export has fixed."""

    name: str
    inputs: Sequence[Named]
    outputs: Sequence[Named]
    fixed: Sequence[str]


def described(array: Named) -> dict[str, Any]:
    """Returns the entry of plan.json for an argument or a result, without its buffers."""
    type, meta = array.meta.type, array.meta
    return {
        "name": array.name,
        "dtype": type.row.numpy,
        "shape": [None if extent == UNKNOWN else extent for extent in meta.shape],
        "arrays": _typed_arrays(type),
        "length": meta.size * (1 + type.complex) if meta.known else None,
        "scalar": _is_scalar(meta),
    }


def declarations(signature: Signature) -> str:
    """Returns the text of index.d.mts."""
    arrays = (*signature.inputs, *signature.outputs)
    kinds = ((x.name, _typed_arrays(x.meta.type)[0]) for x in signature.outputs)
    return _DECLARATIONS.format(
        mark=MARK,
        name=_identifier(signature.name),
        arrays="\n".join(f"   * - {_identifier(x.name)}: {_summary(x)}" for x in arrays),
        inputs=", ".join(f"{_identifier(x.name)}: {_accepted(x.meta)}" for x in signature.inputs),
        outputs=", ".join(f"{_identifier(name)}: Owned<{kind}>" for name, kind in kinds),
    )


def _typed_arrays(type: Type) -> list[str]:
    """Returns the classes that may hold an array of a type. A result has the first."""
    part = type.part
    if part.floating and part.size > 2:
        return [f"Float{part.bits}Array"]
    name = f"{'Big' * (part.size == 8)}{'Int' if part.signed else 'Uint'}{8 * part.size}Array"
    others = {Type.U8: ["Uint8ClampedArray"], Type.F16: ["Float16Array"]}
    return [name, *others.get(type, ())]


def _is_scalar(meta: Meta) -> bool:
    """Returns whether a number may stand for the array. A 16-bit float is given as its bits."""
    return not meta.shape and not meta.type.complex and meta.type not in (Type.F16, Type.BF16)


def _accepted(meta: Meta) -> str:
    # Only recent libraries of TypeScript declare Float16Array.
    half = '{ readonly [Symbol.toStringTag]: "Float16Array" }'
    kinds = [half if each == "Float16Array" else each for each in _typed_arrays(meta.type)]
    if _is_scalar(meta):
        kinds += ["boolean"] if meta.type is Type.BOOL else ["number", "bigint"]
    return " | ".join(kinds)


def _summary(array: Named) -> str:
    extents = ("?" if each == UNKNOWN else str(each) for each in array.meta.shape)
    return f"{array.meta.type.row.numpy}[{', '.join(extents)}]"


def _identifier(name: str) -> str:
    word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return word if word[:1].isalpha() else f"_{word}"
