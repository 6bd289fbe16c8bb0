"""Calls an op: runs it now, or adds it to the graph that vyre.compile is tracing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vyre.backends import selection
from vyre.backends.protocol import ResidentBackend
from vyre.calls import binding, domain_operands, signatures
from vyre.calls.aliases import PARTS, Alias, Place, Step, place_of_result
from vyre.calls.host_values import HostValue, flat_bytes, host_value, wrong_type
from vyre.calls.observing import current_observer
from vyre.calls.parameters import read_parameters
from vyre.calls.promotion import (
    Argument,
    choose_types,
    results_that_are_masks,
    with_numbers_rounded,
)
from vyre.calls.resident import Resident, adopted
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.ir.types import promotions
from vyre.plan.graph import Call, Leaf, Meta, Node, Result, Scalar
from vyre.plan.planner import plan_of_call
from vyre.plan.requirements import with_constants_checked
from vyre.plan.shapes import infer_results, settled
from vyre.runtime import execution
from vyre.runtime.storage import Data, Storage
from vyre.spec.contracts import domain_of, needs_domain, require_defined
from vyre.spec.definition import BATCHED, Definition, Port
from vyre.spec.domains import over
from vyre.spec.layouts import Arguments

Converted = Resident | NDArray[Any]


def call(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> Any:
    """Returns Arrays if an argument is one, and otherwise host values. Several form a tuple."""
    made, ports = _queue(op, args, named)
    if type(made[0]) is Resident:
        made = [_as_host_value(x._given_up(), port) for x, port in zip(made, ports, strict=True)]
    elif observer := current_observer.get():
        for each, port in zip(made, ports, strict=True):
            observer.returned(each, port)
    return made[0] if len(made) == 1 else tuple(made)


def queue(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> list[Resident]:
    """Queues a call, and returns its results without downloading any.

    They have the class of the call's Arrays, or are plain Residents if it has none.
    """
    return _queue(op, args, named)[0]


def _queue(
    op: Definition, args: Sequence[object], named: Mapping[str, object]
) -> tuple[list[Resident], tuple[Port, ...]]:
    arrays: list[Any] = []
    key = signatures.signature(op, args, named, arrays)
    if (bound := signatures.known.get(key)) and (made := bound.replay(args, arrays)):
        return made, bound.ports
    return _bind_and_queue(op, args, named, key)


def _bind_and_queue(
    op: Definition,
    args: Sequence[object],
    named: Mapping[str, object],
    signature: signatures.Signature,
) -> tuple[list[Resident], tuple[Port, ...]]:
    observer = current_observer.get()
    asked, given = op, binding.by_name(op, args, named)
    chosen, parameters = read_parameters(op, given)
    if op.offsets:
        chosen[BATCHED] = given.get(op.offsets.name) is not None
    ports = op.inputs_for(chosen)
    arguments = [_argument(op, port, adopted(given[port.name])) for port in ports]
    if domain := domain_operands.domain_among(op, arguments):
        arguments = domain_operands.in_domain(op, domain, ports, arguments, queue)
        op = over(op, domain)
    elif needs_domain(op):
        require_defined(op, domain_of(op))
    arguments = with_numbers_rounded(op, ports, arguments)
    masks = results_that_are_masks(op, ports, arguments, chosen)
    chosen |= choose_types(op, ports, arguments, chosen)
    settings = settled(op, tuple(chosen.items()))
    types = [op.input_type(port, chosen) for port in ports]
    operands = [_convert(op, *each) for each in zip(ports, arguments, types, strict=True)]
    if op.checks_elements(dict(settings)):
        constants = (_scalar(op, *each) for each in zip(operands, types, strict=True))
        settings = with_constants_checked(op, settings, tuple(constants))
    members = op.contracts.elements if op.contracts else ()
    metas = tuple(
        Meta(type, _shape(each), domain if port.name in members else None)
        for port, type, each in zip(ports, types, operands, strict=True)
    )
    arrays = [each for each in operands if isinstance(each, Resident)]
    try:
        results = infer_results(op, settings, parameters, metas)
    except VyreError:
        # Shapes that do not fit may come from bad data, whose own error says more.
        for source in (each._source for each in arrays if isinstance(each._source, Storage)):
            source.settle()
        raise
    kind, outputs = signatures.class_of_results(arrays), op.outputs_for(chosen)

    def as_node() -> Call:
        nodes = tuple(_node(op, each, meta) for each, meta in zip(operands, metas, strict=True))
        return Call(op, settings, parameters, nodes, results)

    traced, is_view = None, op.behaviour == "view" or op.id in PARTS
    # In a trace, an op with no input joins the graph, so that its result stays on the device.
    if all(isinstance(array._source, Storage) for array in arrays) and (ports or not observer):
        data = [_data(op, each, type) for each, type in zip(operands, types, strict=True)]
        backend, scalars = backend_of(data), tuple(isinstance(each, int) for each in data)
        plan = plan_of_call(op, settings, parameters, metas, scalars, backend.limits)
        made = execution.run(plan, backend, data, kind)
        numbers = tuple((k, each) for k, each in enumerate(data) if isinstance(each, int))
        link = partial(_link, op, parameters) if is_view else None
        bound = signatures.Bound(plan, numbers, outputs, kind, link)
        signatures.remember(signature, args, data, bound, made[0])
    else:
        traced = as_node()
        made = [kind(meta, Result(traced, index)) for index, meta in enumerate(results)]
    if observer:
        observer.called(traced or as_node(), operands, made)
    if is_view:
        _link(op, parameters, made[0], operands[0])
        if observer:
            others = {name: value for name, value in given.items() if name != ports[0].name}
            observer.viewed(made[0], operands[0], Step(asked, others))
    for k in masks:
        made[k] = _standard(op, "astype", made[k], Type.BOOL)
    return made, outputs


def _link(op: Definition, parameters: Arguments, view: Resident, of: Any) -> None:
    """Makes a view op's result an alias of its operand, unless the op has had to copy that."""
    if not (isinstance(of, Resident) and of._has_views):
        return
    if of._is_scalar and view.ndim and op.id != "tensor.broadcast":
        return  # A write replaces the one element, so the two can share its memory until then.
    place = of._place if view._declared.known else None
    part = op.id if op.id in PARTS else of._alias.part if of._alias else None
    if place and op.id not in PARTS:
        place = place_of_result(op, parameters, of._meta, place, view._declared)
        if not place:
            if part:
                # The op may have given a view of the part's own copy.
                view._hold(_standard(op, "astype", view, view._declared.type)._source)
            return
    is_read_only = op.id == "tensor.broadcast" or bool(of._alias and of._alias.is_read_only)
    view._become_view(Alias(of._base, place, is_read_only, view._source, _taker(op, part), part))


