// A device of Dawn's with WebGPU's default limits and no optional feature, which
// tests/support/dawn_backend.py drives. Each line of standard input is a request in JSON. The replies
// go to the file descriptor that the argument names, because Dawn logs to standard output.
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { create, globals } from "webgpu";

const { GPUBufferUsage: usage, GPUMapMode, GPUShaderStage } = globals;
const USAGE = usage.STORAGE | usage.UNIFORM | usage.COPY_SRC | usage.COPY_DST;
const ERRORS = ["validation", "out-of-memory", "internal"];
const JUNK = 0xa5;

// Dawn shuts down when this object is collected, so it stays reachable to the end.
globalThis.gpu = create(["backend=vulkan"]);
const device = await (await globalThis.gpu.requestAdapter()).requestDevice();
const pipelines = new Map();
const buffers = new Map();

function reply(message) {
  const line = Buffer.from(`${JSON.stringify(message)}\n`);
  for (let at = 0; at < line.length; ) at += writeSync(Number(process.argv[2]), line, at);
}

// Whatever `data` does not fill holds junk, as memory from a pool would.
function createBuffer(nbytes, data) {
  const size = Math.max(Math.ceil(nbytes / 16) * 16, 16);
  const buffer = device.createBuffer({ size, usage: USAGE, mappedAtCreation: true });
  new Uint8Array(buffer.getMappedRange()).fill(JUNK).set(Buffer.from(data, "base64"));
  buffer.unmap();
  return buffer;
}

function createPipeline({ code, entryPoint, types }) {
  const visibility = GPUShaderStage.COMPUTE;
  const entries = types.map(([binding, type]) => ({ binding, visibility, buffer: { type } }));
  const bindGroupLayouts = [device.createBindGroupLayout({ entries })];
  const layout = device.createPipelineLayout({ bindGroupLayouts });
  const module = device.createShaderModule({ code });
  return device.createComputePipeline({ layout, compute: { module, entryPoint } });
}

function dispatch(encoder, { shader, bound, uniforms, grid }, temporary) {
  const pipeline = pipelines.get(shader);
  temporary.push(createBuffer(Buffer.byteLength(uniforms, "base64"), uniforms));
  const entries = [[0, temporary.at(-1)], ...bound.map(([at, name]) => [at, buffers.get(name)])].map(
    ([binding, buffer]) => ({ binding, resource: { buffer } }),
  );
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.dispatchWorkgroups(...grid);
  pass.end();
}

async function run(request) {
  const encoder = device.createCommandEncoder();
  const temporary = [];
  for (const name of request.forgotten) pipelines.delete(name);
  for (const [name, shader] of Object.entries(request.shaders)) {
    pipelines.set(name, createPipeline(shader));
  }
  for (const [name, [nbytes, data]] of Object.entries(request.buffers)) {
    buffers.get(name)?.destroy();
    buffers.set(name, createBuffer(nbytes, data));
  }
  for (const command of request.commands) {
    if (command.clear) encoder.clearBuffer(buffers.get(command.clear));
    else dispatch(encoder, command, temporary);
  }
  const copies = request.read.map((name) => {
    const { size } = buffers.get(name);
    const copy = device.createBuffer({ size, usage: usage.MAP_READ | usage.COPY_DST });
    encoder.copyBufferToBuffer(buffers.get(name), 0, copy, 0, size);
    return copy;
  });
  device.queue.submit([encoder.finish()]);
  await Promise.all(copies.map((copy) => copy.mapAsync(GPUMapMode.READ)));
  const data = copies.map((copy) => Buffer.from(copy.getMappedRange()).toString("base64"));
  for (const buffer of [...temporary, ...copies]) buffer.destroy();
  return data;
}

const limits = {};
for (const name in device.limits) limits[name] = device.limits[name];
reply({ limits, features: [...device.features] });
for await (const line of createInterface({ input: process.stdin })) {
  for (const filter of ERRORS) device.pushErrorScope(filter);
  const data = await run(JSON.parse(line));
  const errors = await Promise.all(ERRORS.map(() => device.popErrorScope()));
  reply({ data, errors: errors.filter(Boolean).map((error) => error.message) });
}
process.exit(0);
