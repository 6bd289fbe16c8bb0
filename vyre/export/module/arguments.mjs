import { VyreError } from "./errors.mjs";

/** Checks the arguments of a call, and returns the bytes of each. */
export function bytesOfArguments({ name, inputs, fixed, bindingBytes }, args) {
  if (args.length !== inputs.length) {
    const wanted = inputs.length === 1 ? "1 argument" : `${inputs.length} arguments`;
    const call = `call it as f(${inputs.map((input) => input.name).join(", ")})`;
    const fix = fixed.length ? `${call}, since the export has fixed ${fixed.join(", ")}` : call;
    throw new VyreError(`${name} takes ${wanted}, not ${args.length}`, fix);
  }
  return inputs.map((input, k) => {
    const isNumber = ["number", "bigint", "boolean"].includes(typeof args[k]);
    const array = checked(input, input.scalar && isNumber ? arrayOf(input, args[k]) : args[k]);
    if (input.length === null && array.byteLength > bindingBytes) {
      const problem = `${input.name} takes ${array.byteLength} bytes`;
      throw new VyreError(problem, `pass at most ${bindingBytes} at a time`);
    }
    return new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  });
}

function checked({ name, dtype, shape, arrays, length }, array) {
  const isView = ArrayBuffer.isView(array);
  const kind = isView ? array[Symbol.toStringTag] : (array?.constructor?.name ?? array);
  if (!isView || !arrays.includes(kind)) {
    const fix = `pass ${dtype.endsWith("float16") ? "its bits" : "it"} as ${arrays[0]}`;
    throw new VyreError(`${name} is ${dtype}, and cannot be given as ${kind}`, fix);
  }
  if (length !== null && array.length !== length) {
    const fix = `pass ${length} numbers for ${dtype}[${shape.join(", ")}], or export it again`;
    throw new VyreError(`${name} has the length ${array.length}, not ${length}`, fix);
  }
  if (dtype === "bool" && array.some((each) => each > 1)) {
    throw new VyreError(`${name} is bool, and has a value over 1`, "pass only 0 and 1");
  }
  return array;
}

/** Returns a number as an array of one element. A float rounds it, and an integer must hold it. */
function arrayOf({ name, dtype, arrays }, value) {
  const kind = globalThis[arrays[0]];
  if (dtype.startsWith("float")) return kind.of(Number(value));
  if (typeof value !== "number" || Number.isSafeInteger(value)) {
    const array = kind.of(kind.BYTES_PER_ELEMENT === 8 ? BigInt(value) : Number(value));
    if (BigInt(array[0]) === BigInt(value)) return array;
  }
  const fix = "pass an integer in its range, as a BigInt if it is past 2^53";
  throw new VyreError(`${name} is ${dtype}, and cannot be ${value}`, fix);
}
