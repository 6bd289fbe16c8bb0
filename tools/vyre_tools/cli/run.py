"""The run command: an op on files."""

import ast
import mmap
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import vyre
from vyre.errors import VyreError, suggest
from vyre.ir.floats import is_float
from vyre.lang.definition import BATCHED
from vyre.lang.statements import input_type
from vyre.runtime.calls import queue
from vyre_tools.cli.common import (
    AdapterOption,
    BackendOption,
    JsonOption,
    find_op,
    print_json,
    using,
    working,
)


def run(
    id: Annotated[str, typer.Argument(help="An op's id, with @VERSION if need be.")],
    files: Annotated[
        list[Path],
        typer.Argument(help="One an input, offsets last: .npy, or raw elements; - is stdin."),
    ],
    output: Annotated[
        list[Path] | None, typer.Option("-o", "--output", help="One an output: .npy, or raw bytes.")
    ] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option("-p", "--parameter", help="NAME=VALUE, as in op=max, axes=1,0 or T=I64."),
    ] = None,
    backend: BackendOption = None,
    adapter: AdapterOption = None,
    json: JsonOption = False,
) -> None:
    """Run an op on files. Without -o it prints a number, or a row, a line."""
    spec = find_op(id)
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
    for what, ports, paths in (("input", inputs, files), ("output", outputs, output)):
        if paths and len(paths) != len(ports):
            fix = f"give one file for each {what}: " + ", ".join(port.name for port in ports)
            raise VyreError(f"{spec.id} got {len(paths)} {what} files", fix)
    for path, port in zip(files, inputs, strict=True):
        named[port.name] = _read(path, input_type(spec, port.type, chosen))
    with using(backend, adapter), working(f"running {spec.id}"):
        results = [each.numpy() for each in queue(spec, (), named)]
    if output:
        for path, result in zip(output, results, strict=True):
            _write(path, result)
    elif json:
        print_json({port.name: each.tolist() for port, each in zip(outputs, results, strict=True)})
    elif [port.type for port in outputs] == ["Bytes"]:
        sys.stdout.buffer.write(results[0].tobytes())
    else:
        table = results[0].reshape(
            -1,
            results[0].shape[-1] or 1
            if results[0].ndim > 1 and (spec.shaped or outputs[0].columns)
            else 1,
        )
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


def _read(path: Path, type: vyre.ir.Type) -> Any:
    # An op on bytes hashes or decodes a file as it is, whatever its name.
    if path.suffix.casefold() == ".npy" and type is not vyre.ir.Type.BYTES:
        try:
            return np.load(path, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise VyreError(f"{path} is no array: {error}", "write it with numpy.save") from None
    data = sys.stdin.buffer.read() if str(path) == "-" else _contents(path)
    if len(data) % type.size:
        problem = f"{path} has {len(data):,} bytes, which is no whole number of {type} elements"
        raise VyreError(problem, f"pass a multiple of {type.size} bytes, or a .npy file")
    return np.frombuffer(data, type.dtype)


def _contents(path: Path) -> bytes | mmap.mmap:
    with path.open("rb") as file:
        try:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (ValueError, OSError):
            # Empty files, pipes and the like cannot be mapped.
            return file.read()


def _write(path: Path, result: Any) -> None:
    """A regular file is replaced in one step, so it may be an input, and a failure spares it."""
    special = path.exists() and not path.is_file()
    target = path if special else path.resolve()
    draft = target if special else target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if path.suffix.casefold() == ".npy" and result.dtype.name == "bfloat16":
                raise VyreError(f"{path} cannot hold BF16", "use another suffix, for raw bytes")
            if path.suffix.casefold() == ".npy":
                np.save(file, result)
            else:
                file.write(result.tobytes())
        if not special:
            draft.replace(target)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        if not special and draft.exists():
            draft.unlink()
