"""The rows of the benchmark."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

import vyre
from vyre.engines import Matcher
from vyre_conform.cases import input_types
from vyre_tools.bench import algebra, compression, floats, matching, tensors, workloads
from vyre_tools.bench.report import COPY
from vyre_tools.bench.row import EVERYONE, RIVALS, Call, Entry, Prepared, Row, same
from vyre_tools.bench.workloads import Work, uniform

_TINY_BYTES = 4096


def _chain(x: Any, y: Any) -> Any:
    """Applies eight elementwise ops."""
    return ((((x ^ y) + x) * y - x & y | x) ^ y) + x


def _as_floats(x: Any) -> Any:
    return x.astype(np.float32)


def _integers() -> list[Row]:
    u32, i32, chain = np.uint32, np.int32, vyre.compile(_chain)
    return [
        Row(
            COPY,
            uniform(u32),
            {"vyre": lambda ops, x: ops.tensor.astype(x, u32), "PyTorch": lambda _, x: x.clone()}
            | same(lambda x: x.copy(), "CuPy", "NumPy"),
        ),
        Row("add", uniform(u32, u32), same(lambda x, y: x + y, *EVERYONE), headline=False),
        Row("xor", uniform(u32, u32), same(lambda x, y: x ^ y, *EVERYONE)),
        Row("compare", uniform(i32, i32), same(lambda x, y: x < y, *EVERYONE), headline=False),
        Row("cast", uniform(i32), same(_as_floats, "vyre", "CuPy", "NumPy"), headline=False),
        Row("chain", uniform(u32, u32), same(chain, "vyre") | same(_chain, *RIVALS)),
        Row(
            "sum",
            uniform(u32),
            {
                "vyre": lambda ops, x: ops.collection.reduce(x, dtype=u32),
                "CuPy": lambda cupy, x: cupy.sum(x, dtype=u32),
                "PyTorch": lambda torch, x: torch.sum(x, dtype=torch.int32),
                "NumPy": lambda numpy, x: numpy.sum(x, dtype=u32),
            },
        ),
        Row(
            "scan",
            uniform(u32),
            {
                "vyre": lambda ops, x: ops.collection.scan(x, dtype=u32),
                "CuPy": lambda cupy, x: cupy.cumsum(x, dtype=u32),
                "PyTorch": lambda torch, x: torch.cumsum(x, 0, dtype=torch.int32),
                "NumPy": lambda numpy, x: numpy.cumsum(x, dtype=u32),
            },
        ),
        Row(
            "crc32",
            uniform(np.uint8),
            {"vyre": lambda ops, x: ops.hash.crc32(x), "zlib": lambda zlib, x: u32(zlib.crc32(x))},
        ),
        Row("upload", uniform(u32), same(lambda x: x, *EVERYONE), transfer="upload"),
        Row("download", uniform(u32), same(lambda x: x, *EVERYONE), transfer="download"),
        _tiny("call", waited=False),
        _tiny("call-waited", waited=True),
    ]


def _tiny(name: str, *, waited: bool) -> Row:
    """Returns a row for the host's cost of a call or, if `waited`, for its whole latency."""

    def entry(wait: Callable[[Any], Callable[[], object]]) -> Prepared:
        def prepare(module: Any, x: Any, y: Any) -> Callable[[], Any]:
            finish = wait(module)

            def call_and_wait() -> Any:
                result = x ^ y
                finish()
                return result

            return call_and_wait if waited else lambda: x ^ y

        return Prepared(prepare)

    entries = {
        "vyre": entry(lambda _: vyre.synchronize),
        "CuPy": entry(lambda cupy: cupy.cuda.Stream.null.synchronize),
        "PyTorch": entry(lambda torch: torch.cuda.current_stream().synchronize),
    }
    x, y = uniform(np.uint32, np.uint32)(_TINY_BYTES).operands
    return Row(name, lambda _: Work([x, y], x ^ y), entries, calls=50)


def _filter_and_wait(ops: Any, x: Any, mask: Any) -> Any:
    """Filters and waits for the result's length, as the peers do on every call."""
    kept = ops.collection.filter(x, mask)
    len(kept)
    return kept


def _binascii(binascii: Any, text: Any) -> Any:
    return np.frombuffer(binascii.a2b_base64(text), np.uint8)


def _scipy_search(sparse: Any, offsets: Any, targets: Any, sources: Any) -> Callable[[], Any]:
    indexes = (targets.astype(np.int32), offsets.astype(np.int32))
    graph = sparse.csr_array((np.ones(len(targets)), *indexes), (len(offsets) - 1,) * 2)
    return partial(sparse.csgraph.breadth_first_order, graph, int(sources[0]))


def _depths_of(search: tuple[Any, Any]) -> Any:
    """Converts SciPy's result, which is each node's parent, to depths."""
    order, parents = search
    depths = np.full(len(parents), 0xFFFFFFFF, np.uint32)
    depths[order[0]], depth = 0, 0
    while (children := (parents >= 0) & (depths[np.maximum(parents, 0)] == depth)).any():
        depths[children] = depth = depth + 1
    return depths


