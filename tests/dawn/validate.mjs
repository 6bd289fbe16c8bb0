// Reads a JSON array of WGSL texts from standard input, and writes an array that holds, for each,
// the errors and warnings of Dawn's compiler. The null backend needs no GPU and no driver.
import { json } from "node:stream/consumers";
import { create } from "webgpu";

const shaders = await json(process.stdin);
// Dawn shuts down when this object is collected, so it stays reachable to the end.
globalThis.gpu = create(["backend=null"]);
const adapter = await globalThis.gpu.requestAdapter();
// A shader can use the feature only if it has the directive `enable subgroups;`.
const device = await adapter.requestDevice({ requiredFeatures: ["subgroups"] });

const reports = [];
for (const code of shaders) {
  device.pushErrorScope("validation");
  const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
  const error = await device.popErrorScope();
  const lines = [...messages].map((each) => `${each.type}, line ${each.lineNum}: ${each.message}`);
  reports.push(error ? error.message : lines.join("\n"));
}
device.destroy();
// Dawn logs warnings to standard output too, so the reports are its last line.
process.stdout.write(`\n${JSON.stringify(reports)}\n`, () => process.exit(0));
