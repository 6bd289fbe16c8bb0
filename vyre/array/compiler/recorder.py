"""Follows captured Arrays through a trace, so that they can be inputs of the graph.

A captured Array has values, so an op on it alone, such as `weights.T`, runs at once, and the
function may read the result. The recorder notes the call as well. The graph can then repeat it on
the Array of a later call, unless the host has read values that came from this one.
"""

import gc
import weakref
from collections.abc import Collection, Sequence
from dataclasses import replace

from vyre.array.compiler import stand_ins
from vyre.array.compiler.exits import Exit, exit_of
from vyre.backends.protocol import ResidentBackend
from vyre.calls.aliases import Alias, Step
from vyre.calls.resident import Resident
from vyre.plan.graph import Call, Leaf, Node, Result, leaves
from vyre.plan.programs import sealed_program
from vyre.runtime.storage import Storage
from vyre.spec.definition import Port

_ANY_STRIDES = {f"tensor.{name}" for name in "slice transpose permute broadcast".split()}


class Recorder:
    """The observer of one trace. `captured` holds the storage of each captured Array."""

    def __init__(self, captured: Collection[Storage], backend: ResidentBackend) -> None:
        self._captured, self.backend = captured, backend
        self._origins = weakref.WeakKeyDictionary[Storage, Result]()
        self._stand_ins: list[weakref.ref[Resident]] = []
        self.downloaded: set[Storage] = set()
        """The captured arrays whose values the trace depends on."""
        self.checks: list[Call] = []
        """The calls on host values that may reject them, which an eager call would do at once."""
        self.has_refused = False
        """Whether the function has asked a stand-in for its values."""
        self.operands: list[weakref.ref[Resident]] = []
        """The Arrays with values that ops have taken, or that the function has read."""
        self._regrouped: list[weakref.ref[Resident]] = []
        self._has_written = False
        self._aliases = weakref.WeakSet[Alias]()
        self._written: dict[int, tuple[weakref.ref[Resident], Storage]] = {}

    def called(self, call: Call, operands: Sequence[object], results: Sequence[Resident]) -> None:
        """Notes where the results of a call come from."""
        arrays = (each for each in operands if isinstance(each, Resident))
        self.operands += (weakref.ref(x._base) for x in arrays if isinstance(x._source, Storage))
        stored = [each._source for each in results if isinstance(each._source, Storage)]
        if not stored:
            self.watch(results)
            on_host = stand_ins.classify(call, operands, results)
            if on_host and sealed_program(call.op, call.settings).failures:
                self.checks.append(call)
            return
        call = replace(call, args=tuple(map(self.origin, call.args)))
        if not any(isinstance(arg, Result) or self._is_captured(arg) for arg in call.args):
            return
        for index, storage in enumerate(stored):
            if storage not in self._captured:
                self._origins.setdefault(storage, Result(call, index))
        # A length that the data decide tells the host about them, as a download does.
        if not all(meta.known for meta in call.results):
            self._depend_on(Result(call))

    def returned(self, result: Resident, port: Port) -> None:
        """Makes a stand-in act as what an op's function would have returned."""
        stand_ins.as_returned(result, port)

    def viewed(self, view: Resident, of: Resident, step: Step) -> None:
        """Tells a view how it was taken, for as long as the trace needs that."""
        if view._alias:
            view._alias.made_by = of, step
            self._aliases.add(view._alias)
        if not isinstance(of, Resident) or not of._has_views:
            return
        axes = [[e for e in each._declared.shape if e != 1] for each in (of, view)]
        regroups = step.op.id not in _ANY_STRIDES and (
            axes[0] != axes[1] or not step.op.elementwise
        )
        is_argument = isinstance(of._base._source, Leaf)
        if regroups and (is_argument or self._has_written):
            self._regrouped.append(weakref.ref(view))

    def needs_contiguous(self) -> bool:
        """Returns whether it can be seen if a reshape of an argument gave a view or a copy."""
        escapes = any(each() is not None for each in self._regrouped)
        return escapes or bool(self._regrouped and self._has_written)

    def writes(self, base: Resident) -> None:
        """Keeps what an Array with values holds, since only the call may change that."""
        known, self._has_written = self._written.get(id(base)), True
        if isinstance(base._source, Storage) and not (known and known[0]() is base):
            self._written[id(base)] = weakref.ref(base), base._source

    def undo_writes(self) -> list[Exit]:
        """Gives those Arrays back what they held, and returns what the function left in them."""
        exits = []
        for reference, storage in self._written.values():
            if (base := reference()) is not None:
                exits.append(exit_of(base))
                base._hold(storage)
        return exits

    def forget_views(self) -> None:
        """Lets the views that outlive the trace release the Arrays that they were taken from."""
        for alias in self._aliases:
            alias.made_by = None

    def refused(self) -> None:
        """Notes an error that the function might catch, and so take another branch."""
        self.has_refused = True

    def give_up(self, reason: str) -> None:
        """Ends the trace, so that the function is called as it is."""
        raise stand_ins.NeedsEagerCall(reason)

    def read(self, array: Resident) -> None:
        """Notes that the trace depends on an array's elements."""
        self.operands.append(weakref.ref(array._base))
        self._read(array._stored())

    def has_read_shared_memory(self) -> bool:
        """Returns whether the trace may depend on elements that another library can change."""
        arrays = (each() for each in self.operands)
        return bool(self.downloaded) and any(x is not None and x._is_shared for x in arrays)

    def _read(self, storage: Storage) -> None:
        if storage in self._captured:
            self.downloaded.add(storage)
        elif origin := self._origins.get(storage):
            self._depend_on(origin)

    def origin(self, node: Node) -> Node:
        """Returns how an array was computed from captured ones, or else the node itself."""
        if not isinstance(node, Leaf) or not isinstance(node.data, Storage):
            return node
        if (origin := self._origins.get(node.data)) and origin.meta == node.meta:
            return origin
        if origin:
            self._depend_on(origin)
        return node

    def watch(self, arrays: Sequence[Resident]) -> None:
        """Notes arrays that have no values yet."""
        self._stand_ins += map(weakref.ref, arrays)

    def survivors(self) -> list[Resident]:
        """Returns the stand-ins that are still in use, because the function has stored them."""
        if any(each() is not None for each in self._stand_ins):
            gc.collect(1)  # A reference cycle may be all that holds them.
        alive = (array for each in self._stand_ins if (array := each()) is not None)
        return [*{id(each): each for each in alive}.values()]

    def _is_captured(self, node: Node) -> bool:
        return (
            isinstance(node, Leaf)
            and isinstance(node.data, Storage)
            and node.data in self._captured
        )

    def _depend_on(self, node: Result) -> None:
        for leaf in leaves([node]):
            if isinstance(leaf.data, Storage):
                self._read(leaf.data)
