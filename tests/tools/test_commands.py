"""The commands that run and report."""

import json
import xml.etree.ElementTree as ET
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array, same
from tests.support.specs import python
from tests.support.sweeps import slow
from vyre import ops
from vyre.backends.hosted import Hosted
from vyre.backends.reference import ReferenceBackend
from vyre_tools.bench import runner
from vyre_tools.bench.peers import installed
from vyre_tools.bench.rows import all_rows

ON_REFERENCE = ("--backend", "reference")


def test_run_prints_a_hash_of_a_file_of_an_empty_file_and_of_a_pipe(tmp_path, vyre_command):
    for data in (b"", random_array(np.uint8, 70_001).tobytes()):
        (tmp_path / "é.npy").write_bytes(data)
        assert (
            vyre_command("run", "hash.crc32", "é.npy", *ON_REFERENCE).out == f"{zlib.crc32(data)}\n"
        )
    piped = python("-m", "vyre_tools", "run", "hash.crc32", "-", *ON_REFERENCE, stdin="123456789")
    assert piped.stdout == "3421780262\n"


def test_run_reads_and_writes_arrays_and_raw_words(tmp_path, vyre_command, lavapipe):
    a, b = random_array(np.uint32, (2, 3, 4))
    np.save("a.npy", a)
    b[0].tofile("b.bin")
    adapter = ("--adapter", lavapipe.adapter.number)
    assert (
        vyre_command(
            "run", "primitive.bitwise.and_", "a.npy", "b.bin", "-o", "a.npy", *adapter
        ).status
        == 0
    )
    same(np.load("a.npy"), a & b[0])
    vyre_command(
        "run", "collection.scan", "b.bin", "-p", "exclusive=true", "-p", "dtype=I64", "-o", "s.bin"
    )
    assert np.fromfile("s.bin", np.int64).tolist() == [0, *np.cumsum(b[0, :3]).tolist()]
    shown = vyre_command(
        "run", "collection.reduce", "b.bin", "-p", "T=I32", "-p", "op=min", "--json"
    )
    assert json.loads(shown.out) == {"result": b[0].view(np.int32).min()}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("run hash.crc33 three", "did you mean 'hash.crc32'"),
        ("run hash.crc32 missing", "missing: No such file"),
        ("run hash.crc32 .", "Is a directory"),
        ("run hash.crc32 three three three", "one file for each input"),
        ("run collection.scan three", "has 3 bytes"),
        ("run collection.scan three.npy", "is not an array"),
        ("run hash.crc32 three -p seed=1", "no parameter 'seed'"),
        ("run hash.crc32 three -o nowhere/out", "nowhere/out"),
        ("run hash.crc32 three --backend cdua", "no backend 'cdua'"),
        ("show tensor.add@9", "no version"),
        ("bench nothing", "no row"),
        ("bench --mib many", "--mib"),
        ("bench --mib", "requires an argument. Fix: see `vyre bench --help`"),
        ("scan --nope", "Fix: see `vyre scan --help`"),
        ("run", "Missing argument"),
        ("certfy", "No such command 'certfy'. Fix: write 'certify'"),
        ("verify", "Fix: write 'certify' or 'verify-cert'"),
        ("generate", "not a checkout"),
        ("freeze", "not a checkout"),
        ("new a.b@3 --specs .", "no version 2"),
        ("generate --specs .", "--out"),
        ("generate --specs . --out my-ops", "could not import"),
        ("generate --specs . --out my_ops", "no spec.toml"),
        ("new ../Up --archetype ternary --specs .", "not an op's id"),
        ("new tests.b --archetype ternary --specs .", "generated package"),
        ("new hash.crc32 --archetype ternary --specs .", "standard op"),
        ("new a.b --archetype binary --specs .", "no archetype"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(tmp_path, vyre_command, reference, args, words):
    for name in ("three", "three.npy"):
        (tmp_path / name).write_bytes(b"abc")
    outcome = vyre_command(*args.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert words in outcome.err
    assert " Fix: " in outcome.err


def test_new_never_overwrites(vyre_command):
    command = ("new", "a.b", "--archetype", "ternary", "--specs", "specs")
    Path(vyre_command(*command).out.strip()).write_text("mine")
    assert vyre_command(*command).status == 2
    assert Path("specs/a/b/spec.toml").read_text() == "mine"


def test_ops_show_and_devices(vyre_command, lavapipe):
    assert len(vyre_command("ops").out.splitlines()) == 1 + len(ops.specs())
    listed = json.loads(vyre_command("ops", "--json").out)
    assert [(each["id"], each["version"]) for each in listed] == [
        (s.id, s.version) for s in ops.specs()
    ]
    assert "Deprecated: Use clamp" in vyre_command("show", "primitive.math.clamp@1").out
    assert vyre_command("show", "hash.crc32", "--wgsl").out == ops.get("hash.crc32").wgsl()
    assert lavapipe.adapter.name in vyre_command("devices").out
    assert json.loads(vyre_command("devices", "--json").out)[-1]["backend"] == "reference"


def test_run_takes_a_size_as_a_parameter_and_keeps_several_results_apart(tmp_path, vyre_command):
    (tmp_path / "block").write_bytes(bytes.fromhex("2b000078"))
    ran = vyre_command("run", "compression.zstd", "block", "-p", "size=5", "--json", *ON_REFERENCE)
    assert json.loads(ran.out) == {"decompressed": [120] * 5}
    assert "once for each" in vyre_command("run", "collection.unique", "block").err


@pytest.fixture(autouse=True)
def no_warm_up(monkeypatch):
    monkeypatch.setattr(runner, "WARM_UP_SECONDS", 0)


def test_bench_checks_each_result_and_keeps_resident_figures_apart(vyre_command):
    assert (
        vyre_command(
            "bench",
            "xor",
            "chain",
            "sum",
            "scan",
            "crc32",
            "*load",
            "--mib",
            1,
            "--calls",
            1,
            "-o",
            "b.json",
            *ON_REFERENCE,
        ).status
        == 0
    )
    timings = json.loads(Path("b.json").read_text())["timings"]
    assert all(each["correct"] for each in timings)
    assert [(each["data"], each["by"]) for each in timings if each["row"] == "crc32"] == [
        ("resident", "vyre"),
        ("from host", "vyre"),
        ("from host", "zlib"),
    ]


@pytest.mark.slow
def test_the_layer_2_rows_agree_with_their_peers(vyre_command, lavapipe, monkeypatch):
    monkeypatch.setattr("vyre_tools.bench.matching.LITERALS", 1000)
    rows = ("*sort", "filter*", "base64", "lz4", "bfs", "tokenize", "literals", "regexes")
    outcome = vyre_command("bench", *rows, "--mib", 1, "--calls", 1)
    assert outcome.status == 0
    assert all(
        peer in outcome.out for peer in ("NumPy", "binascii", "liblz4", "SciPy", "Hyperscan")
    )


def test_the_rows_of_compression_agree_with_their_peers(vyre_command):
    with vyre.use(open_backend("cpu")):
        outcome = vyre_command(
            "bench", "snappy", "deflate", "zstd", "sha256", "--mib", 1, "--calls", 1
        )
    assert outcome.status == 0
    assert all(peer in outcome.out for peer in ("pyarrow", "zlib", "libzstd", "hashlib"))


def test_bench_races_a_second_backend_beside_the_first(vyre_command, lavapipe, monkeypatch):
    launched, launch = [], Hosted.launch
    monkeypatch.setattr(Hosted, "launch", lambda *args: launched.append(args) or launch(*args))
    rows = ("xor", "--mib", 1, "--calls", 1, "--json")
    vyre_command("bench", *rows)
    assert not launched
    timings = json.loads(vyre_command("bench", *rows, "--beside", "reference").out)["timings"]
    assert launched
    assert {each["by"] for each in timings} >= {"vyre", "vyre on reference", "NumPy"}


@pytest.mark.slow
def test_the_tensor_rows_give_their_expected_results(vyre_command, lavapipe):
    rows = ("matmul*", "transpose", "softmax", "layer-norm")
    outcome = vyre_command("bench", *rows, "--mib", 1, "--calls", 1)
    assert outcome.status == 0
    assert "matmul-padic-skip" in outcome.out


@pytest.mark.parametrize(
    "rows", [("tensor.div", "tensor.where"), slow(("primitive.*", "tensor.*"))]
)
def test_the_elementwise_rows_give_their_expected_results(vyre_command, rows):
    outcome = vyre_command("bench", *rows, "--mib", 1, "--calls", 1, "--backend", "cpu")
    assert outcome.status == 0
    assert "tensor.where" in outcome.out


@pytest.fixture
def modelled_clock(monkeypatch):
    """vyre takes a fixed time, on the turns marked 1, and NumPy a nanosecond a byte of result."""

    def install(nanoseconds, turns):
        def modelled(call, _wait, _batch, _seconds):
            result = call()
            return (nanoseconds if turns.pop(0) else result.nbytes) * 1e-9, result

        both = [peer for peer in installed() if peer.name in ("vyre", "NumPy")]
        monkeypatch.setattr(runner, "_time", modelled)
        monkeypatch.setattr(runner, "installed", lambda: both)

    return install


def test_bench_draws_a_chart_and_says_where_the_cpu_is_overtaken(vyre_command, modelled_clock):
    modelled_clock(200_000, [1, 1, 0, *[1, 0] * 4])
    rows = ("copy", "--mib", 1, "--calls", 1, *ON_REFERENCE)
    outcome = vyre_command("bench", *rows, "--crossover", "--chart", "c.svg")
    assert "copy is ahead of the CPU from 256 KiB" in outcome.out
    assert "100%" in outcome.out
    assert "5.24x NumPy" in ET.parse("c.svg").getroot().itertext()


@pytest.mark.slow_for("erasure-coding")
@pytest.mark.parametrize(
    "row", [row for row in all_rows() if row.crossover_only], ids=lambda row: row.name
)
def test_an_entry_of_the_crossover_alone_gives_its_rows_result(row):
    timings = runner.run([replace(row, entries=row.crossover_only)], 1 << 18, 1, print).timings
    assert {x.by: x.correct for x in timings} == dict.fromkeys(row.crossover_only, True)


def test_a_crossover_of_matrices_is_the_size_of_one(vyre_command, modelled_clock):
    modelled_clock(10_000, [1, 1, *[1, 0] * 4])
    rows = ("transpose", "--mib", 1, "--calls", 1, *ON_REFERENCE)
    report = json.loads(vyre_command("bench", *rows, "--crossover", "--json").out)
    assert report["crossovers"] == {"transpose": 64 * 64 * 4}
    assert {each["by"] for each in report["timings"]} == {"vyre"}


def test_a_crossover_just_under_a_round_size_is_rounded(vyre_command, monkeypatch):
    monkeypatch.setattr(runner, "_crossover", lambda *_: 724 * 724 * 4)
    outcome = vyre_command("bench", "copy", "--mib", 1, "--calls", 1, "--crossover", *ON_REFERENCE)
    assert "copy is ahead of the CPU from 2,048 KiB" in outcome.out


def test_bench_fails_on_a_wrong_result(vyre_command, monkeypatch):
    dispatch = ReferenceBackend.dispatch
    monkeypatch.setattr(
        ReferenceBackend,
        "dispatch",
        lambda *args: [data[:-1] + bytes([data[-1] ^ 1]) for data in dispatch(*args)],
    )
    with vyre.use(ReferenceBackend()):
        outcome = vyre_command("bench", "xor", "--mib", 1, "--calls", 1)
    assert outcome.status == 1
    assert "WRONG" in outcome.out


def test_floats_are_printed_shortest_and_as_valid_json(vyre_command, reference):
    np.save("x.npy", np.float32([0.01, -1]))
    assert vyre_command("run", "primitive.float.f32_sqrt", "x.npy").out == "0.1\nnan\n"
    printed = vyre_command("run", "primitive.float.f32_sqrt", "x.npy", "--json").out
    assert json.loads(printed) == {"result": [float(np.float32(0.1)), "nan"]}
