"""The `vyre` command in a process of its own, which has little memory or little disk."""

import os
import resource
import signal
import subprocess
import sys

MEMORY = 2_000_000_000
# Each thread of OpenBLAS takes address space, which is what the cap counts.
ENVIRONMENT = {"VYRE_BACKEND": "reference", "OPENBLAS_NUM_THREADS": "1"}


def started(*args, cwd, file_bytes=None):
    """Past `file_bytes`, a write fails as it does on a full disk."""

    def limit():
        # A shell starts its background jobs with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        if file_bytes is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    return subprocess.Popen(
        [sys.executable, "-B", "-m", "vyre_tools", *map(str, args)],
        cwd=cwd,
        env=os.environ | ENVIRONMENT,
        preexec_fn=limit,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finished(process):
    with process:
        try:
            out, err = process.communicate(timeout=300)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def capped(*args, **options):
    return finished(started(*args, **options))
