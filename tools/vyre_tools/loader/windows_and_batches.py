"""Checks how a spec divides its inputs into windows and into records."""

from collections.abc import Iterator

from vyre.errors import suggest
from vyre.spec.definition import Definition
from vyre.spec.documents.document import Document
from vyre.spec.documents.positions import Path
from vyre_tools.loader.findings import Finding, output_path


def check_window(_: Document, op: Definition) -> Iterator[Finding]:
    """Yields whatever would make a result in windows differ from the result in one launch."""
    if (window := op.window) is None:
        return
    ports = {port.name: port for port in (*op.required_inputs, *op.outputs)}
    inputs = [port.name for port in op.inputs if port.name in window.split]
    for k, name in enumerate(window.split):
        path, port = ("window", "split", k), ports.get(name)
        if port is None:
            yield path, f"there is no input or output {name!r}", suggest(name, ports)
        elif not inputs:
            yield path, "the window cuts no input", "add one to split"
        elif name not in inputs and not (port.like in inputs or port.length or port.counted):
            yield path, f"{name} has no length to append", "give it one, or take it out of split"
    if bool(window.merge) != bool(window.runs):
        yield ("window",), "a merge and its runs go together", "give both"
    whole = [
        p.name
        for p in op.outputs
        if p.name not in (*window.split, *window.runs) and not (p.cuts or p.masks)
    ]
    for name in whole if window.split and not window.carry else ():
        problem = f"{name} would hold only what the last window gives"
        yield ("window",), problem, "split it, or carry it from one window to the next"
    for scratch in (op.buffers, *(each.buffers for each in op.variants if each.passes)):
        names = [port.name for port in scratch]
        for name, origin in window.carry.items():
            if origin not in (sources := [*whole, *names]):
                fix = suggest(origin, sources, "name a whole output, or a buffer of every variant")
                yield ("window", "carry", name), f"{origin!r} cannot be carried", fix
        for k, name in enumerate(window.runs):
            if name not in (sources := [*(port.name for port in op.outputs), *names]):
                yield ("window", "runs", k), f"there is no buffer {name!r}", suggest(name, sources)


def check_batch(document: Document, op: Definition) -> Iterator[Finding]:
    """Yields inconsistencies between offsets, per-record values and masks."""
    inputs = [port.name for port in op.required_inputs]
    flat = [port.name for port in op.outputs if port.length or port.counted]
    add_offsets = 'end the inputs with { name = "offsets", type = "I64", cuts = "data" }'
    for k, port in enumerate(op.inputs):
        path: Path = ("signature", "inputs", k)
        if port.cuts and (port is not op.offsets or port.type != "I64" or op.elementwise):
            yield path, "offsets are the last input of an op with passes, and I64", add_offsets
        elif port.cuts and port.cuts not in inputs:
            yield (*path, "cuts"), f"there is no input {port.cuts!r}", suggest(port.cuts, inputs)
        elif port.per_record and not op.offsets:
            yield path, f"{port.name} is per record, and the op has no records", add_offsets
    masking = any(p.name == "errors" and "mask" in p.choices for p in op.parameters)
    for k, port in enumerate(op.outputs):
        path, other = output_path(document, k), port.cuts or port.masks
        if (other or port.per_record) and not op.offsets:
            yield path, f"{port.name} is of records, and the op has none", add_offsets
        elif other and other not in flat:
            yield (
                path,
                f"there is no flat output {other!r}",
                suggest(other, flat, "give it a length"),
            )
        elif other and port.type != (wanted := "I64" if port.cuts else "Bool"):
            yield path, f"{port.name} is {port.type}", f"make it {wanted}"
        elif port.masks and not masking:
            fix = 'add the parameter errors = { choices = ["raise", "mask"], default = "raise" }'
            yield path, f"no call could ask for {port.name}", fix
        elif op.offsets and not (other or port.per_record or port.like or _is_cut(op, port.name)):
            fix = "make it per_record or like the data, or add an output that cuts it"
            yield path, f"{port.name} has no shape in a batch", fix
    if op.window and op.window.records and not op.offsets:
        yield ("window", "records"), "the op has no records", add_offsets
    for name, failure in op.errors.items():
        if failure.of and failure.of not in (names := [port.name for port in op.inputs]):
            yield (
                ("errors", name, "of"),
                f"there is no input {failure.of!r}",
                suggest(failure.of, names),
            )


def _is_cut(op: Definition, name: str) -> bool:
    return any(port.cuts == name for port in op.outputs)
