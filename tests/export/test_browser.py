"""The example page, and an export's files as a browser fetches them, in headless Chromium."""

import os
import shutil

import numpy as np
import pytest

import vyre
from tests.support import chromium
from tests.support.specs import ROOT, python

TEXTS = """new Promise(function poll(resolve) {
  const texts = ["verdict", "python", "browser"].map((id) => document.getElementById(id).innerText);
  texts[0] ? resolve(texts) : setTimeout(poll, 50, resolve);
})"""


@pytest.mark.slow
def test_the_example_page_ends_on_the_hash_that_python_printed(tmp_path):
    exported = shutil.ignore_patterns("tinkerbell")
    site = shutil.copytree(ROOT / "examples/browser", tmp_path / "site", ignore=exported)
    done = python(site / "export.py", env=os.environ | {"VYRE_BACKEND": "reference"})
    assert done.returncode == 0, done.stderr
    printed = done.stdout.split()[-1]
    with chromium.opened(site, tmp_path / "profile") as page:
        assert page.evaluate(TEXTS) == ["The hashes are the same.", printed, printed]


@pytest.mark.slow
def test_a_browser_fetches_constants_and_names_a_file_that_is_missing(tmp_path, reference):
    table, site = np.int64([5, -(2**40), 7]), tmp_path / "site"
    function = vyre.compile(lambda i: vyre.sort(vyre.ops.collection.gather(table, i[i != 1])))
    for name in ("whole", "broken"):
        function.export(site / name, vyre.asarray(np.int32([0, 1, 2])))
    next((site / "broken/constants").iterdir()).unlink()
    script = """(async () => {
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      const f = await (await import("/whole/index.mjs")).load(device);
      const broken = await import("/broken/index.mjs");
      const calls = [f(Int32Array.of(2, 1, 0)), f(Int32Array.of(1, 0, 3)), broken.load(device)];
      const found = await Promise.allSettled(calls);
      device.destroy();
      found.push(...(await Promise.allSettled([f(new Int32Array(3))])));
      return found.map(({ value, reason }) => reason?.message ?? value.join());
    })()"""
    with pytest.raises(vyre.DataError) as caught:
        function(vyre.asarray(np.int32([1, 0, 3]))).numpy()
    with chromium.opened(site, tmp_path / "profile") as page:
        result, error, missing, lost = page.evaluate(script)
    assert (result, error) == ("5,7", str(caught.value))
    assert ".bin cannot be read: the status is 404. Fix: " in missing
    assert lost.startswith("the device was lost")
