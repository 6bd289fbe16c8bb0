"""Compiles CUDA C++ with NVRTC, and caches the results on disk. This needs no GPU."""

import ctypes
from functools import cache
from importlib.metadata import distributions

from cuda.bindings import nvrtc

from vyre.cache import remembered
from vyre.errors import NotCompiled, Unsupported, install

_OPTIONS = (b"--std=c++17", b"--minimal", b"--disable-warnings")
_OLDEST = (12, 4)
"""The first NVRTC that has those options."""
_OLDEST_GPU = 75


@cache
def version() -> tuple[int, int]:
    """Loads NVRTC, and returns its version."""
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except (RuntimeError, OSError) as error:
        raise Unsupported("NVRTC does not load", install("cuda")) from error
    return major, minor


def load_for(driver: int) -> tuple[int, int]:
    """Loads an NVRTC whose code a driver of this major version runs, and returns its version."""
    if driver < _OLDEST[0]:
        problem = f"NVIDIA's driver is for CUDA {driver}, and cuda needs 12 or later"
        raise Unsupported(problem, 'upgrade the driver, or use the backend "wgpu"')
    fix = install("cuda12" if driver == _OLDEST[0] else "cuda")
    if driver == _OLDEST[0]:
        _prefer_version_12()
    try:
        major, minor = found = version()
    except Unsupported as error:
        raise Unsupported(error.problem, fix) from error
    if found < _OLDEST or major > driver:
        problem = f"cuda cannot use NVRTC {major}.{minor} with a driver for CUDA {driver}"
        raise Unsupported(problem, fix)
    return found


def _prefer_version_12() -> None:
    """The bindings take the NVRTC that is loaded already, and else the newest that is installed."""
    for package in distributions(name="nvidia-cuda-nvrtc-cu12"):
        for file in package.files or ():
            if file.name in ("libnvrtc.so.12", "nvrtc64_120_0.dll"):
                ctypes.CDLL(str(file.locate()))
                return


def target(capability: int) -> str | None:
    """Returns the architecture to compile for, or None. A GPU newer than NVRTC gets older PTX."""
    version()
    usable = [
        each for each in nvrtc.nvrtcGetSupportedArchs()[1] if _OLDEST_GPU <= each <= capability
    ]
    if capability in usable:
        return f"sm_{capability}"
    return f"compute_{max(usable)}" if usable else None


def compiled(name: str, text: str, target: str) -> bytes:
    """Returns the compiled image of a source text, which the driver can load."""
    key = repr((version(), _OPTIONS, target, text)).encode()
    return remembered("cuda", key, lambda: _compile(name, text, target))


def _compile(name: str, text: str, target: str) -> bytes:
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"vyre.cu", 0, [], [])

    def fetch(what: str) -> bytes:
        result = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{what}")(program, result)
        return bytes(result)

    try:
        options = [*_OPTIONS, f"--gpu-architecture={target}".encode()]
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            log = fetch("ProgramLog").rstrip(b"\0\n").decode(errors="replace")
            problem = f"NVRTC refused the kernels of {name}: {log:.1000}"
            raise NotCompiled(problem, 'use the backend "wgpu", and report this to vyre')
        return fetch("CUBIN" if target.startswith("sm_") else "PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(program)
