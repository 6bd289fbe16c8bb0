"""Compiles CUDA C++ with NVRTC, and caches the results on disk. This needs no GPU."""

from functools import cache

from cuda.bindings import nvrtc

from vyre.cache import remembered
from vyre.errors import NotCompiled, Unsupported, install

_OPTIONS = (b"--std=c++17", b"--minimal", b"--disable-warnings")


@cache
def version() -> tuple[int, int]:
    """Loads NVRTC, and returns its version."""
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except (RuntimeError, OSError) as error:
        raise Unsupported("NVRTC does not load", install("cuda")) from error
    return major, minor


def target(capability: int) -> str | None:
    """Returns the architecture to compile for, or None. A GPU newer than NVRTC gets older PTX."""
    version()
    usable = [each for each in nvrtc.nvrtcGetSupportedArchs()[1] if each <= capability]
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
