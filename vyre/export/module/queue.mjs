import { VyreError, lost, refused } from "./errors.mjs";

// These are WebGPU's own flags, for which Node.js has no globals.
const [MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE] = [1, 4, 8, 64, 128];
const ALIGNMENT = 256;
const MAX_GRID = 65535;
const UNIFORM_BYTES = 64 << 10;
const IDLE_BYTES = 256 << 20;
// Each dispatch sets these bits in a status word, because a driver may drop work with no error.
const [DONE, LOOP_CUT_SHORT] = [1, 2];
const LOOP_PROBE = 3;

export function roundedUp(bytes, step) {
  return Math.ceil(bytes / step) * step;
}

/**
 * Runs a generator that uses the device, and that yields a promise wherever it has to wait.
 * Error scopes belong to the whole device, so they are open only while no other code can run.
 */
export async function drive(loaded, steps) {
  const filters = ["validation", "internal", "out-of-memory"];
  for (;;) {
    if (loaded.ended) throw loaded.ended;
    let step, scopes;
    for (const filter of filters) loaded.device.pushErrorScope(filter);
    try {
      step = steps.next();
    } finally {
      scopes = filters.map(() => loaded.device.popErrorScope());
    }
    const [waited, memory, ...others] = await Promise.allSettled([step.value, ...scopes]);
    // A lack of memory causes errors of validation too, so it is the first to be looked at.
    if (memory.value) {
      const fix = "pass less data, or make fewer calls at once";
      throw new VyreError("the device is out of memory", fix, { cause: memory.value });
    }
    for (const { value } of others) if (value) throw refused("a command", value);
    if (waited.status === "rejected") throw lost(waited.reason);
    if (step.done) return step.value;
  }
}

/** Records commands, and owns the buffers that they use. A view is `{ buffer, offset, bytes }`. */
export class Queue {
  #device;
  #pace;
  #created = new Set();
  #idle = [];
  #batch = null;
  #unconfirmed = [];

  constructor(device, pace) {
    this.#device = device;
    this.#pace = pace;
  }

