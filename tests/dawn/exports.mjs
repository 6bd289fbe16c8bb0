// Runs exported functions on Dawn, for tests/support/exports.py. It reads a JSON array of
// { folder, calls } from standard input, where each call is a list of { array, file }. It writes,
// for each call, its results in that form or its error. The calls of one function all overlap.
import { readFileSync, writeFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { create } from "webgpu";

// Dawn shuts down when this object is collected, so it stays reachable to the end.
globalThis.gpu = create(["backend=vulkan"]);
const adapter = await globalThis.gpu.requestAdapter();
const device = await adapter.requestDevice();

function argument({ array, file }) {
  return new globalThis[array](new Uint8Array(readFileSync(file)).buffer);
}

async function outcome(f, call, prefix) {
  try {
    const results = (await f(...call.map(argument))).map((result, k) => {
      writeFileSync(`${prefix}-${k}`, result);
      return { array: result.constructor.name, file: `${prefix}-${k}` };
    });
    return { results };
  } catch ({ name, message, offset, record }) {
    return { error: { name, message, offset, record } };
  }
}

const outcomes = [];
for (const { folder, calls } of await json(process.stdin)) {
  const { load } = await import(pathToFileURL(`${folder}/index.mjs`));
  const f = await load(device);
  outcomes.push(await Promise.all(calls.map((call, k) => outcome(f, call, `${folder}-out-${k}`))));
  f.destroy();
}
device.destroy();
// Dawn logs warnings to standard output too, so the outcomes are its last line.
process.stdout.write(`\n${JSON.stringify(outcomes)}\n`, () => process.exit(0));
