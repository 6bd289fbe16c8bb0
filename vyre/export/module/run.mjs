import { VyreError, dataError } from "./errors.mjs";
import { roundedUp } from "./queue.mjs";
import { Values } from "./values.mjs";

/** One call, which walks the plan's commands. It has its own queue, so calls may overlap. */
export class Run {
  constructor({ plan, shaders, constants }, queue) {
    Object.assign(this, { plan, shaders, queue, memory: new Map(constants), unread: plan.checks });
  }

  /** Takes the bytes of the arguments, and returns the results. */
  *all(args) {
    const { plan, memory, queue } = this;
    for (const [k, { buffers }] of plan.inputs.entries()) {
      const piece = (at) => args[k].subarray(at * plan.bindingBytes, (at + 1) * plan.bindingBytes);
      for (const [at, id] of buffers.entries()) memory.set(id, queue.upload(piece(at)));
    }
    for (const command of plan.commands) {
      if (!command.free) yield* this.#launch(command);
      for (const id of command.free ?? []) {
        queue.release(memory.get(id));
        memory.delete(id);
      }
    }
    const results = yield* this.#checkedRead(plan.outputs.map((each) => this.#views(each.regions)));
    return plan.outputs.map(({ arrays }, k) => new globalThis[arrays[0]](results[k]));
  }

  /** Runs a program, and again with more room for as long as an estimate turns out too low. */
  *#launch(launch) {
    const { inputs, written } = launch;
    const [values, views] = [new Values(this.plan.formulas), new Map()];
    for (const { name, size, region } of inputs) {
      views.set(name, this.#views([region])[0]);
      values.set(name, views.get(name).bytes / size);
    }
    const estimated = written.filter(({ room }) => room);
    for (const { room } of estimated) values.set(room, 0);
    for (const { room, length, size } of estimated) {
      const most = this.plan.bindingBytes / size;
      if (values.get(length) > most) values.set(room, most);
    }
    // Each attempt reports its failures anew.
    while (!(yield* this.#attempt(launch, values, views))) this.unread = this.plan.checks;
  }

  /** Returns whether every buffer was long enough. If not, `values` now has the rooms to try. */
  *#attempt(launch, values, views) {
    const { op, written, steps, report } = launch;
    const error = obstacle(launch, values, this.plan.bindingBytes);
    if (error) {
      // Lengths that do not fit may come from bad data, whose own error says more.
      yield* this.#checkedRead([]);
      throw error;
    }
    for (const { name, size, length, buffer } of written) {
      views.set(name, this.queue.take(values.get(length) * size));
      if (buffer !== undefined) this.memory.set(buffer, views.get(name));
    }
    yield* this.#steps(op, steps, values, views);
    const [words] = report ? yield* this.#checkedRead([[views.get(report)]]) : [];
    const lengths = new Uint32Array(words);
    const counted = written.filter((each) => each.counted !== undefined);
    const short = counted.filter((each) => lengths[each.counted] > values.get(each.length));
    for (const each of counted) views.get(each.name).bytes = lengths[each.counted] * each.size;
    for (const { name, room, counted } of short) {
      if (!room) {
        const problem = `${op} reports a length for ${name} that is past its capacity`;
        throw new VyreError(problem, "raise the capacity in its spec, or make it an estimate");
      }
      values.set(room, roundedUp(lengths[counted], 4));
    }
    for (const { name, buffer } of written) {
      if (short.length || buffer === undefined) this.queue.release(views.get(name));
    }
    return !short.length;
  }

  *#steps(op, steps, values, views) {
    for (const step of steps) {
      if (step.clear) {
        this.queue.clear(views.get(step.clear));
      } else if (step.counter) {
        for (let round = 0, times = values.get(step.times); round < times; round++) {
          values.set(step.counter, round);
          yield* this.#steps(op, step.steps, values, views);
          if (!step.flag || round + 1 === times) continue;
          const [flag] = yield* this.queue.read([[views.get(step.flag)]]);
          if (!new Uint8Array(flag).subarray(0, 4).some(Boolean)) break;
        }
      } else if (values.get(step.groups)) {
        const [groups, ...uniforms] = [step.groups, ...step.uniforms].map((x) => values.get(x));
        if ([groups, ...uniforms].some((word) => word !== word >>> 0)) {
          throw new VyreError(`${op} would count past 32 bits`, "pass less data at a time");
        }
        const bound = step.buffers.map((name) => views.get(name));
        const pass = { op, shader: this.shaders[step.shader], groups, uniforms, views: bound };
        yield* this.queue.pass(pass, Math.max(values.get(step.work), 1));
      }
    }
  }

  /** Reads some views, but first throws the error of any launch so far that had bad input. */
  *#checkedRead(lists) {
    const ready = this.unread.filter(({ marks }) => this.memory.has(marks[0].buffer));
    this.unread = this.unread.filter((check) => !ready.includes(check));
    const contents = yield* this.queue.read([...ready.map((x) => this.#views(x.marks)), ...lists]);
    for (const check of ready) {
      const marks = new Uint32Array(contents.shift());
      if (marks.some(Boolean)) {
        const more = yield* this.queue.read([
          this.#views(check.offsets),
          this.#views(check.values),
        ]);
        throw dataError(check, marks, ...more.map((each) => new BigInt64Array(each)));
      }
    }
    return contents;
  }

  /** A region with no `bytes` is all of its buffer. A buffer that nothing has written is empty. */
  #views(regions) {
    return regions.map(({ buffer: id, offset = 0, bytes }) => {
      if (!this.memory.has(id)) this.memory.set(id, this.queue.take(0));
      const whole = this.memory.get(id);
      return { buffer: whole.buffer, offset, bytes: bytes ?? whole.bytes };
    });
  }
}

/** Returns the error that keeps a launch from running with these lengths, if there is one. */
function obstacle({ op, requirements, written }, values, most) {
  const broken = requirements.find(({ condition }) => !values.get(condition));
  if (broken) return new VyreError(values.text(broken.problem), values.text(broken.fix));
  for (const { name, size, length } of written) {
    const bytes = values.get(length) * size;
    if (bytes < 0 || bytes > most) {
      const problem = `'${name}' of ${op} would take ${bytes} bytes, and may take 0 to ${most}`;
      return new VyreError(problem, bytes < 0 ? "pass a longer input" : "pass less data at a time");
    }
  }
}