def _compounds() -> list[Row]:
    indexing = same(lambda x, mask: x[mask], *RIVALS)
    return [
        Row(
            "sort",
            uniform(np.uint32),
            {"vyre": lambda ops, x: ops.collection.sort(x)}
            | dict.fromkeys(("CuPy", "NumPy"), lambda xp, x: xp.sort(x)),
        ),
        Row(
            "argsort",
            workloads.keys_to_order,
            {
                "vyre": lambda ops, x: ops.collection.argsort(x),
                "CuPy": lambda cupy, x: cupy.argsort(x),
                "PyTorch": lambda torch, x: torch.argsort(x, stable=True),
            },
            crossover_only={"NumPy": lambda numpy, x: numpy.argsort(x, kind="stable")},
        ),
        Row(
            "filter",
            workloads.half_masked,
            {"vyre": lambda ops, *args: ops.collection.filter(*args)} | indexing,
        ),
        Row("filter-waited", workloads.half_masked, {"vyre": _filter_and_wait} | indexing),
        Row(
            "base64",
            workloads.mime_text,
            {"vyre": lambda ops, text: ops.decode.base64(text), "binascii": _binascii},
        ),
        Row(
            "bfs",
            workloads.power_law_graph,
            {
                "vyre": lambda ops, *graph: ops.graph.bfs(*graph),
                "SciPy": Prepared(_scipy_search, _depths_of),
            },
        ),
        Row(
            "tokenize", workloads.javascript, {"vyre": lambda ops, text: ops.string.tokenize(text)}
        ),
    ]


def _matching(name: str, work: Callable[[int], Work], patterns: Callable[[], list[bytes]]) -> Row:
    literal = patterns is not matching.regexes
    matcher = cache(lambda: Matcher(patterns()) if literal else Matcher(regexes=patterns()))

    def search(hyperscan: Any, text: Any) -> Callable[[], Any]:
        return matching.hyperscan_search(hyperscan, patterns(), text, literal=literal)

    entries: dict[str, Entry] = {
        "vyre": lambda _, text: matcher().find(text, overlapping=True),
        "Hyperscan": Prepared(search),
    }
    return Row(name, work, entries, needs="hyperscan", comparable=matching.by_end)


_ELEMENTWISE: dict[str, Call] = {
    "add": lambda xp, a, b: a + b,
    "sub": lambda xp, a, b: a - b,
    "mul": lambda xp, a, b: a * b,
    "div": lambda xp, a, b: a / b if a.dtype.kind == "f" else a // b,
    "floor_div": lambda xp, a, b: a // b,
    "mod": lambda xp, a, b: a % b,
    "min": lambda xp, a, b: xp.minimum(a, b),
    "max": lambda xp, a, b: xp.maximum(a, b),
    "gcd": lambda xp, a, b: xp.gcd(a, b),
    "lcm": lambda xp, a, b: xp.lcm(a, b),
    "negate": lambda xp, a: -a,
    "neg": lambda xp, a: -a,
    "and": lambda xp, a, b: a & b,
    "or": lambda xp, a, b: a | b,
    "xor": lambda xp, a, b: a ^ b,
    "not": lambda xp, a: ~a,
    "eq": lambda xp, a, b: a == b,
    "ne": lambda xp, a, b: a != b,
    "lt": lambda xp, a, b: a < b,
    "le": lambda xp, a, b: a <= b,
    "gt": lambda xp, a, b: a > b,
    "ge": lambda xp, a, b: a >= b,
}
"""The elementwise ops that are one call in NumPy and CuPy, by the last part of their id."""


def _elementwise(spec: vyre.OpSpec) -> Row:
    """Returns an op's row. If no peer has the op, its result is checked against the interpreter."""
    named = {each.name: each.choices[-1] for each in spec.parameters if each.default is None}
    entries: dict[str, Entry] = {"vyre": lambda _, *operands: spec(*operands, **named)}
    peer = _ELEMENTWISE.get(spec.id.rpartition(".")[2])
    if peer and ".logical." not in spec.id:
        entries |= dict.fromkeys(("CuPy", "NumPy"), peer)
    types = input_types(spec, spec.settle({}))

    def work(nbytes: int) -> Work:
        operands = uniform(*(type.dtype for type in types))(nbytes).operands
        return Work([each[: min(map(len, operands))] for each in operands])

    return Row(spec.path, work, entries, headline=False)


def all_rows() -> list[Row]:
    """Returns the headline rows, which run by default, and then one for each elementwise op."""
    current = (spec for spec in vyre.ops.specs() if not spec.replaced_by)
    return [
        *_integers(),
        *_compounds(),
        *compression.rows(),
        *floats.rows(),
        *algebra.rows(),
        *tensors.rows(),
        _matching("literals", matching.plain_source, matching.names),
        _matching("literals-dense", matching.plain_source, matching.identifiers),
        _matching("phrases", matching.plain_source, matching.phrases),
        _matching("regexes", matching.leaky_source, matching.regexes),
        *(_elementwise(spec) for spec in current if spec.elementwise and not spec.shaped),
    ]
