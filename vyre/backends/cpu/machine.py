"""Compiles LLVM's text to machine code for one kind of CPU, and loads that into the process."""

import os
import threading
from collections.abc import Callable, Mapping
from functools import cache
from itertools import count, takewhile
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding as llvm

from vyre import cache as disk
from vyre.backends.cpu.interleaving import interleaved
from vyre.backends.lowering import compiler_digest
from vyre.errors import Unsupported

ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}
_LEVELS = {
    "x86-64": "sse2",
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}
"""The levels of the x86-64 ABI, with the features that each adds to the one before."""

lock = threading.RLock()
"""LLVM's objects share a context, which only one thread may use at a time. A fork waits for
this, since its child could never take the locks that compiling holds.
"""
_libraries = count()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


class Machine(NamedTuple):
    """A kind of CPU, by LLVM's names. Machine code depends on this and on nothing else."""

    triple: str
    cpu: str
    features: str = ""
    version: str = llvmlite.__version__

    @property
    def architecture(self) -> str:
        """Either "x86_64" or "aarch64"."""
        return ARCHITECTURES[self.triple.partition("-")[0]]

    @property
    def extensions(self) -> frozenset[str]:
        """The extensions of the instruction set that the CPU is known to have."""
        listed = (each[1:] for each in self.features.split(",") if each.startswith("+"))
        levels = [*_LEVELS][: [*_LEVELS].index(self.cpu) + 1] if self.cpu in _LEVELS else []
        return frozenset(listed).union(*(_LEVELS[each].split() for each in levels))

    @property
    def has_fma(self) -> bool:
        """Whether a fused multiply-add is an instruction, and not a call of the C library."""
        return "fma" in self.extensions or self.architecture == "aarch64"


@cache
def host() -> Machine:
    """Returns this CPU. Raises Unsupported if it is neither x86-64 nor AArch64."""
    triple = llvm.get_process_triple()
    if triple.partition("-")[0] not in ARCHITECTURES:
        raise Unsupported(
            f"the backend cpu does not run on {triple}", 'use the backend "reference"'
        )
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    return Machine(triple, llvm.get_host_cpu_name(), features)


def levels() -> list[str]:
    """Returns the levels of x86-64 whose instructions this CPU has, from the lowest up."""
    features = host().extensions
    return [*takewhile(lambda name: features.issuperset(_LEVELS[name].split()), _LEVELS)]


def at_level(name: str) -> Machine:
    """Returns this CPU without the instructions that came after a level."""
    if name not in (known := levels()):
        fix = f"use one of {', '.join(known)}" if known else "leave the level out"
        raise Unsupported(f"this CPU does not have the level {name!r:.80}", fix)
    return host()._replace(cpu=name, features="")


@cache
def _target(machine: Machine) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(machine.triple)
    return target.create_target_machine(machine.cpu, machine.features, 2, "pic", "small", jit=True)


def compiled(text: str, machine: Machine) -> bytes:
    """Returns the object file of a module."""
    with lock:
        target, module = _target(machine), llvm.parse_assembly(text, llvm.create_context())
        module.triple, module.data_layout = machine.triple, str(target.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        # The text has its vectors already, and its author has unrolled what should be.
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(target, options)
        passes = builder.getModulePassManager()
        passes.add_instruction_namer_pass()
        passes.run(module, builder)
        module = llvm.parse_assembly(interleaved(str(module)), llvm.create_context())
        image: bytes = target.emit_object(module)
    return image


def remembered(name: bytes, machine: Machine, compute: Callable[[], bytes]) -> bytes:
    """Returns what this version of vyre compiles of `name` for a CPU, from disk if it is there."""
    source = compiler_digest("cpu", "llvm")
    return disk.remembered("cpu", b"\0".join([source, repr(machine).encode(), name]), compute)


@cache
def _linker() -> Any:
    """Returns the JIT, with a linker that keeps an object's sections together if there is one.

    The older linker maps each section by itself, and aborts if they land over 2 GiB apart, as they
    may beside a GPU's driver. Windows has only that one.
    """
    return llvm.create_lljit_compiler(_target(host()), use_jit_link=os.name != "nt")


def loaded(image: bytes, exports: list[str], imports: Mapping[str, int]) -> Any:
    """Returns the address of each export by its name. The code lasts as long as the result."""
    with lock:
        library = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
        for name, address in imports.items():
            library.import_symbol(name, address)
        for name in exports:
            library.export_symbol(name)
        return library.link(_linker(), f"vyre{next(_libraries)}")
