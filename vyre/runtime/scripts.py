"""Turns a plan's launches into a script, which a backend that drives a device can record."""

from collections.abc import Iterable, Sequence
from typing import Any

from vyre.backends.protocol import DispatchConfig, ResidentBackend, View
from vyre.backends.recording import Script, Step
from vyre.plan.launches import Buffer, Launch, whole


def script_of(
    launches: Iterable[Launch],
    operands: Sequence[Any],
    given: tuple[Buffer, ...],
    kept: tuple[Buffer, ...],
) -> Script:
    """Returns the script of some launches, with the numbers among the operands compiled in."""
    return Script(tuple(_step(each, operands) for each in launches), given, kept)


def _step(launch: Launch, operands: Sequence[Any]) -> Step:
    numbers = {name: operands[k] for name, k in launch.scalars}
    inputs, outputs = launch.inputs, map(whole, launch.outputs)
    config = DispatchConfig({**launch.config.parameters, **numbers})
    return Step(
        launch.program, tuple(map(View._make, inputs)), tuple(map(View._make, outputs)), config
    )


def launch_alone(backend: ResidentBackend, script: Script, views: list[View]) -> None:
    """Does what `DeviceBackend.play` does on any other backend, for a script of one step."""
    ((program, inputs, outputs, config),), slots = script.steps, script.slots
    for each in script.kept:
        views.append(View(backend.allocate(each.nbytes), 0, each.nbytes))
    bound = []
    for buffer, offset, nbytes in inputs + outputs:
        if (slot := slots.get(buffer)) is None:
            bound.append(View(backend.allocate(nbytes), 0, nbytes))
        else:
            view = views[slot]
            is_all = nbytes == view.nbytes
            bound.append(view if is_all else View(view.memory, view.offset + offset, nbytes))
    backend.launch(program, bound[: len(inputs)], bound[len(inputs) :], config)