@lru_cache(64)
def _taker(
    caller: Definition, part: str | None
) -> Callable[[Resident, tuple[int, ...], Place], Storage | Node]:
    def take(base: Resident, shape: tuple[int, ...], place: Place) -> Storage | Node:
        # The view may be read while another backend is in use, as when it is copied there.
        with selection.use(base.backend) if isinstance(base._source, Storage) else nullcontext():
            view = _standard(caller, "as_strided", base, shape, place.strides, place.first)
            if not part:
                return view._source
            # Asked for its source, a part of a shared base would be taken once more.
            taken = queue(caller.resolve(part), [view], {})[0]
            return (taken._alias and taken._alias.source) or taken._source

    return take


def _shape(operand: Converted) -> tuple[int, ...]:
    return operand._meta.shape if isinstance(operand, Resident) else operand.shape


def to_host(result: Resident, port: Port | None = None) -> Any:
    """Downloads a result, as a Python number, bytes or a NumPy array."""
    return _as_host_value(result.numpy(), port)


def _as_host_value(array: NDArray[Any], port: Port | None) -> Any:
    if port and gives_bytes(port, array.ndim):
        return array.tobytes()
    return array if array.ndim else array.item()


def gives_bytes(port: Port, ndim: int) -> bool:
    """Returns whether an output with that many axes is `bytes` on the host."""
    is_one_row = port.per_record and port.columns and ndim == 1
    return port.type == Type.BYTES and bool(port.length or port.counted or is_one_row)