  /** Returns a view of uninitialised memory. Sizes are an eighth apart, so that they recur. */
  take(bytes) {
    const size = roundedUp(Math.max(bytes, 1), Math.max(2 ** (28 - Math.clz32(bytes)), ALIGNMENT));
    const at = this.#idle.findIndex((buffer) => buffer.size === size);
    if (at >= 0) return { buffer: this.#idle.splice(at, 1)[0], offset: 0, bytes };
    if (this.#idle.reduce((total, buffer) => total + buffer.size, 0) > IDLE_BYTES) {
      this.#submit();
      for (const buffer of this.#idle.splice(0)) this.#destroy(buffer);
    }
    return { buffer: this.#create(size, STORAGE | COPY_SRC | COPY_DST), offset: 0, bytes };
  }

  /** The device runs its work in order, so the buffer can be taken again at once. */
  release({ buffer }) {
    this.#idle.push(buffer);
  }

  /** Returns a view of a copy of some bytes. It must come before any other command. */
  upload(data) {
    const view = this.take(data.length);
    // WebGPU writes whole words, so the last bytes go by way of a word of their own.
    const [whole, rest] = [data.length - (data.length % 4), new Uint8Array(4)];
    rest.set(data.subarray(whole));
    if (whole) this.#device.queue.writeBuffer(view.buffer, 0, data.subarray(0, whole));
    if (whole < data.length) this.#device.queue.writeBuffer(view.buffer, whole, rest);
    return view;
  }

  clear({ buffer, bytes }) {
    if (bytes) this.#encoder().clearBuffer(buffer, 0, roundedUp(bytes, 4));
  }

  /**
   * Runs a pass in slices that are too short for a desktop to reset its GPU. `work` estimates the
   * operations of a workgroup. Full slices are timed, so that a fast device soon gets longer ones.
   */
  *pass(pass, work) {
    const { shader, groups } = pass;
    const { seconds, groupSpeed, fillingSeconds } = this.#pace;
    for (let first = 0, end; first < groups; first = end) {
      const speed = Math.max(shader.speed, this.#pace.speed);
      // A slice may take longer where a shorter one would not keep the device busy.
      const filling = Math.min(speed / groupSpeed, (fillingSeconds * speed) / work);
      const most = Math.floor(Math.max((seconds * speed) / work, filling, 1));
      end = Math.min(first + most, groups);
      if (end < groups) yield this.#finished();
      const start = performance.now();
      this.#dispatch(pass, first, end, ((end - first) * work) / speed);
      if (end === groups) return;
      yield this.#finished();
      shader.speed = Math.min((1000 * most * work) / (performance.now() - start), 4 * speed);
    }
  }

  /** Waits, and returns the bytes of each list of views. Throws unless every dispatch has run. */
  *read(lists) {
    const batches = [...this.#unconfirmed, ...(this.#batch?.used ? [this.#batch] : [])];
    const words = ({ status, ops }) => [{ buffer: status, offset: 0, bytes: 4 * ops.length }];
    const copies = [...batches.map(words), ...lists].map((each) => each.map(this.#readable, this));
    this.#submit();
    this.#unconfirmed = [];
    yield Promise.all(copies.flat().map(({ buffer }) => buffer.mapAsync(MAP_READ)));
    const contents = copies.map(this.#joined, this);
    for (const { status, ops } of batches) {
      new Uint32Array(contents.shift()).forEach((word, k) => requireDone(ops[k], word));
      this.#destroy(status);
    }
    return contents;
  }

  /** Frees all of its buffers. */
  destroy() {
    for (const buffer of this.#created) this.#destroy(buffer);
  }

  #dispatch({ op, shader, groups, uniforms, views }, first, end, seconds) {
    const header = (statusWord) => [groups, statusWord, LOOP_PROBE, 0, first, end];
    const size = roundedUp(4 * (header(0).length + uniforms.length), ALIGNMENT);
    let batch = this.#open();
    if (batch.used + size > UNIFORM_BYTES || batch.seconds + seconds > this.#pace.seconds) {
      this.#submit();
      batch = this.#open();
    }
    batch.uniforms ??= this.#create(UNIFORM_BYTES, UNIFORM | COPY_DST);
    batch.status ??= this.#create((4 * UNIFORM_BYTES) / ALIGNMENT, STORAGE | COPY_SRC);
    batch.words.set([...header(batch.ops.length), ...uniforms], batch.used / 4);
    const entries = [
      { buffer: batch.uniforms, offset: batch.used, size },
      { buffer: batch.status },
      ...views.map(({ buffer, offset }) => ({ buffer, offset })),
    ].map((resource, k) => ({ binding: shader.bindings[k], resource }));
    batch.ops.push(op);
    batch.used += size;
    batch.seconds += seconds;
    const rows = Math.ceil((end - first) / MAX_GRID);
    batch.pass ??= batch.encoder.beginComputePass();
    batch.pass.setPipeline(shader.pipeline);
    batch.pass.setBindGroup(0, this.#device.createBindGroup({ layout: shader.layout, entries }));
    batch.pass.dispatchWorkgroups(Math.ceil((end - first) / rows), rows);
  }

  /** Records a copy that the host can map, and returns the view of that. */
  #readable({ buffer, offset, bytes }) {
    const size = roundedUp((offset % 4) + bytes, 4);
    const copy = this.#create(Math.max(size, 4), MAP_READ | COPY_DST);
    this.#encoder().copyBufferToBuffer(buffer, offset - (offset % 4), copy, 0, size);
    return { buffer: copy, offset: offset % 4, bytes };
  }

  #joined(copies) {
    const data = new Uint8Array(copies.reduce((total, { bytes }) => total + bytes, 0));
    let at = 0;
    for (const { buffer, offset, bytes } of copies) {
      if (buffer.mapState !== "mapped") throw lost();
      data.set(new Uint8Array(buffer.getMappedRange(), offset, bytes), at);
      this.#destroy(buffer);
      at += bytes;
    }
    return data.buffer;
  }

  #open() {
    return (this.#batch ??= {
      encoder: this.#device.createCommandEncoder(),
      words: new Uint32Array(UNIFORM_BYTES / 4),
      used: 0,
      seconds: 0,
      ops: [],
    });
  }

  /** Returns the command encoder, ready for a copy or a clear. */
  #encoder() {
    const batch = this.#open();
    batch.pass?.end();
    batch.pass = null;
    return batch.encoder;
  }

  #submit() {
    const commands = this.#encoder().finish();
    const { uniforms, words, used } = this.#batch;
    if (used) {
      this.#device.queue.writeBuffer(uniforms, 0, words.subarray(0, used / 4));
      this.#unconfirmed.push(this.#batch);
    }
    this.#device.queue.submit([commands]);
    this.#destroy(uniforms);
    this.#batch = null;
  }

  #finished() {
    this.#submit();
    return this.#device.queue.onSubmittedWorkDone();
  }

  #create(size, usage) {
    const buffer = this.#device.createBuffer({ size, usage });
    this.#created.add(buffer);
    return buffer;
  }

  #destroy(buffer) {
    if (this.#created.delete(buffer)) buffer.destroy();
  }
}

function requireDone(op, status) {
  if (status & LOOP_CUT_SHORT) {
    const problem = `the driver cut a loop of ${op} short, after 65,535 trips`;
    throw new VyreError(problem, "use another device, or pass less data at a time");
  }
  if (status !== DONE) throw lost();
}
