"""Code that others wrote for the Array API standard runs on Arrays, alike on every device."""

import hashlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster

import vyre

CHUNK = 1 << 21


def in_a_child():
    return import_module("tests.array.namespace.other_libraries").results()


@pytest.mark.slow
def test_scipy_scikit_learn_and_einops_download_no_more_than_one_number(lavapipe, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        results = child.submit(in_a_child).result()
    for name, (expected, on_cpu, on_wgpu, downloaded) in results.items():
        np.testing.assert_allclose(on_cpu, expected, 1e-10, 1e-14, err_msg=name, strict=True)
        assert on_cpu.tobytes() == on_wgpu.tobytes(), name
        assert downloaded <= 8, name


def noise(block_id=None):
    return vyre.random.Generator(block_id[0], device="cpu").random((CHUNK // 512, 512))


def column_totals(chunks):
    meta = vyre.zeros((0, 0), device="cpu")
    shape = ((CHUNK // 512,) * chunks, (512,))
    x = dask.array.map_blocks(noise, chunks=shape, dtype=meta.dtype, meta=meta)
    totals = (x * x - 0.25).sum(axis=0).compute()
    assert type(totals) is vyre.Array
    return x.nbytes, totals.numpy()


@pytest.mark.slow
def test_a_dask_array_larger_than_a_worker_has_the_same_bytes_on_any_number_of_them():
    limit, digests = 1 << 30, set()
    for workers in (1, 2, 3):
        options = {"threads_per_worker": 1, "memory_limit": limit, "dashboard_address": None}
        with (
            LocalCluster(n_workers=workers, host="127.0.0.1", **options) as cluster,
            Client(cluster),
        ):
            nbytes, totals = column_totals(96)
        assert nbytes > limit
        assert np.allclose(totals / (nbytes / 8 / 512), 1 / 12, atol=0.003)
        digests.add(hashlib.sha256(totals).digest())
    assert len(digests) == 1


def test_dask_computes_with_arrays_as_its_chunks():
    with dask.config.set(scheduler="synchronous"):
        _, totals = column_totals(3)
    expected = sum((noise([k]).numpy() ** 2 - 0.25).sum(axis=0) for k in range(3))
    np.testing.assert_allclose(totals, expected, 1e-12)
