"""NVRTC, and the cache on disk of what it compiles. Neither needs a GPU."""

from functools import cache

from cuda.bindings import nvrtc

from vyre.cache import remembered
from vyre.errors import NotCompiled, Unsupported, install

_OPTIONS = (b"--std=c++17", b"--minimal", b"--disable-warnings")


@cache
def version() -> tuple[int, int]:
    """That of NVRTC, which this loads."""
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except (RuntimeError, OSError) as error:
        raise Unsupported("NVRTC does not load", install("cuda")) from error
    return major, minor


def target(capability: int) -> str | None:
    """What to compile for, if anything. A GPU newer than NVRTC gets PTX for an older one."""
    version()
    usable = [each for each in nvrtc.nvrtcGetSupportedArchs()[1] if each <= capability]
    if capability in usable:
        return f"sm_{capability}"
    return f"compute_{max(usable)}" if usable else None


def compiled(name: str, text: str, target: str) -> bytes:
    """An image that the driver can load."""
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
