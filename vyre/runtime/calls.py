"""Calling an op: at once, or as a node of the graph that vyre.compile is tracing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vyre.backends import selection
from vyre.backends.protocol import ResidentBackend
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.ir.floats import is_float
from vyre.lang import layouts
from vyre.lang.contracts import require_defined
from vyre.lang.definition import BATCHED, Definition, Port
from vyre.lang.domains import Domain, over
from vyre.lang.layouts import Arguments
from vyre.lang.statements import input_type
from vyre.runtime import binding, execution
from vyre.runtime.binding import Argument
from vyre.runtime.constants import folded
from vyre.runtime.graph import Call, Leaf, Meta, Node, Result, Scalar, Settings
from vyre.runtime.parameters import read_parameters
from vyre.runtime.resident import Resident
from vyre.runtime.steps import single_step
from vyre.runtime.storage import Data, Storage, blaming_data
from vyre.runtime.values import HostValue, flat_bytes, host_value, wrong_type

Converted = Resident | NDArray[Any]


def call(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> Any:
    """Arrays in, Arrays out; host values in, host values out. Several results are a tuple."""
    made, ports = _queue(op, args, named)
    if type(made[0]) is Resident:
        made = [to_host(each, port) for each, port in zip(made, ports, strict=True)]
    return made[0] if len(made) == 1 else tuple(made)


def call_variadic(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> Any:
    """Calls an op of two inputs on a sequence of any length: on each half, then on the results."""
    named, name = dict(named), str(op.variadic)
    operands, *rest = args or [named.pop(name, None)]
    if not isinstance(operands, list | tuple) or not operands:
        problem = f"{name} of {op.id} cannot be {operands!r:.80}"
        raise VyreError(problem, "pass a list or a tuple of at least one array")

    def combined(items: Sequence[object]) -> object:
        return (
            queue(op, [*map(combined, _halves(items)), *rest], named)[0] if items[1:] else items[0]
        )

    if len(operands) > 1:
        return call(op, [*map(combined, _halves(operands)), *rest], named)
    only = _argument(op, op.inputs[0], operands[0])
    shape = _shape(only if isinstance(only, Resident) else only.array)
    layouts.result_shapes(
        op, read_parameters(op, binding.by_name(op, [0, 0, *rest], named))[1], [shape] * 2
    )
    return call(op.resolve("tensor.reshape"), [operands[0], shape], {})


def _halves(items: Sequence[object]) -> tuple[Sequence[object], Sequence[object]]:
    return items[: len(items) // 2], items[len(items) // 2 :]


def queue(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> list[Resident]:
    """Starts a call. The results are of its Arrays' class, or plain Residents if it has none."""
    return _queue(op, args, named)[0]


def _queue(
    op: Definition, args: Sequence[object], named: Mapping[str, object]
) -> tuple[list[Resident], tuple[Port, ...]]:
    given = binding.by_name(op, args, named)
    chosen, parameters = read_parameters(op, given)
    if op.offsets:
        chosen[BATCHED] = given.get(op.offsets.name) is not None
    ports = op.inputs_for(chosen)
    arguments = [_argument(op, port, given[port.name]) for port in ports]
    if domain := _domain_among(op, arguments):
        arguments = _in_domain(op, domain, ports, arguments)
        op = over(op, domain)
    for variable in op.types:
        users = [a for port, a in zip(ports, arguments, strict=True) if port.type == variable]
        chosen[variable] = binding.choose_type(op, variable, users)
    settings = binding.settled(op, tuple(chosen.items()))
    types = [input_type(op, port.type, chosen) for port in ports]
    operands = [_convert(op, *each) for each in zip(ports, arguments, types, strict=True)]
    elements = op.contracts.elements if op.contracts else ()
    metas = tuple(
        Meta(type, _shape(each), domain if port.name in elements else None)
        for port, type, each in zip(ports, types, operands, strict=True)
    )
    arrays = [each for each in operands if isinstance(each, Resident)]
    with blaming_data(array._source for array in arrays):
        results = binding.infer_results(op, settings, parameters, metas)
    sources: Sequence[Storage | Node]
    if all(isinstance(array._source, Storage) for array in arrays):
        sources = _run(op, settings, parameters, operands, metas)
    else:
        nodes = tuple(_node(op, each, meta) for each, meta in zip(operands, metas, strict=True))
        traced = Call(op, settings, parameters, nodes, results)
        sources = [Result(traced, index) for index in range(len(results))]
    kind = next((type(each) for each in arrays if type(each) is not Resident), Resident)
    made = [kind(meta, sources[index]) for index, meta in enumerate(results)]
    return made, op.outputs_for(chosen)


def _domain_among(op: Definition, arguments: Sequence[Argument]) -> Domain | None:
    found = {each._declared.domain for each in arguments if isinstance(each, Resident)} - {None}
    if len(found) > 1:
        problem = f"{op.id} is given arrays in " + " and ".join(sorted(map(str, found)))
        raise VyreError(problem, "convert one with vyre.asarray(x, domain=...)")
    return found.pop() if found else None


def _in_domain(
    op: Definition, domain: Domain, ports: Sequence[Port], arguments: Sequence[Argument]
) -> list[Argument]:
    """Plain integers that meet elements of a domain become the elements that they stand for."""
    require_defined(op, domain)
    assert op.contracts
    member = next(a for a in arguments if isinstance(a, Resident) and a._declared.domain)
    found = []
    for port, each in zip(ports, arguments, strict=True):
        plain = not (isinstance(each, Resident) and each._declared.domain)
        if not plain and port.name not in op.contracts.elements:
            problem = f"{port.name} of {op.id} is in {domain}, and plain numbers are needed"
            raise VyreError(problem, f"take them with astype('{each.dtype}')")
        wanted = plain and port.name in op.contracts.elements
        found.append(_embedded(op.resolve("tensor.embed"), each, member) if wanted else each)
    return found


