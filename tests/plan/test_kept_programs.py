"""Programs and their compiled passes come from the disk, but only for the very same op."""

import pickle
from dataclasses import replace

import pytest

import vyre
import vyre_ops
from vyre.backends.cpu import CpuBackend
from vyre.frontend import programs as frontend
from vyre.ir import Program, Type
from vyre.plan import programs

SETTINGS = (("T", Type.I32),)


@pytest.fixture(autouse=True)
def _with_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_second_process_builds_and_reads_no_body(monkeypatch):
    op, config = replace(vyre_ops.get("tensor.abs")), vyre.DispatchConfig()
    data = Type.I32.lanes(-7).tobytes()
    first = programs.sealed_program(op, SETTINGS)
    assert CpuBackend().dispatch(first, [data], config) == [b"\7\0\0\0"]
    monkeypatch.setattr(frontend, "build", pytest.fail)
    second = programs.sealed_program(replace(op), SETTINGS)
    assert CpuBackend().dispatch(second, [data], config) == [b"\7\0\0\0"]
    assert second is not first
    assert "_bodies" not in vars(second)


def test_another_kernel_under_the_same_name_is_another_program():
    op = vyre_ops.get("tensor.abs")
    assert programs.sealed_program(replace(op), SETTINGS) == programs.sealed_program(op, SETTINGS)
    assert programs.sealed_program(replace(op, kernel="-a"), SETTINGS) != programs.sealed_program(
        op, SETTINGS
    )


def test_a_sealed_program_is_whole():
    op = vyre_ops.get("tensor.abs")
    opened = replace(pickle.loads(pickle.dumps(programs.sealed_program(op, SETTINGS))))
    assert type(opened) is Program
    assert opened == op.program(T=Type.I32)
