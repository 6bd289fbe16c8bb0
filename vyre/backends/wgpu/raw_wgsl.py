"""Running WGSL that vyre did not generate, which only the conformance harness does."""

from typing import Any

import wgpu

from vyre.backends.wgpu.native import Mappable
from vyre.errors import VyreError


def run_wgsl(
    device: Any, text: str, data: bytes, nbytes: int, uniforms: bytes, groups: int
) -> bytes:
    """Dispatches `main`, with `data`, the output and `uniforms` at bindings 0, 1 and 2."""
    usage = wgpu.BufferUsage
    buffers = [
        device.create_buffer_with_data(data=each + bytes(16 - len(each) % 16), usage=flags)
        for each, flags in (
            (data, usage.STORAGE),
            (bytes(nbytes), usage.STORAGE | usage.COPY_SRC),
            (uniforms, usage.UNIFORM),
        )
    ]
    try:
        module = device.create_shader_module(code=text)
        pipeline = device.create_compute_pipeline(
            layout="auto", compute={"module": module, "entry_point": "main"}
        )
    except wgpu.GPUError as error:
        raise VyreError(f"the kernel does not compile: {error}", "correct the WGSL") from None
    entries = [{"binding": k, "resource": {"buffer": each}} for k, each in enumerate(buffers)]
    readback, encoder = (
        Mappable(device, buffers[1].size, upload=False),
        device.create_command_encoder(),
    )
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(
        0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    )
    compute.dispatch_workgroups(groups)
    compute.end()
    encoder.copy_buffer_to_buffer(buffers[1], 0, readback.for_device(), 0, buffers[1].size)
    device.queue.submit([encoder.finish()])
    return readback.for_host()[:nbytes].tobytes()
