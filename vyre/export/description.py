"""Turns a launch plan into plan.json, with a file for each shader and each constant.

Each launch is written as its buffers and its steps. Whatever is known is a number there, and a pass
that can never run is left out, so its shader is not compiled.
"""

import hashlib
import json
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from vyre._version import __version__
from vyre.backends import watchdog
from vyre.backends.lowering import lowered
from vyre.backends.protocol import Limits
from vyre.codegen import wgsl
from vyre.errors import Unsupported
from vyre.export import signatures
from vyre.export.layouts import Requirement, Text, text
from vyre.export.planning import OpenConfig, values_of
from vyre.export.signatures import Signature
from vyre.export.terms import ARITHMETIC, Term, Unknown, is_same, of_size
from vyre.ir import nodes as n
from vyre.ir import reports
from vyre.ir.sealed import Sealed
from vyre.ir.uniforms import Uniforms
from vyre.plan.forms import holds
from vyre.plan.launches import Buffer, Failures, Free, Launch, LaunchPlan, Region

FORMAT, VERSION = "vyre-export", 1
PLAN = "plan.json"
_NAME_DIGITS = 16
_SAFE_INTEGER = 1 << 53

Json = dict[str, Any]
Contents = bytes | memoryview


def files_of(
    plan: LaunchPlan, signature: Signature, constants: Sequence[memoryview], limits: Limits
) -> dict[str, Contents]:
    """Returns plan.json and the files that it names.

    `constants` are the contents of the plan's operands that come after the arguments.
    """
    writer, count = _Writer(limits), len(signature.inputs)
    commands = [*map(writer.command, plan.commands)]
    found = dict.fromkeys(x for value in plan.results for x in value.checks)
    checks = [writer.check(each) for each in found if isinstance(each, Failures)]
    outputs = [
        signatures.described(named) | {"regions": writer.regions(value.pieces)}
        for named, value in zip(signature.outputs, plan.results, strict=False)
    ]
    inputs = [
        signatures.described(named) | {"buffers": [*map(writer.number, buffers)]}
        for named, buffers in zip(signature.inputs, plan.operands, strict=False)
    ]
    for buffers, data in zip(plan.operands[count:], constants, strict=True):
        for k, buffer in enumerate(buffers):
            writer.constant(buffer, data[k * limits.binding_bytes :][: buffer.nbytes])
    pace = {
        "speed": watchdog.MODEST.speed,
        "groupSpeed": watchdog.GROUP_SPEED,
        "seconds": watchdog.LONGEST_SECONDS,
        "fillingSeconds": watchdog.FILLING_SECONDS,
    }
    head = {"format": FORMAT, "version": VERSION, "vyre": __version__, "name": signature.name}
    lists = {
        "fixed": signature.fixed,
        "inputs": inputs,
        "outputs": outputs,
        "constants": writer.constants,
        "shaders": writer.shaders,
        "commands": commands,
        "checks": checks,
        "formulas": [*writer.formulas],
    }
    return {
        **writer.files,
        PLAN: _as_json(head | {"bindingBytes": limits.binding_bytes, "pace": pace}, lists).encode(),
    }


def _as_json(head: Json, lists: Mapping[str, Sequence[object]]) -> str:
    """Writes each item of a list on a line of its own."""
    compact = partial(json.dumps, separators=(",", ":"))
    lines = [f"{compact(key)}: {compact(value)}" for key, value in head.items()]
    for key, items in lists.items():
        lines.append(f"{compact(key)}: [" + ",".join(f"\n  {compact(x)}" for x in items) + "\n]")
    return "{\n" + ",\n".join(lines) + "\n}\n"


