"""What the exported module does with wrong arguments, damaged folders and a failing device."""

import json
import re
import shutil

import numpy as np
import pytest

import vyre
from tests.support.exports import node, run_script
from tests.support.specs import ROOT, blocks, python
from vyre.export import folder as folders

STORED = ROOT / "tests/stored/export/v1"
CALL = """
const x = Int32Array.of(1, 2, 3), mask = Uint8Array.of(1, 0, 1);
const rejects = (promise, message) => assert.rejects(promise, { name: "VyreError", message });
"""


def shifted(x, mask, k, step):
    return vyre.where(mask, x + k * step, np.int32([7, 8, 9]))


@pytest.fixture
def folder(tmp_path, reference):
    arrays = vyre.asarray(np.int32([0, 0, 0])), np.ones(3, bool), np.int16(0)
    vyre.compile(shifted).export(tmp_path / "f", *arrays, step=10)
    return tmp_path / "f"


def test_wrong_arguments_are_named_with_a_fix(folder):
    script = r"""
    await rejects(load(gpu), /^load needs a GPUDevice. Fix: /);
    const f = await load(device);
    assert.deepEqual(f.inputs[0], { name: "x", dtype: "int32", shape: [3] });
    for (const k of [2, 2n, Int16Array.of(2)]) {
      assert.deepEqual(await f(x, mask, k), [Int32Array.of(21, 8, 23)]);
    }
    const count = "shifted takes 3 arguments, not 4. Fix: call it as f(x, mask, k), since the";
    await rejects(f(x, mask, 2, 10), `${count} export has fixed step.`);
    await rejects(f([1, 2, 3], mask, 2), /^x is int32, and cannot be given as Array. Fix: /);
    await rejects(f(new Uint32Array(3), mask, 2), /as Uint32Array. Fix: pass it as Int32Array.$/);
    await rejects(f(x, undefined, 2), /^mask is bool, and cannot be given as undefined/);
    await rejects(f(3, mask, 2), /^x is int32, and cannot be given as Number/);
    await rejects(f(x.subarray(1), mask, 2), /^x has the length 2, not 3. Fix: pass 3 /);
    await rejects(f(x, Uint8Array.of(1, 2, 0), 2), /^mask is bool, and has a value over 1/);
    for (const k of [0.5, 32768, NaN, 2n ** 64n]) await rejects(f(x, mask, k), /^k is int16, and/);
    """
    run_script(folder, CALL + script)


def test_calls_overlap_copy_their_arguments_and_free_their_memory(folder):
    script = """
    const alive = new Set(), createBuffer = device.createBuffer.bind(device);
    device.createBuffer = (descriptor) => {
      const buffer = createBuffer(descriptor), destroy = buffer.destroy.bind(buffer);
      buffer.destroy = () => (alive.delete(buffer), destroy());
      alive.add(buffer);
      return buffer;
    };
    const f = await load(device), constants = alive.size;
    const part = new Int32Array(9).subarray(5, 8), bytes = Buffer.from([0, 1, 1, 1]).subarray(1);
    const calls = Array.from({ length: 50 }, (_, k) => f(part.fill(k), bytes, 1));
    assert.deepEqual((await Promise.all(calls)).map(([y]) => y[2]), calls.map((_, k) => k + 10));
    assert.ok(constants > 0 && alive.size === constants);
    const interrupted = f(x, mask, 1);
    f.destroy();
    await rejects(interrupted, /^shifted has been destroyed. Fix: /);
    await rejects(f(x, mask, 1), /^shifted has been destroyed. Fix: /);
    assert.equal(alive.size, 0);
    """
    run_script(folder, CALL + script)


def test_a_failing_device_gives_an_error_and_never_a_result(folder):
    script = """
    const f = await load(device), { createBindGroup, createCommandEncoder, popErrorScope } = device;
    device.createBindGroup = (given) => createBindGroup.call(device, { ...given, entries: [] });
    const invalid = f(x, mask, 1);
    device.createBindGroup = createBindGroup;
    const beside = f(x, mask, 1);
    await rejects(invalid, /^the device refused a command: .* Fix: /s);
    assert.deepEqual(await beside, [Int32Array.of(11, 8, 13)]);

    device.popErrorScope = () => popErrorScope.call(device).then(() => ({ message: "no room" }));
    await rejects(f(x, mask, 1), /^the device is out of memory. Fix: /);
    device.popErrorScope = popErrorScope;

    const drop = (pass) => Object.assign(pass, { dispatchWorkgroups() {} });
    device.createCommandEncoder = () => {
      const encoder = createCommandEncoder.call(device), begin = encoder.beginComputePass;
      return Object.assign(encoder, { beginComputePass: () => drop(begin.call(encoder)) });
    };
    await rejects(f(x, mask, 1), /^the device was lost, or dropped some of its work. Fix: /);
    device.createCommandEncoder = createCommandEncoder;

    const during = f(x, mask, 1);
    device.destroy();
    await rejects(during, /^the device was lost/);
    await rejects(f(x, mask, 1), /^the device was lost/);
    assert.deepEqual(await (await load(await newDevice()))(x, mask, 1), await beside);
    """
    run_script(folder, CALL + script)


