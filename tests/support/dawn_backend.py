"""A backend that runs programs through Dawn in Node.js, on a device with default limits."""

import hashlib
import json
import os
import select
import subprocess
from base64 import b64decode, b64encode
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from tests.support import dawn
from vyre.backends.lowering import lowered
from vyre.backends.protocol import WEBGPU_DEFAULTS
from vyre.backends.schedules import Schedule, bindable
from vyre.backends.watchdog import MODEST
from vyre.codegen import wgsl
from vyre.ir import Clear, Role

MOST_GROUPS = 65_535
MOST_PIPELINES = 256
PATIENCE_SECONDS = 900
STATUS = "the status words"


class Command(NamedTuple):
    shader: wgsl.Shader
    entry: wgsl.Entry
    uniforms: bytes
    groups: int
    work: int

    @property
    def buffers(self):
        return [cells.buffer.name for cells in self.entry.storage]


class Compiled:
    """The shaders of a program, each lowered when its pass first runs."""

    def __init__(self, program):
        self._shader = lru_cache(partial(lowered, program, target="standard", lower=wgsl.lower))

    def command(self, name, values, groups):
        shader = self._shader(name)
        entry = shader.entries[name]
        work = entry.work.per_group(values, groups)
        return Command(shader, entry, shader.uniforms.pack(values), groups, work)


class DawnBackend(ExitStack):
    """Its process ends with the `with` block. `device` has the limits and features it reports."""

    id, version, limits = "dawn", "1", WEBGPU_DEFAULTS

    def __init__(self, pace=MODEST):
        super().__init__()
        self.pace, self.dispatches = pace, 0
        environment, (reading, writing) = dawn.environment(), os.pipe()
        self._replies = self.enter_context(os.fdopen(reading, "rb"))
        command = ["node", dawn.FOLDER / "device.mjs", str(writing)]
        self._node = self.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, pass_fds=[writing])
        )
        self.callback(self._node.kill)
        os.close(writing)
        self._compiled, self._sent = lru_cache(64)(Compiled), set()
        self.device = self._reply()

    def dispatch(self, program, inputs, config):
        program = bindable(program, inputs, config, self.limits)
        parameters = tuple(config.parameters.items())
        schedule = Schedule(self._compiled, program, tuple(map(len, inputs)), parameters)
        data = {each.name: each.data for each in program.buffers if each.role is Role.CONSTANT}
        data |= zip(schedule.given, inputs, strict=False)
        names = [*schedule.given, *(buffer.name for buffer, _ in schedule.own)]
        buffers = {name: (schedule.sizes[name], _text(data.get(name, b""))) for name in names}
        commands = []

        def read(*names):
            found = self._run(buffers, commands, names)
            buffers.clear()
            commands.clear()
            return [each[: schedule.sizes[name]] for name, each in zip(names, found, strict=True)]

        # A flag is read in the middle of this loop, after the commands so far.
        for command in schedule.fixed or schedule.commands(lambda flag: any(read(flag)[0])):
            commands.append(command)
        return read(*(each.name for each in program.outputs))

    def _run(self, buffers, commands, names):
        forgotten, shaders, steps, words = [], {}, [], 0
        if len(self._sent) > MOST_PIPELINES:
            forgotten, self._sent = [*self._sent], set()
        for command in commands:
            if isinstance(command, Clear):
                steps.append({"clear": command.buffer})
                continue
            if (key := _key(command.shader.text, command.entry.name)) not in self._sent:
                self._sent.add(key)
                shaders[key] = _pipeline(command)
            for part in self.pace.slices(command.groups, command.work):
                steps.append(_step(command, part, words) | {"shader": key})
                words += 1
        self.dispatches += words
        request = {
            "forgotten": forgotten,
            "shaders": shaders,
            "buffers": buffers | {STATUS: (4 * words, "")},
            "commands": [{"clear": STATUS}, *steps],
            "read": [STATUS, *names],
        }
        self._node.stdin.write(json.dumps(request).encode() + b"\n")
        self._node.stdin.flush()
        reply = self._reply()
        assert not reply["errors"], reply["errors"]
        status, *found = map(b64decode, reply["data"])
        assert {*np.frombuffer(status, np.uint32, words).tolist()} <= {wgsl.DONE}
        return found

    def _reply(self):
        assert select.select([self._replies], [], [], PATIENCE_SECONDS)[0], "Dawn does not answer"
        line = self._replies.readline()
        assert line, "Dawn has ended"
        return json.loads(line)


@lru_cache(MOST_PIPELINES)
def _key(text, entry):
    """The first line names the op, and many ops share a pass."""
    return hashlib.sha256(text.partition("\n")[2].encode()).hexdigest() + entry


def _pipeline(command):
    storage = command.entry.storage
    types = [(x.binding, "storage" if x.written else "read-only-storage") for x in storage]
    return {
        "code": command.shader.text,
        "entryPoint": command.entry.name,
        "types": [(0, "uniform"), (1, "storage"), *types],
    }


def _step(command, part, word):
    rows = -(-len(part) // MOST_GROUPS)
    header = wgsl.header(command.groups, word, part.start, part.stop)
    return {
        "bound": [(1, STATUS), *((x.binding, x.buffer.name) for x in command.entry.storage)],
        "uniforms": _text(header + command.uniforms),
        "grid": (-(-len(part) // rows), rows),
    }


def _text(data):
    return b64encode(data).decode()
