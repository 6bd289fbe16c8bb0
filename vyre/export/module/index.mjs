import { bytesOfArguments } from "./arguments.mjs";
import { DataError, VyreError, refused } from "./errors.mjs";
import { Queue, drive } from "./queue.mjs";
import { Run } from "./run.mjs";

const VERSION = 1;
const COMPUTE_STAGE = 4;
const DOWNLOADS_AT_ONCE = 4;

/** Compiles the shaders, uploads the constants, and returns the function. */
export async function load(device) {
  if (typeof device?.createComputePipelineAsync !== "function") {
    throw new VyreError("load needs a GPUDevice", "pass `await adapter.requestDevice()`");
  }
  const plan = await read("plan.json", (bytes) => JSON.parse(new TextDecoder().decode(bytes)));
  if (plan.version !== VERSION) {
    const problem = `plan.json has version ${plan.version}, and index.mjs reads ${VERSION}`;
    throw new VyreError(problem, "serve both files from one export");
  }
  const loaded = { device, plan, constants: new Map(), ended: null };
  const own = new Queue(device, plan.pace);
  function destroy() {
    loaded.ended = new VyreError(`${plan.name} has been destroyed`, "load it again");
    own.destroy();
  }
  try {
    const shaders = Promise.all(plan.shaders.map((shader) => compiled(device, shader)));
    [loaded.shaders] = await Promise.all([shaders, uploadConstants(loaded, own)]);
  } catch (error) {
    destroy();
    throw error;
  }
  async function call(...args) {
    const queue = new Queue(device, plan.pace);
    try {
      return await drive(loaded, new Run(loaded, queue).all(bytesOfArguments(plan, args)));
    } finally {
      queue.destroy();
    }
  }
  const described = (all) =>
    all.map(({ name, dtype, shape }) => ({ name, dtype, shape: [...shape] }));
  const [inputs, outputs] = [plan.inputs, plan.outputs].map(described);
  return Object.assign(call, { inputs, outputs, destroy });
}

/** Returns what `parse` makes of the bytes of one of the export's files. */
async function read(file, parse) {
  const url = new URL(file, import.meta.url);
  try {
    if (url.protocol === "file:") {
      return await parse(await (await import("node:fs/promises")).readFile(url));
    }
    // Every other file is named for its contents, so a cached copy of it is never stale.
    const response = await fetch(url, { cache: file === "plan.json" ? "no-cache" : "default" });
    if (!response.ok) throw new Error(`the status is ${response.status}`);
    return await parse(new Uint8Array(await response.arrayBuffer()));
  } catch (cause) {
    const fix = "keep the exported folder whole, or export it again";
    throw new VyreError(`${url} cannot be read: ${cause.message}`, fix, { cause });
  }
}

async function verified(bytes, sha256) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  const found = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  if (found !== sha256) throw new Error("its contents have changed since the export");
  return bytes;
}

async function compiled(device, { file, sha256, entry, bindings, types }) {
  const code = await read(file, async (bytes) => {
    // Git may check text out with CRLF.
    const text = new TextDecoder().decode(bytes).replaceAll("\r\n", "\n");
    await verified(new TextEncoder().encode(text), sha256);
    return text;
  });
  const entries = bindings.map((binding, k) => {
    return { binding, visibility: COMPUTE_STAGE, buffer: { type: types[k] } };
  });
  const layout = device.createBindGroupLayout({ entries });
  try {
    const pipeline = await device.createComputePipelineAsync({
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: device.createShaderModule({ label: file, code }), entryPoint: entry },
    });
    return { pipeline, layout, bindings, speed: 0 };
  } catch (error) {
    throw refused(file, error);
  }
}

function uploadConstants(loaded, queue) {
  const pending = loaded.plan.constants.values();
  function* upload(id, data) {
    loaded.constants.set(id, queue.upload(data));
  }
  async function work() {
    for (const { buffer, file, sha256 } of pending) {
      await drive(loaded, upload(buffer, await read(file, (bytes) => verified(bytes, sha256))));
    }
  }
  return Promise.all(Array.from({ length: DOWNLOADS_AT_ONCE }, work));
}

export { DataError, VyreError };
