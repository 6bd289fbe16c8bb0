"""examples/parquet_pages.py, on files that pyarrow writes."""

import hashlib
import runpy

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vyre
from tests.conftest import TESTS, open_backend

EXAMPLE = TESTS.parent / "examples/parquet_pages.py"
CODECS = ("snappy", "gzip", "zstd", "none")
LINES = [None if k % 11 == 0 else f"line {k}: {'error' if k % 7 else 'fine'}" for k in range(3000)]


@pytest.fixture(autouse=True)
def on_cpu():
    with vyre.use(open_backend("cpu")):
        yield


def written(path, codecs, **options):
    columns = {"line": LINES, "noise": np.random.default_rng(0).random(3000)}
    table = pa.table(columns | {"absent": pa.nulls(3000, pa.string())})
    options |= {"data_page_size": 2000, "write_batch_size": 100, "row_group_size": 2000}
    pq.write_table(table, path, compression=codecs, **options)
    return path.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("dictionary", [False, True])
def test_every_codec_gives_the_digests_of_the_uncompressed_pages(tmp_path, version, dictionary):
    survey, options = runpy.run_path(EXAMPLE)["survey"], {"use_dictionary": dictionary}
    files = [written(tmp_path / x, x, data_page_version=version, **options) for x in CODECS]
    *others, plain = [survey(file, ["error"]) for file in files]
    for page, digest, count in plain:
        contents = files[-1][page.start : page.stop]
        assert (digest, count) == (hashlib.sha256(contents).digest(), contents.count(b"error"))
    assert sum(count for *_, count in plain) == sum("error" in line for line in LINES if line)
    for codec, found in zip(CODECS, others, strict=False):
        assert codec.upper() in {page.codec for page, *_ in found}
        assert [each[1:] for each in found] == [each[1:] for each in plain]


@pytest.mark.slow
def test_the_command_prints_a_line_for_each_page(tmp_path, monkeypatch, capsys):
    written(path := tmp_path / "file", {"line": "snappy", "noise": "gzip", "absent": "zstd"})
    monkeypatch.setattr("sys.argv", ["parquet_pages.py", str(path), "line 2999:"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    (hit,) = [line for line in capsys.readouterr().out.splitlines() if " 0 matches" not in line]
    assert " line SNAPPY " in hit
    assert hit.endswith(" bytes, 1 matches")


def test_another_codec_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="BROTLI"):
        runpy.run_path(EXAMPLE)["survey"](written(tmp_path / "file", "brotli"), ["error"])