def test_a_changed_file_is_named_and_crlf_changes_nothing(folder):
    files = [*folder.glob("constants/*"), next(folder.glob("shaders/*")), folder / "plan.json"]
    script = r"""
    const fs = await import("node:fs"), [constant, shader, plan] = FILES;
    async function changed(file, change, message) {
      const saved = fs.readFileSync(file, "latin1");
      change ? fs.writeFileSync(file, change(saved), "latin1") : fs.rmSync(file);
      await rejects(load(device), message);
      fs.writeFileSync(file, saved, "latin1");
    }
    await changed(constant, (text) => text.slice(4), /\.bin cannot be read: its contents have/);
    await changed(shader, (text) => text.replace("+", "-"), /\.wgsl cannot be read: its contents/);
    await changed(shader, null, /\.wgsl cannot be read: ENOENT.* Fix: /);
    await changed(plan, () => "<!doctype html>", /plan\.json cannot be read: .* Fix: /);
    await changed(plan, (text) => text.replace('"version": 1', '"version": 2'), /has version 2/);
    for (const file of [shader, plan]) {
      fs.writeFileSync(file, "\ufeff" + fs.readFileSync(file, "utf8").replaceAll("\n", "\r\n"));
    }
    assert.deepEqual(await (await load(device))(x, mask, 1), [Int32Array.of(11, 8, 13)]);
    """
    run_script(folder, CALL + script.replace("FILES", json.dumps([*map(str, files)])))


def test_a_long_pass_runs_in_slices(tmp_path, reference):
    vyre.compile(lambda x: x + 1).export(tmp_path, np.zeros(100_000, np.uint32))
    plan = json.loads((tmp_path / "plan.json").read_text())
    (step,) = plan["commands"][0]["steps"]
    # Three workgroups then take as long as a submission may, however fast they really are.
    speed, seconds = step["work"] << 40, 3 / 2**40
    plan["pace"] |= {"speed": speed, "seconds": seconds, "fillingSeconds": seconds}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    script = f"""
    let submissions = 0;
    const {{ queue }} = device, submit = queue.submit.bind(queue);
    Object.defineProperty(device, "queue", {{ value: queue }});
    queue.submit = (commands) => (submissions++, submit(commands));
    const x = Uint32Array.from({{ length: 100_000 }}, (_, k) => k);
    assert.deepEqual(await (await load(device))(x), [x.map((k) => k + 1)]);
    assert.ok(submissions >= {step["groups"]} / 3 && submissions > 10);
    """
    run_script(tmp_path, script)


@pytest.mark.slow
def test_a_fused_broadcast_is_refused_past_what_its_kernel_can_count(tmp_path, reference):
    pairs = vyre.compile(lambda x, y: vyre.ops.collection.reduce(x[x > 0][:, None] + y))
    pairs.export(tmp_path, *[vyre.zeros(23_171, dtype="int32")] * 2)
    script = """
    const f = await load(device), x = new Int32Array(23_171), y = new Int32Array(23_171).fill(2);
    assert.deepEqual(await f(x.fill(1, 0, 2), y), [BigInt64Array.of(6n * 23_171n)]);
    const message = /^collection.reduce would take 2147580964 bytes, and may take 2147483648. Fix/;
    await assert.rejects(f(x.fill(1), y), { name: "VyreError", message });
    """
    run_script(tmp_path, script)


def test_a_stored_plan_runs_and_a_new_export_replaces_it(tmp_path, reference):
    folder = shutil.copytree(STORED, tmp_path / "f")
    (folder / "index.mjs").write_text(folders.module(), "utf-8")
    script = """
    const f = await load(device);
    assert.deepEqual(await f(Int32Array.of(2, 0, 1)), [Int32Array.of(30, 10, 20)]);
    await assert.rejects(f(Int32Array.of(2, 3, 1)), { name: "DataError", offset: 1 });
    """
    run_script(folder, script)
    vyre.compile(lambda x: x).export(folder, np.int32([1]))
    assert not [*folder.glob("*/*")]


@pytest.mark.slow
def test_the_manuals_javascript_prints_what_it_says(tmp_path):
    page = ROOT / "docs/export.md"
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    assert python("page.py", cwd=tmp_path).returncode == 0
    (tmp_path / "page.mjs").write_text(script := "\n".join(blocks(page, "js")))
    start = f"""import {{ create }} from "webgpu";
    Object.defineProperty(globalThis, "navigator", {{ value: {{ gpu: create([]) }} }});
    await import({json.dumps((tmp_path / "page.mjs").as_uri())});
    process.exit(0);"""
    printed = node("--input-type=module", "-e", start).splitlines()
    said = re.findall(r"^console\.log.* // (.*)$", script, re.MULTILINE)
    assert len(said) == 3
    assert printed[-3:] == said
