"""Backends with one planted fault each. They use nothing but the public protocol."""

import os
import time
from dataclasses import replace

import numpy as np

import vyre
from vyre import ir


class Sound:
    id, version = "outside", "1"

    def dispatch(self, program, inputs, config):
        with vyre.use("reference") as inner:
            outputs = inner.dispatch(self.rewrite(program), inputs, config)
        if program.name != "primitive.math.add@1":
            return outputs
        flips = np.uint32(self.wrong(program, np.frombuffer(inputs[0], np.uint32)))
        return [(np.frombuffer(outputs[0], np.uint32) ^ flips).tobytes()]

    def rewrite(self, program):
        return program

    def wrong(self, program, a):
        return False


class OneBit(Sound):
    def wrong(self, program, a):
        return np.arange(len(a)) == 1000


class AtAllOnes(Sound):
    def wrong(self, program, a):
        return a == 0xFFFFFFFF


class InGroupsOfOne(Sound):
    def wrong(self, program, a):
        return program.steps[0].group_size == 1


class Flaky(Sound):
    calls = 0

    def wrong(self, program, a):
        self.calls += 1
        return self.calls % 5 == 0


class Crashing(Sound):
    def wrong(self, program, a):
        return len(a) == 1 and os.kill(os.getpid(), 9)


class Hanging(Sound):
    def wrong(self, program, a):
        return len(a) == 1 and time.sleep(600)


class OnLongInputs(Sound):
    """Parity's cases are shorter than the witnesses of a law."""

    def wrong(self, program, a):
        return (len(a) == 1 << 16) & (a == 7)


class WhenFused(Sound):
    def dispatch(self, program, inputs, config):
        outputs = super().dispatch(program, inputs, config)
        return [bytes(len(outputs[0]))] if len(program.dependencies) > 1 else outputs


class LosingAtomics(Sound):
    """An atomic whose value is used gives what a plain load would."""

    def rewrite(self, program):
        def plain(stmt):
            if isinstance(stmt, ir.Let) and isinstance(stmt.value, ir.Atomic):
                return replace(
                    stmt, value=ir.Load(stmt.value.buffer, stmt.value.args[0], ir.Type.U32)
                )
            return stmt

        steps = [
            replace(step, body=tuple(map(plain, step.body))) if isinstance(step, ir.Pass) else step
            for step in program.steps
        ]
        return replace(program, steps=tuple(steps))


class WrongInDoubles(Sound):
    def dispatch(self, program, inputs, config):
        outputs = super().dispatch(program, inputs, config)
        is_wrong = program.inputs and program.inputs[0].type is ir.Type.F64
        return [each[::-1] for each in outputs] if is_wrong else outputs


class Declining(Sound):
    def rewrite(self, program):
        if "primitive.math.add@1" in program.name:
            raise vyre.Unsupported("it cannot add", "use another backend")
        return program


class WrongThenDeclining(Sound):
    def dispatch(self, program, inputs, config):
        if program.inputs[0].type is ir.Type.I32:
            raise vyre.Unsupported("it has no I32", "use another backend")
        return [bytes(len(output)) for output in super().dispatch(program, inputs, config)]


class ReturningNothing(Sound):
    def dispatch(self, program, inputs, config):
        return []


class Flushing(Sound):
    """Subnormal results become zeros, as on many GPUs."""

    def dispatch(self, program, inputs, config):
        outputs = super().dispatch(program, inputs, config)
        if program.outputs[0].type is not ir.Type.F32:
            return outputs
        bits = np.frombuffer(outputs[0], np.uint32)
        return [np.where(bits << 1 < 1 << 24, bits >> 31 << 31, bits).tobytes(), *outputs[1:]]


class Elementwise(Sound):
    def rewrite(self, program):
        if not program.name.startswith(("primitive.", "tensor.", "fused")):
            raise vyre.Unsupported("it is elementwise", "use another backend")
        return program


class Resident(Sound):
    limits = vyre.Limits()

    def allocate(self, nbytes):
        return bytearray(nbytes)

    def bytes_of(self, view):
        return memoryview(view.memory)[view.offset :][: view.nbytes]

    def write(self, view, data):
        self.bytes_of(view)[:] = data

    def read(self, view, into):
        into[:] = self.bytes_of(view)

    def launch(self, program, inputs, outputs, config):
        results = self.dispatch(program, [bytes(self.bytes_of(x)) for x in inputs], config)
        for view, result in zip(outputs, results, strict=True):
            self.write(view, result)

    def synchronize(self):
        pass


class NeverLaunching(Resident):
    def launch(self, program, inputs, outputs, config):
        pass


class IgnoringOffsets(Resident):
    def bytes_of(self, view):
        return memoryview(view.memory)[: view.nbytes]


class Leaking(Resident):
    def __init__(self):
        self.kept = []

    def allocate(self, nbytes):
        self.kept.append(super().allocate(nbytes))
        return self.kept[-1]


class DecliningThenWrong(Sound):
    declined = False

    def dispatch(self, program, inputs, config):
        outputs = super().dispatch(program, inputs, config)
        if not program.name.startswith("random"):
            return outputs
        if not self.declined:
            self.declined = True
            raise vyre.Unsupported("it is not ready", "try again")
        return [bytes(255 - byte for byte in output) for output in outputs]