def backend_of(operands: Iterable[object]) -> ResidentBackend:
    """Returns the backend that holds the operands. Raises if another one was asked for."""
    wanted = selection.chosen()
    for each in operands:
        if isinstance(each, Storage) and each.backend is not (wanted := wanted or each.backend):
            problem = (
                f"an Array is on {each.backend}, and this call runs on another backend, {wanted}"
            )
            raise VyreError(problem, "copy it over with vyre.asarray(x) inside vyre.use(...)")
    return wanted or selection.current()


def _argument(op: Definition, port: Port, value: object) -> Argument:
    what = f"{port.name} of {op.id}"
    if port.type == Type.BYTES and isinstance(value, memoryview):
        value = value.cast("B") if value.c_contiguous and value.nbytes else value.tobytes()
    argument = value if isinstance(value, Resident) else host_value(value, what)
    if port.type == Type.BYTES and argument.dtype not in (np.uint8, np.int8):
        problem = f"{what} is {type(value).__name__} of {argument.dtype}, and bytes are needed"
        raise VyreError(problem, "pass bytes, or np.asarray(x).view(np.uint8) for x's own bytes")
    return argument


def _convert(op: Definition, port: Port, argument: Argument, type: Type) -> Converted:
    """Returns an operand in the type that the op takes. As a Bool, nonzero is true."""
    if port.type == Type.BYTES:
        return argument.array if isinstance(argument, HostValue) else argument
    mask = port.type == Type.BOOL and argument.dtype.kind in "biuO"
    what, promotes = f"{port.name} of {op.id}", port.type in op.types
    if isinstance(argument, HostValue):
        if mask:
            return argument.array.astype(bool, copy=False)
        return argument.promoted(type, what) if promotes else argument.converted(type, what)
    own = argument._declared.type
    if own is type.of_array:
        return argument
    adapts = argument._weak and type.part.floating and (promotes or own.part.floating)
    adapts &= type.complex or not own.complex
    casts = mask or adapts or type.of_array in promotions(own)
    if not casts and (own.part.floating or type.part.floating):
        if not own.part.floating:
            argument._defer_to_host()
        raise wrong_type(what, argument.dtype, type)
    argument = argument._promotable() if promotes else argument
    converted: Resident = _standard(op, "astype" if casts else "convert", argument, type)
    return converted


def _standard(caller: Definition, name: str, *args: object) -> Resident:
    """Calls a standard tensor op, found through the catalog of the calling op."""
    return queue(caller.resolve(f"tensor.{name}"), args, {})[0]


def _scalar(op: Definition, operand: Converted, type: Type) -> int | None:
    """Returns the literal for a single host value, if it is real and the op is elementwise."""
    if isinstance(operand, Resident) or operand.ndim or type.complex or not op.elementwise:
        return None
    return int(operand.view(f"u{type.size}" if type.floating else type.dtype))


def _node(op: Definition, operand: Converted, meta: Meta) -> Node:
    if isinstance(operand, Resident):
        source = operand._source
        return Leaf(meta, source) if isinstance(source, Storage) else source
    value = _scalar(op, operand, meta.type)
    return Leaf(meta, flat_bytes(operand).copy()) if value is None else Scalar(meta, value)


def _data(op: Definition, operand: Converted, type: Type) -> Data | int:
    if isinstance(operand, Resident):
        return operand._stored()
    value = _scalar(op, operand, type)
    return flat_bytes(operand) if value is None else value
