"""Describes a plan, as data and as text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import Any

from vyre.backends.protocol import Limits
from vyre.ir import Type, reports
from vyre.plan import memory
from vyre.plan.graph import Call, Leaf, Node, Result, Scalar
from vyre.plan.launches import Buffer, Free, Launch, LaunchPlan
from vyre.plan.laws import Rewrite
from vyre.plan.programs import sealed_program
from vyre.plan.steps import form_of
from vyre.spec.contracts import Obligation, obligations
from vyre.spec.definition import BATCHED

FORMAT = 1
_DEPTH = 2
"""How far a rewrite's operands are spelt out, if no step computes them."""


def report(
    inputs: Sequence[Leaf],
    groups: Sequence[Sequence[Call]],
    results: Sequence[Node],
    rewrites: Sequence[Rewrite],
    limits: Limits,
    launches: LaunchPlan,
    ends: Sequence[int],
) -> dict[str, Any]:
    """Returns everything that there is to say, in JSON's values.

    `ends` counts the launches up to the end of each step, for as long as that needs no data.
    """
    made = [node for group in groups for call in group for node in _results(call)]
    names = _Names({leaf: f"arg{k}" for k, leaf in enumerate(inputs)})
    names |= {node: f"t{k}" for k, node in enumerate(made)}
    steps = [_step(group, names, limits) for group in groups]
    in_use = memory.bytes_in_use(launches)
    for step, (start, end) in zip(steps, pairwise([0, *ends]), strict=False):
        step.update(launches=end - start, peak_bytes=max(in_use[start + 1 : end + 1], default=0))
    return {
        "format": FORMAT,
        "inputs": [names.typed(leaf) for leaf in inputs],
        "steps": steps,
        "returns": [names.of(node) for node in results],
        "rewrites": [_rewrite(each, names) for each in rewrites],
        "peak_bytes": max(in_use) if len(ends) == len(groups) else None,
        **_commands(launches),
    }


def _commands(plan: LaunchPlan) -> dict[str, Any]:
    numbers = defaultdict[Buffer, int](count().__next__)
    operands = [[numbers[buffer] for buffer in each] for each in plan.operands]
    commands: list[dict[str, Any]] = []
    for command in plan.commands:
        match command:
            case Free(buffers):
                commands.append({"free": [numbers[each] for each in buffers]})
            case Launch(program, inputs, outputs, config):
                launch = {"launch": program.name, "parameters": dict(config.parameters)}
                read = [[numbers[buffer], offset, nbytes] for buffer, offset, nbytes in inputs]
                commands.append(launch | {"inputs": read, "outputs": [numbers[x] for x in outputs]})
    return {
        "buffers": [each.nbytes for each in numbers],
        "operands": operands,
        "commands": commands,
    }


def _results(call: Call) -> list[Result]:
    return [Result(call, index) for index in range(len(call.results))]


class _Names(dict[Node, str]):
    def of(self, node: Node, depth: int = _DEPTH) -> str:
        if node in self:
            return self[node]
        if isinstance(node, Result):
            return self.call(node.call, depth - 1) if depth else "..."
        if isinstance(node, Scalar) and node.value is not None:
            return _number(node.meta.type, node.value)
        return f"constant {node.meta}"

    def typed(self, node: Node) -> dict[str, str]:
        return {"name": self[node], "type": str(node.meta)}

    def call(self, call: Call, depth: int = _DEPTH) -> str:
        op, given = call.op, dict[str, Any]((*call.settings, *call.parameters))
        for each in (each for each in op.parameters if each.kind == "value"):
            given[each.name] = _number(Type(str(each.type)), given[each.name])
        args = [self.of(arg, depth) for arg in call.args]
        args += [f"{name}={x}" for name, x in given.items() if name not in (*op.types, BATCHED)]
        return f"{op.path}({', '.join(args)})"


def _number(type: Type, literal: int) -> str:
    return str(type.lanes(literal)[0] if type.floating else literal)


def _step(group: Sequence[Call], names: _Names, limits: Limits) -> dict[str, Any]:
    return {
        "op": group[-1].op.key,
        "behaviour": group[-1].op.behaviour,
        "one_pass": group[-1].op.elementwise and not group[-1].is_view,
        "fused": len(group) - 1,
        "variant": form_of(group[-1], limits).variant,
        "launches": None,
        "peak_bytes": None,
        "calls": [
            {
                "op": call.op.key,
                "call": names.call(call),
                "results": [names.typed(node) for node in _results(call)],
                "obligations": [each._asdict() for each in _obligations(call)],
                "provides": list(call.op.contracts.provides if call.op.contracts else ()),
            }
            for call in group
        ],
    }


def _obligations(call: Call) -> Iterator[Obligation]:
    if call.args:
        type = Type(str(dict(call.settings).get("T", call.args[0].meta.type)))
        yield from obligations(call.op, call.domain, type)
    for failure in sealed_program(call.op, call.settings).failures:
        problem = failure.problem.replace("{}", "?").replace(reports.VALUE, "?")
        yield Obligation(f'not "{problem}"', "checked on the device, as the step runs")


def _rewrite(rewrite: Rewrite, names: _Names) -> dict[str, Any]:
    call, after = rewrite.before, rewrite.after
    type = call.args[0].meta.type
    evidence = f"proved for the kernel of {call.op.label} on {type}"
    if after is None:
        evidence = f"it could change the bits of {type}" if type.floating else f"not {evidence}"
    in_place = isinstance(after, Result) and after.call.number == call.number
    return {
        "law": rewrite.law,
        "applied": after is not None,
        "before": names.call(call),
        "after": names.call(after.call)
        if isinstance(after, Result) and in_place
        else after and names.of(after),
        "evidence": evidence,
    }


def as_text(report: dict[str, Any]) -> str:
    """A line for each input, step, call, obligation and rewrite."""
    lines = [_declared([each]) for each in report["inputs"]]
    for number, step in enumerate(report["steps"], 1):
        lines.append(f"step {number}: {_summary(step)}")
        variant, in_use = step["variant"] or "portable", _bytes(step["peak_bytes"])
        if step["launches"] != 0:
            lines.append(f"    {step['behaviour']}, variant {variant}, {in_use} in use")
        for call in step["calls"]:
            lines.append(f"    {_declared(call['results'])} = {call['call']}")
            lines += [
                "        needs {contract}: {evidence}".format(**o) for o in call["obligations"]
            ]
    lines.append(f"return {', '.join(report['returns'])}")
    for each in report["rewrites"]:
        form = "rewrote {before} to {after} by" if each["applied"] else "kept {before} in spite of"
        lines.append((form + " {law}: {evidence}").format(**each))
    lines.append(f"peak memory: {_bytes(report['peak_bytes'])}")
    return "\n".join(lines)


def _declared(arrays: Sequence[dict[str, str]]) -> str:
    return ", ".join("{name}: {type}".format(**each) for each in arrays)


def _summary(step: dict[str, Any]) -> str:
    if step["behaviour"] == "view" and not step["launches"]:
        return "a view, with no launch"
    if step["one_pass"]:
        return f"{step['fused'] + 1} ops fused into one pass" if step["fused"] else "one pass"
    fused = f"{step['fused']} fused into the loads of " * bool(step["fused"])
    return f"{fused}{step['op'].partition('@')[0]}"


def _bytes(nbytes: int | None) -> str:
    return "as many bytes as the data decide" if nbytes is None else f"{nbytes:,} bytes"