def _embedded(embed: Definition, plain: Argument, beside: Resident) -> Argument:
    """One value is worked out at once. Any others go where the array `beside` them is."""
    assert beside._declared.domain
    embed = over(embed, beside._declared.domain)
    if isinstance(plain, HostValue):
        type = binding.choose_type(embed, "N", [plain])
        array = plain.converted(type, f"an operand that meets {embed.domain}")
        if not array.ndim:
            literal = folded(embed, (("N", type),), (array.item(),))
            return HostValue(np.array(literal, beside.dtype), weak=False)
        meta, data, home = Meta(type, array.shape), flat_bytes(array), beside._source
        at_hand = isinstance(home, Storage) and Storage.of(home.backend, data)
        plain = Resident(meta, at_hand or Leaf(meta, data.copy()))
    return queue(embed, [plain], {})[0]


def _shape(operand: Converted) -> tuple[int, ...]:
    return operand._meta.shape if isinstance(operand, Resident) else operand.shape


def to_host(result: Resident, port: Port | None = None) -> Any:
    """A Python number for one value, bytes for an output of that kind, and else a NumPy array."""
    array = result.numpy()
    if port and port.type == Type.BYTES and (port.length or port.counted):
        return array.tobytes()
    return array if array.ndim else array.item()


def backend_of(operands: Iterable[object]) -> ResidentBackend:
    """The backend that holds the operands, which must be the one asked for, if any was."""
    homes = [each.backend for each in operands if isinstance(each, Storage)]
    if not homes:
        return selection.current()
    wanted = selection.chosen() or homes[0]
    for home in homes:
        if home is not wanted:
            problem = f"an Array is on {home}, and this call runs on another backend, {wanted}"
            raise VyreError(problem, "copy it over with vyre.asarray(x) inside vyre.use(...)")
    return wanted


def _argument(op: Definition, port: Port, value: object) -> Argument:
    what = f"{port.name} of {op.id}"
    if port.type == Type.BYTES and isinstance(value, memoryview):
        value = value.cast("B") if value.c_contiguous and value.nbytes else value.tobytes()
    argument = value if isinstance(value, Resident) else host_value(value, what)
    if port.type == Type.BYTES and argument.dtype not in (np.uint8, np.int8):
        problem = f"{what} is {type(value).__name__} of {argument.dtype}, and bytes are needed"
        raise VyreError(problem, "pass bytes, or array.view(np.uint8) for an array's own bytes")
    return argument


def _convert(op: Definition, port: Port, argument: Argument, type: Type) -> Converted:
    """An operand in the type that the op takes. A Bool input is a mask: nonzero is true."""
    if port.type == Type.BYTES:
        return argument.array if isinstance(argument, HostValue) else argument
    mask = port.type == Type.BOOL and not is_float(argument.dtype)
    if isinstance(argument, HostValue):
        if mask:
            return argument.array.astype(bool, copy=False)
        return argument.converted(type, f"{port.name} of {op.id}")
    if argument.dtype == type.dtype:
        return argument
    lossless = mask or np.can_cast(argument.dtype, type.dtype)
    if not lossless and (is_float(argument.dtype) or type.floating):
        raise wrong_type(f"{port.name} of {op.id}", argument.dtype, type)
    if argument.dtype == np.int8:
        argument = _sign_extended(op, argument)
    converted: Resident = _standard(op, "astype" if lossless else "convert", argument, type)
    return converted


def _sign_extended(op: Definition, signed_bytes: Resident) -> Resident:
    unsigned = type(signed_bytes)(signed_bytes._meta, signed_bytes._source)
    high = _standard(op, "shl", _standard(op, "astype", unsigned, Type.I32), 24)
    return _standard(op, "shr", high, 24)


def _standard(caller: Definition, name: str, *args: object) -> Resident:
    """Arrays are converted by ops too, which every catalog reaches."""
    result: Resident = call(caller.resolve(f"tensor.{name}"), args, {})
    return result


def _scalar(op: Definition, operand: Converted, type: Type) -> int | None:
    """The literal for an operand of an elementwise op that is one host value."""
    if isinstance(operand, Resident) or operand.ndim or not op.elementwise:
        return None
    return int(operand.view(f"u{type.size}" if type.floating else type.dtype))


def _node(op: Definition, operand: Converted, meta: Meta) -> Node:
    if isinstance(operand, Resident):
        source = operand._source
        return Leaf(meta, source) if isinstance(source, Storage) else source
    value = _scalar(op, operand, meta.type)
    return Leaf(meta, flat_bytes(operand).copy()) if value is None else Scalar(meta, value)


def _run(
    op: Definition,
    settings: Settings,
    parameters: Arguments,
    operands: Sequence[Converted],
    metas: tuple[Meta, ...],
) -> list[Storage]:
    data: list[Data | int] = []
    for operand, meta in zip(operands, metas, strict=True):
        if isinstance(operand, Resident):
            assert isinstance(operand._source, Storage)
            data.append(operand._source)
        else:
            value = _scalar(op, operand, meta.type)
            data.append(flat_bytes(operand) if value is None else value)
    backend = backend_of(data)
    scalars = tuple(isinstance(each, int) for each in data)
    step = single_step(op, settings, parameters, metas, scalars, backend.limits)
    return execution.run(step, backend, dict(zip(step.calls[0].args, data, strict=True)))