class _Writer:
    """Numbers a plan's buffers, shaders and formulas as it meets them."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.files: dict[str, Contents] = {}
        self.constants: list[Json] = []
        self.shaders: list[Json] = []
        self.formulas: dict[tuple[int | str, ...], int] = {}
        self._buffers: dict[Buffer, int] = {}
        self._tables: dict[bytes, Buffer] = {}
        self._terms: dict[int, tuple[Unknown, str]] = {}
        self._lowered: dict[tuple[n.Program, str], tuple[wgsl.Shader, int]] = {}

    def number(self, buffer: Buffer) -> int:
        return self._buffers.setdefault(buffer, len(self._buffers))

    def regions(self, regions: Iterable[Region]) -> list[Json]:
        return [
            {"buffer": self.number(buffer)}
            | ({} if nbytes == buffer.nbytes else {"offset": offset, "bytes": nbytes})
            for buffer, offset, nbytes in regions
        ]

    def constant(self, buffer: Buffer, data: Contents) -> None:
        if buffer in self._buffers:
            file = self._file("constants/{}.bin", data)
            self.constants.append({"buffer": self.number(buffer), **file})

    def command(self, command: object) -> Json:
        if isinstance(command, Free):
            return {"free": [*map(self.number, command.buffers)]}
        assert isinstance(command, Launch)
        return self._launch(command)

    def check(self, check: Failures) -> Json:
        """Describes where a launch reports bad input, and how its positions count in the whole."""
        origin, failures = check.origin, []
        for each in check.program.failures:
            boxes = (x.get(each.of or next(iter(x), "")) for x in origin.boxes)
            failure = {
                "problem": reports.template(each),
                "fix": each.fix,
                "record": each.record,
                "start": origin.elements.get(each.of or next(iter(origin.elements), ""), 0),
                "boxes": [box._asdict() for box in boxes if box],
            }
            if each.of and reports.FAILURE_VALUES in check.reports:
                type = check.program.buffer[each.of].type
                failure |= {"bits": type.bits, "signed": type.signed}
            failures.append(failure)
        names = zip(("marks", "offsets", "values"), reports.OF_FAILURES, strict=True)
        regions = {key: self.regions(check.reports.get(name, ())) for key, name in names}
        return {**regions, "record": origin.record, "failures": failures}

    def _launch(self, launch: Launch) -> Json:
        program, config, limits = launch.program, launch.config, self._limits
        assert isinstance(program, Sealed)
        op = program.name.partition("@")[0]
        if not holds(limits, program):
            problem = f"the function cannot be exported: {op} is past WebGPU's default limits"
            fix = f"give it a form with {limits.workgroup_size} invocations in a workgroup"
            raise Unsupported(problem, f"{fix}, and {limits.workgroup_bytes:,} bytes of its memory")
        values, used = values_of(program, launch.inputs, config), set[str]()
        steps = [*self._steps(program, program.outline.steps, values, used)]
        outputs = {x.name: y for x, y in zip(program.outputs, launch.outputs, strict=True)}
        needed = [x for x in program.buffers if x.name in used or x.name in outputs]
        written = [each for each in needed if each.role.writable]
        tables = [each for each in needed if each.role is n.Role.CONSTANT]
        regions = self.regions([*launch.inputs, *map(self._table, tables)])
        own = [
            Requirement(of_size(x.condition, values), text(x.failure.problem), text(x.failure.fix))
            for x in program.requirements
        ]
        asked = [*(config.requirements if isinstance(config, OpenConfig) else ()), *own]
        counts = any(each.name in program.counted for each in written)
        return {
            "op": op,
            "inputs": [
                {"name": each.name, "size": each.type.size, "region": region}
                for each, region in zip((*program.inputs, *tables), regions, strict=True)
            ],
            "written": [self._written(program, x, values, outputs.get(x.name)) for x in written],
            "requirements": [self._required(x) for x in asked if not _always_holds(x.condition)],
            "report": reports.LENGTHS if counts else None,
            "steps": [
                *({"clear": x.name} for x in written if x.clear and not is_same(values[x.name], 0)),
                *steps,
            ],
        }

    def _written(
        self, program: n.Program, buffer: n.Buffer, values: Mapping[str, Term], kept: Buffer | None
    ) -> Json:
        name = buffer.name
        found: Json = {"name": name, "size": buffer.type.size, "length": self._term(values[name])}
        found |= {"buffer": self.number(kept)} if kept else {}
        found |= {"counted": program.counted.index(name)} if name in program.counted else {}
        is_estimated = name in reports.estimated(program)
        return found | ({"room": reports.room_of(name)} if is_estimated else {})

    def _steps(
        self, program: Sealed, steps: Iterable[n.Step], values: Mapping[str, Term], used: set[str]
    ) -> Iterator[Json]:
        """Yields the steps that may run, and adds the buffers that they need to `used`."""
        for step in steps:
            match step:
                case n.Clear(name):
                    used.add(name)
                    yield {"clear": name}
                case n.Repeat(counter, count, inner, flag):
                    if not is_same(times := of_size(count, values), 0):
                        body = [*([n.Clear(flag)] if flag else ()), *inner]
                        made = self._steps(
                            program, body, {**values, counter: Unknown(counter)}, used
                        )
                        repeat = {"counter": counter, "times": self._term(times), "flag": flag}
                        yield {**repeat, "steps": [*made]}
                case n.Pass() if not is_same(groups := of_size(step.groups, values), 0):
                    shader, number = self._shader(program, step.name)
                    entry = shader.entries[step.name]
                    used.update(names := [each.buffer.name for each in entry.storage])
                    yield {
                        "shader": number,
                        "buffers": names,
                        "groups": self._term(groups),
                        "uniforms": [*map(self._term, _words(shader.uniforms, values))],
                        "work": self._term(entry.work.per_group(values, groups, ARITHMETIC)),
                    }

    def _shader(self, program: Sealed, name: str) -> tuple[wgsl.Shader, int]:
        if (program, name) not in self._lowered:
            shader = lowered(program, name, "standard wgsl", wgsl.lower)
            entry, title = shader.entries[name], re.sub(r"\W", "_", program.name.partition("@")[0])
            types = ("storage" if each.written else "read-only-storage" for each in entry.storage)
            found = self._file(f"shaders/{title}-{{}}.wgsl", shader.text.encode()) | {
                "entry": entry.name,
                "bindings": [0, 1, *(each.binding for each in entry.storage)],
                "types": ["uniform", "storage", *types],
            }
            if found not in self.shaders:
                self.shaders.append(found)
            self._lowered[program, name] = shader, self.shaders.index(found)
        return self._lowered[program, name]

    def _table(self, table: n.Buffer) -> Region:
        if (buffer := self._tables.get(table.data)) is None:
            self.number(buffer := self._tables.setdefault(table.data, Buffer(len(table.data))))
            self.constant(buffer, table.data)
        return Region(buffer, 0, buffer.nbytes)

    def _file(self, pattern: str, data: Contents) -> Json:
        digest = hashlib.sha256(data).hexdigest()
        self.files[name := pattern.format(digest[:_NAME_DIGITS])] = data
        return {"file": name, "sha256": digest}

    def _required(self, requirement: Requirement) -> Json:
        def parts(message: Text) -> list[object]:
            return [x if isinstance(x, str) else [self._term(x)] for x in message.parts]

        condition, problem, fix = requirement
        return {"condition": self._term(condition), "problem": parts(problem), "fix": parts(fix)}

    def _term(self, term: Term) -> int | str:
        """Returns a number, a name, or "#k" for formula k. A large number is a string of digits."""
        if isinstance(term, int):
            return int(term) if abs(term) < _SAFE_INTEGER else str(term)
        if not term.args:
            return term.name
        if id(term) not in self._terms:
            formula = term.name, *map(self._term, term.args)
            self._terms[id(term)] = (
                term,
                f"#{self.formulas.setdefault(formula, len(self.formulas))}",
            )
        return self._terms[id(term)][1]


def _always_holds(condition: Term) -> bool:
    return isinstance(condition, int) and bool(condition)


def _words(uniforms: Uniforms, values: Mapping[str, Term]) -> Iterator[Term]:
    """Yields the words of a pass's uniforms. Only a U32 can be unknown."""
    for param in uniforms.params:
        if isinstance(value := values.get(param.name, 0), Unknown):
            yield value
        else:
            packed = Uniforms((param,)).pack({param.name: value})
            yield from (word for (word,) in struct.iter_unpack("<I", packed))
