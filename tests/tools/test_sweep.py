"""The sweep draws what it says, and notices a wrong result."""

import json
from collections import Counter

import numpy as np

from vyre_tools.bench.sweep import kinds, programs, running
from vyre_tools.bench.sweep.tasks import Task, calling


def labels(seed):
    return [task[:3] for task in kinds.sweep(seed, 180, 10**8)]


def test_a_seed_decides_the_rows():
    assert labels(0) == labels(0) != labels(1)
    assert len(labels(0)) == 180
    assert Counter(dtype for *_, dtype in labels(0)).keys() == {"float32", "int32", "int64"}


def test_the_sizes_of_a_kind_span_three_decades_evenly():
    sizes = [int(label.split()[-1]) for kind, label, _ in labels(3) if kind == "function"]
    assert np.histogram(np.log10(sizes), 3, (5, 8))[0].tolist() == [6, 6, 6]


def test_a_pair_differs_in_size_alone():
    tasks = [*kinds.pairs(0, 10**8)]
    labels = {task.kind: task.label for task in tasks[::2]}
    assert [task.kind for task in tasks[1::2]] == [*labels]
    assert labels["sort"] == "10000000"
    assert "100000000" in [task.label for task in tasks[1::2]]


def test_every_task_has_operands_that_its_peer_takes():
    for task in [*kinds.sweep(0, 60, 20_000), *programs.tasks(20_000)]:
        if "NumPy" in task.entries:
            assert task.entries["NumPy"](np, *task.operands())() is not None


def test_a_result_that_no_rival_has_is_wrong(reference, monkeypatch):
    monkeypatch.setattr(running, "SAMPLE_SECONDS", 1e-4)
    entries = {"vyre": calling(lambda _, x: x + 1), "NumPy": calling(lambda _, x: x + 2)}
    entries |= dict.fromkeys(("PyTorch", "CuPy"), entries["NumPy"])
    task = Task("one op", "", "int64", lambda: [np.arange(4)], entries)
    (outcome,) = running.run([task], *running.libraries(()), print)
    assert not outcome.is_right


def test_the_command_reports_each_row(vyre_command, monkeypatch):
    monkeypatch.setattr(running, "SAMPLE_SECONDS", 1e-4)
    asked = "bench", "--sweep", "--rows", "20", "--mib", "1", "--backend", "cpu", "--json"
    done = vyre_command(*asked, "rows by index")
    rows = json.loads(done.out)["rows"]
    assert [(each["agrees"], [*each["ours"]]) for each in rows] == [(True, ["cpu"])] * 2
