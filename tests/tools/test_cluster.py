"""On a Dask cluster of several processes, scans and certificates are those of one process."""

import json
import os
import signal
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import dask
import pytest
from distributed import Client, LocalCluster

import vyre
from tests.conftest import open_backend
from tests.support import faulty
from vyre import cluster, ops
from vyre.engines import RuleSet, scan_files
from vyre.engines.scan import scanning
from vyre_conform import certify
from vyre_conform.certification import certificate, grading, isolation
from vyre_conform.certification.matrix import support
from vyre_conform.library import STANDARD
from vyre_ops._catalog import CATALOG

OPS = [ops.get(f"primitive.bitwise.{name}") for name in ("xor", "and", "or", "not", "shl", "shr")]
RULES = """
[[rule]]
id = "key"
patterns.key = { regex = 'KEY[0-9]+' }
[[rule]]
id = "short"
condition = "filesize < 12"
"""
SCAN = ("scan", "--rules", "rules.toml", "--backend", "reference", "tree", "missing")
UNMONITORED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.worker.memory.monitor-interval": "10s",
}
"""Dask's monitors wake every few milliseconds in every process, which costs more than the tasks."""


@pytest.fixture
def client(request, tmp_path_factory):
    """A cluster of two workers, or of as many as the test gives as a parameter."""
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    options["n_workers"] = getattr(request, "param", 2)
    folder = str(tmp_path_factory.mktemp("dask"))
    with (
        dask.config.set(UNMONITORED),
        LocalCluster(threads_per_worker=1, local_directory=folder, **options) as made,
        Client(made, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scanning, "SHARE_FILES", 2)
    Path("tree").mkdir()
    Path("rules.toml").write_text(RULES)
    for k in range(40):
        Path(f"tree/{k}é.txt").write_text("line\n" * k + f"a KEY{k}" * (k % 3))


@pytest.fixture
def kill(client):
    """Kills a worker. Dask cannot close a cluster while a replacement is joining, so this waits."""
    yield lambda address: os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
    client.wait_for_workers(2, timeout=60)


@pytest.fixture
def adapters(client):
    """Gives each of the two workers an adapter of its own."""
    found = [open_backend(kind).adapter for kind in ("lavapipe", "opengl")]
    for address, adapter in zip(client.nthreads(), found, strict=True):
        chosen = f"import os; os.environ['VYRE_ADAPTER'] = '{adapter.number}'"
        client.run(exec, chosen, {}, workers=[address])
    return found


def verdicts(made):
    return {key: value for key, value in made.items() if key not in ("time", "sha256")}


def test_a_scan_prints_what_one_process_does(client, tree, vyre_command):
    for output in ((), ("--json",), ("--format", "sarif")):
        alone = vyre_command(*SCAN, *output)
        assert "KEY38" in alone.out
        assert vyre_command(*SCAN, *output, "--scheduler", client.scheduler.address) == alone


@pytest.mark.slow
def test_a_scan_survives_a_killed_worker_and_files_that_workers_do_not_see(
    client, kill, tree, reference
):
    rules = RuleSet.load("rules.toml")

    def places(findings):
        return [(each.path, each.rule.id, each.line, each.fingerprint) for each in findings]

    alone, spread = places(scan_files(rules, "tree")), scan_files(rules, "tree", scheduler=client)
    first = next(spread)
    kill(min(client.nthreads()))
    assert places([first, *spread]) == alone
    client.wait_for_workers(2)
    client.run(exec, f"import {scanning.__name__} as s; s.Scanner._mark = lambda *_: (0, 0)", {})
    assert places(scan_files(rules, "tree", scheduler=client)) == alone
    with pytest.raises(vyre.VyreError, match="not scanned, such as missing"):
        list(scan_files(rules, ["tree", "missing"], scheduler=client))


@pytest.mark.slow
def test_a_certificate_is_that_of_one_process_though_a_worker_is_killed(client, kill, monkeypatch):
    ranged = grading.Strength(4000, 2, claims=False, ranges=2)
    monkeypatch.setitem(grading.STRENGTHS, "fast", ranged)

    def progress(label):
        if label == OPS[2].label and not killed:
            killed.append(kill(min(client.nthreads())))

    killed, alone = [], certify("reference", OPS, "fast")
    spread = certify("reference", OPS, "fast", scheduler=client, progress=progress)
    assert killed
    assert certificate.passed(spread)
    assert verdicts(spread) == verdicts(alone)
    wrong = certify(faulty.OneBit, [ops.get("primitive.math.add")], "fast", scheduler=client)
    assert wrong["tracks"]["integer"]["reached"] is None


@pytest.mark.slow
def test_a_certificate_names_each_adapter_and_credits_it_with_what_it_ran(
    client, adapters, vyre_command
):
    asked = (
        "--strength",
        "fast",
        "--ops",
        "primitive.compare.[gl]*",
        "--backend",
        "wgpu",
        "--json",
    )
    made = json.loads(vyre_command("certify", *asked, "--scheduler", client.scheduler.address).out)
    assert {each["name"] for each in made["adapters"]} == {*map(str, adapters)}
    ran = {(certificate.label(x), made["adapters"][x["adapter"]]["name"]) for x in made["ops"]}
    rows = support(CATALOG, STANDARD, [made])
    assert {(row.op, row.backend.removeprefix("wgpu ")) for row in rows if row.passed} == ran
    assert len({each["place"] for each in made["adapters"]}) == 2
    assert "of the ops" in certificate.to_text(made)


@pytest.mark.slow
def test_all_the_shares_of_an_op_come_from_the_adapter_of_its_record(client, adapters, monkeypatch):
    def records(results, known):
        (first,) = results._by_op.values()
        shares.extend(each.about == first.about for each in results._by_share.values())
        return made(results, known)

    shares, made = [], grading._Results.records
    monkeypatch.setattr(grading._Results, "records", records)
    monkeypatch.setitem(grading.STRENGTHS, "standard", grading.Strength(1000, 1, True, shares=4))
    assert certificate.passed(certify("wgpu", ops.get("tensor.assign"), scheduler=client))
    assert shares == [True] * 6


@pytest.mark.slow
def test_what_an_adapter_did_is_done_again_if_it_leaves_before_its_invariants(client, kill):
    def progress(label):
        if label == "invariants" and not before:
            before.extend(client.nthreads())
            for address in before:
                kill(address)
        said.append(label)

    before, said = [], []
    assert certificate.passed(
        certify("reference", OPS[:1], "fast", scheduler=client, progress=progress)
    )
    assert said.count(OPS[0].label) == 2


def test_a_worker_gets_a_rank_that_no_other_holds(tmp_path):
    with cluster._rank(tmp_path) as first:
        with cluster._rank(tmp_path) as second:
            pass
        with cluster._rank(tmp_path) as late:
            assert (first, second, late) == ((0, 0), (1, 1), (1, 1))


def test_the_workers_of_a_host_take_turns_at_its_gpus(monkeypatch, lavapipe):
    found = [replace(lavapipe.adapter, number=k, kind="GPU" if k < 2 else "CPU") for k in range(3)]
    monkeypatch.setattr(cluster.selection, "adapters", lambda _: found)
    monkeypatch.delenv("VYRE_ADAPTER", raising=False)
    assert [cluster.own_adapter("cuda", cluster.Rank(k, k)) for k in range(3)] == ["0", "1", "0"]


@pytest.mark.parametrize(
    ("visible", "on_cuda"),
    [(["0,1,2", "1,2,0", "2,0,1"], "000"), (["0,1,2"] * 3, "012"), (["0,1", "2,3", "0,1"], "001")],
)
def test_a_worker_with_visible_gpus_of_its_own_takes_the_first(
    monkeypatch, tmp_path, lavapipe, visible, on_cuda
):
    found = [replace(lavapipe.adapter, number=k) for k in range(3)]
    monkeypatch.setattr(cluster.selection, "adapters", lambda _: found)
    monkeypatch.delenv("VYRE_ADAPTER", raising=False)
    with ExitStack() as workers:
        ranks = []
        for each in visible:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", each)
            ranks.append(workers.enter_context(cluster._rank(tmp_path)))
    assert [cluster.own_adapter("cuda", rank) for rank in ranks] == [*on_cuda]
    assert [cluster.own_adapter("wgpu", rank) for rank in ranks] == [*"012"]


def test_gpus_that_workers_give_one_number_are_told_apart(lavapipe):
    def about(uuid):
        adapter = replace(lavapipe.adapter, number=0, uuid=uuid)
        return isolation._about(SimpleNamespace(id="cuda", version="1", adapter=adapter))

    assert about("one") == about("one") != about("another")


@pytest.mark.parametrize("scheduler", ["", 8786, "nonsense://x", "tcp://127.0.0.1:x"])
def test_a_bad_scheduler_is_an_error(scheduler):
    with pytest.raises(vyre.VyreError, match="Fix: "):
        certify("reference", OPS, "fast", scheduler=scheduler)


@pytest.mark.parametrize("client", [0], indirect=True)
def test_a_cluster_with_no_workers_is_an_error(client, monkeypatch):
    monkeypatch.setattr(cluster, "TIMEOUT", 1)
    with pytest.raises(vyre.VyreError, match="workers"):
        certify("reference", OPS, "fast", scheduler=client)
