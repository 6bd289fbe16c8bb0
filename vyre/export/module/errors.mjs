/** An error whose message is its `problem`, and then its `fix`. */
export class VyreError extends Error {
  name = "VyreError";

  constructor(problem, fix, options) {
    super(`${problem}. Fix: ${fix}.`, options);
    Object.assign(this, { problem, fix });
  }
}

/** An op has rejected its input at `offset`. In a batch, that counts from the start of `record`. */
export class DataError extends VyreError {
  name = "DataError";

  constructor(problem, fix, offset, record) {
    super(problem, fix);
    Object.assign(this, { offset, record });
  }
}

export function lost(cause) {
  const problem = "the device was lost, or dropped some of its work";
  return new VyreError(problem, "request a new device, and load the function again", { cause });
}

export function refused(what, cause) {
  const fix = "use a device with WebGPU's default limits, or else report this to vyre";
  return new VyreError(`the device refused ${what}: ${cause.message.trim()}`, fix, { cause });
}

/** Returns the error for the failure at the least position. Those of records come last. */
export function dataError(check, marks, offsets, values) {
  const [failure] = check.failures
    .map((each, k) => ({ ...each, k, offset: ~marks[k] >>> 0 }))
    .filter(({ k }) => marks[k])
    .sort((a, b) => !!a.record - !!b.record || a.offset - b.offset);
  const record = failure.record && check.record !== null ? check.record + failure.offset : null;
  const offset = failure.record
    ? Number(offsets[failure.offset])
    : failure.boxes.reduce(inTheWhole, failure.start + failure.offset);
  let problem = failure.problem.replaceAll("{}", offset);
  if (record !== null) problem += ` of ${failure.record} ${record}`;
  if (failure.bits) {
    const wrap = failure.signed ? BigInt.asIntN : BigInt.asUintN;
    problem = problem.replaceAll("{value}", wrap(failure.bits, values[failure.k]));
  }
  return new DataError(problem, failure.fix, offset, record);
}

/** Returns a position in a part of an array as one in the whole array. */
function inTheWhole(offset, { corner, shape, whole }) {
  let position = 0;
  for (let axis = shape.length - 1, stride = 1; axis >= 0; stride *= whole[axis--]) {
    position += ((offset % shape[axis]) + corner[axis]) * stride;
    offset = Math.floor(offset / shape[axis]);
  }
  return position;
}
