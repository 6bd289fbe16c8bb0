"""The run command: an op on files."""

import ast
import mmap
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, BinaryIO

import numpy as np
import typer

import vyre
from vyre.calls.calling import queue
from vyre.errors import VyreError, suggest
from vyre.files import write
from vyre.ir.floats import is_float
from vyre.ir.types import type_of
from vyre.spec.definition import BATCHED
from vyre_tools.cli.choosing import SpecsOption, find_op
from vyre_tools.cli.common import (
    AdapterOption,
    BackendOption,
    JsonOption,
    destinations,
    print_json,
    using,
    working,
)


def run(
    id: Annotated[str, typer.Argument(help="An op's id, with @VERSION if need be.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="One per input, offsets last: .npy or raw elements; - is stdin."),
    ] = None,
    output: Annotated[
        list[Path] | None, typer.Option("-o", "--output", help="One per output: .npy or raw bytes.")
    ] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option("-p", "--parameter", help="NAME=VALUE, as in op=max, axes=1,0 or T=I64."),
    ] = None,
    specs: SpecsOption = None,
    backend: BackendOption = None,
    adapter: AdapterOption = None,
    json: JsonOption = False,
) -> None:
    """Run an op on files. Without -o, print the result with one number or row on each line."""
    spec, files = find_op(id, specs), files or []
    named = _parameters(spec, parameters or ())
    chosen = spec.settle({name: named.pop(name) for name in spec.types if name in named})
    unfilled = [port for port in spec.inputs if port.name not in named]
    chosen |= named | {BATCHED: bool(spec.offsets) and len(files) == len(unfilled)}
    inputs, outputs = (
        [p for p in spec.inputs_for(chosen) if p in unfilled],
        spec.outputs_for(chosen),
    )
    inputs = [p for k, p in enumerate(inputs) if k < len(files) or p.default is None]
    if len(outputs) > 1 and not (output or json):
        problem = f"{spec.id} gives " + " and ".join(port.name for port in outputs)
        raise VyreError(problem, "pass -o once for each, or --json")
    for what, ports, paths in (("input", inputs, files), ("output", outputs, output or None)):
        if paths is not None and len(paths) != len(ports):
            fix = f"give one file for each {what}: " + ", ".join(port.name for port in ports)
            fix += "; a number may be given as -p NAME=VALUE" * any(p.per_record for p in ports)
            raise VyreError(f"{spec.id} got {len(paths)} {what} files", fix)
    for path, port in zip(files, inputs, strict=True):
        named[port.name] = _read(path, port.name, spec.input_type(port, chosen))
    places = destinations(*output or ())
    with using(backend, adapter), working(f"running {spec.id}"):
        results = [each.numpy() for each in queue(spec, (), named)]
    if output:
        saved = zip(places, output, results, strict=True)
        write({place: partial(_save, path, result) for place, path, result in saved})
    elif json:
        print_json({port.name: each.tolist() for port, each in zip(outputs, results, strict=True)})
    elif [port.type for port in outputs] == ["Bytes"]:
        sys.stdout.buffer.write(results[0].tobytes())
    else:
        in_rows = results[0].ndim > 1 and (spec.shaped or outputs[0].columns)
        table = results[0].reshape(-1, (in_rows and results[0].shape[-1]) or 1)
        rows = table if is_float(table.dtype) else (table + np.uint8(0)).tolist()
        sys.stdout.writelines(" ".join(map(str, row)) + "\n" for row in rows)


def _parameters(spec: vyre.OpSpec, texts: Sequence[str]) -> dict[str, Any]:
    kinds = dict.fromkeys(spec.types, "type") | {each.name: each.kind for each in spec.parameters}
    kinds |= {port.name: "value" for port in spec.inputs if port.per_record}
    named: dict[str, Any] = {}
    for text in texts:
        name, _, value = text.partition("=")
        if name not in kinds:
            fix = suggest(name, kinds) if kinds else "leave it out"
            raise VyreError(f"{spec.id} has no parameter {name!r}", fix)
        named[name] = value
        if kinds[name] == "flag":
            named[name] = {"true": True, "false": False}.get(value.casefold(), value)
        elif kinds[name] == "value" and value.removeprefix("-").isdecimal():
            named[name] = int(value)
        elif kinds[name] in ("value", "shaping"):
            with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
                named[name] = ast.literal_eval(value.title())
    return named


def _read(path: Path, name: str, type: vyre.ir.Type) -> Any:
    # An op on bytes hashes or decodes a file as it is, whatever its name.
    if path.suffix.casefold() == ".npy" and type is not vyre.ir.Type.BYTES:
        try:
            return np.load(path, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise VyreError(
                f"{path} is not an array: {error}", "write it with numpy.save"
            ) from None
    data = sys.stdin.buffer.read() if str(path) == "-" else _contents(path)
    if len(data) % type.size:
        problem = f"{path}, the input {name}, has {len(data):,} bytes: not a whole number of {type}"
        raise VyreError(problem, f"pass a multiple of {type.size} bytes, or a .npy file")
    return np.frombuffer(data, type.dtype)


def _contents(path: Path) -> bytes | mmap.mmap:
    with path.open("rb") as file:
        try:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (ValueError, OSError):
            # Empty files, pipes and the like cannot be mapped.
            return file.read()


def _save(path: Path, result: Any, file: BinaryIO) -> None:
    if path.suffix.casefold() != ".npy":
        file.write(result.tobytes())
    elif (type := type_of(result.dtype)) and type.extends_numpy:
        raise VyreError(f"{path} cannot hold {type}", "use another suffix, for raw bytes")
    else:
        # Given a real file, NumPy would seek in it, which a pipe does not allow.
        np.save(SimpleNamespace(write=file.write), result)
