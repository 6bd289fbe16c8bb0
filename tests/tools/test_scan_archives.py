"""vyre scan inside archives and compressed files."""

import bz2
import gzip
import io
import json
import lzma
import random
import re
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import lz4.block
import lz4.frame
import pytest
import zstandard
from distributed import Client, LocalCluster

from tests.support.processes import capped
from tests.support.scanning import KEY, RULES, old_baseline, parsed, tarred, zipped
from vyre import VyreError
from vyre.engines import RuleSet, scan_files
from vyre.engines.regex import text as text_module

SECRET = f"one\nid = {KEY}\n".encode()
NOISE = random.Random(1).randbytes(40_000).hex("\n", 20).encode()


def legacy_lz4(data):
    block = lz4.block.compress(data, store_size=False)
    return b"\x02\x21\x4c\x18" + struct.pack("<I", len(block)) + block


COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "stored gzip": lambda data: gzip.compress(data, 0, mtime=0),
    "zlib": zlib.compress,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE, preset=0),
    "zstd": zstandard.ZstdCompressor(write_checksum=True).compress,
    "lz4": lambda data: lz4.frame.compress(data, content_checksum=True),
    "legacy lz4": legacy_lz4,
}
ARCHIVERS = {
    "zip": zipped,
    "stored zip": lambda members: zipped(members, zipfile.ZIP_STORED),
    "bzip2 zip": lambda members: zipped(members, zipfile.ZIP_BZIP2),
    "lzma zip": lambda members: zipped(members, zipfile.ZIP_LZMA),
    "tar": tarred,
    "gnu tar": lambda members: tarred(members, tarfile.GNU_FORMAT),
    "tar.lz4": lambda members: COMPRESSORS["lz4"](tarred(members)),
    "tar.gz": lambda members: COMPRESSORS["gzip"](tarred(members)),
}
compressors = pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
archivers = pytest.mark.parametrize("archive", ARCHIVERS.values(), ids=ARCHIVERS)


@pytest.fixture
def search(scan, file):
    """Scans some bytes for KEY, and returns the status, the places and standard error."""

    def run(data, *options):
        file("a", data)
        found = scan("-Fe", KEY, *options, "a")
        return found.status, found.out.replace(f":{KEY}", "").splitlines(), found.err

    return run


@pytest.fixture
def limit(monkeypatch):
    return lambda name, value: monkeypatch.setattr(
        f"vyre.engines.scan.archives.limits.{name}", value
    )


@compressors
def test_a_compressed_file_is_searched_whatever_its_name(search, compress):
    assert search(compress(SECRET + b"x" * 99))[:2] == (1, ["a:2:6"])
    assert search(compress(NOISE))[:2] == (0, [])


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("linked", [False, True])
def test_lz4_blocks_are_joined(search, linked, checked):
    stored = random.Random(3).randbytes(140_000).replace(b"\n", b" ")
    text = (SECRET + NOISE[:20_000].replace(b"\n", b" ")) * 9 + stored + SECRET
    options = {"block_checksum": checked, "content_checksum": checked, "store_size": checked}
    data = lz4.frame.compress(text, block_linked=linked, **options)
    assert search(data)[:2] == (1, [f"a:{line}:6" for line in range(2, 21, 2)])


@archivers
def test_each_secret_in_a_member_is_reported_once(search, archive):
    members = {"empty": b"", "dir/é.txt": SECRET * 2, "./b": SECRET}
    assert search(archive(members))[:2] == (1, ["a!dir/é.txt:2:6", "a!dir/é.txt:4:6", "a!b:2:6"])


@compressors
def test_frames_in_a_row_are_one_text(search, compress):
    skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab"
    joined = compress(SECRET[:14]) + skippable + compress(SECRET[14:]) + bytes(8)
    assert search(skippable + joined + gzip.compress(SECRET))[:2] == (1, ["a:2:6", "a:4:6"])


@archivers
def test_archives_in_a_row_are_all_opened(search, archive):
    first, second = (archive({name: gzip.compress(SECRET * 2)}) for name in "xy")
    places = [f"a!{name}:{line}:6" for name in "xy" for line in (2, 4)]
    assert search(first + second)[:2] == (1, places)


@pytest.mark.parametrize(
    "first", [gzip.compress(b"x"), zipped({"x": "x"}), tarred({"x": b"x"})], ids=range(3)
)
def test_data_after_an_archive(search, first):
    status, places, _ = search(first + SECRET)
    assert (status, len(places)) == (1, 1)
    assert search(first + zipped({"y": SECRET}))[:2] == (1, ["a!y:2:6"])
    assert search(first + bz2.compress(SECRET))[:2] == (1, ["a:2:6"])
    status, _, err = search(first + b"\0\1" + bz2.compress(SECRET)[2:])
    assert (status, "followed by unknown data" in err) == (2, True)


def test_a_zip_after_a_launcher_script_and_one_written_to_a_pipe(search):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(made := Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x", SECRET)
        archive.writestr("y", SECRET, zipfile.ZIP_STORED)
        archive.writestr("z", SECRET)
    places = ["a!x:2:6", "a!y:2:6", "a!z:2:6"]
    assert search(b"#!/bin/sh\nexit\n" + made.getvalue())[:2] == (1, places)
    assert search(made.getvalue()[:-30])[:2] == (2, places)


def test_nested_archives_in_every_output(scan, file, standard_input):
    jar = zipped({"conf/x y.gz": bz2.compress(SECRET.decode().encode("utf-16"))})
    data = zstandard.compress(tarred({"lib/app.jar": jar, "b": SECRET * 2}))
    file("a", data)
    paths = ["a!lib/app.jar!conf/x y.gz", "a!b", "a!b"]
    assert scan("--rules", RULES, "-l", "a").out == f"{paths[0]}\na!b\n"
    assert scan("--rules", RULES, "-c", "a").out == f"{paths[0]}:1\na!b:2\n"
    assert [each["path"] for each in parsed(scan("--rules", RULES, "--json", "a").out)] == paths
    (run,) = json.loads(scan("--rules", RULES, "--format", "sarif", "a").out)["runs"]
    place = run["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a!lib/app.jar!conf/x%20y.gz"
    assert [each.path for each in scan_files(RuleSet.load(RULES), "a")] == paths
    standard_input(data)
    assert scan("--rules", RULES, "-c").out == "-!lib/app.jar!conf/x y.gz:1\n-!b:2\n"


@archivers
def test_archives_and_members_larger_than_a_window(search, monkeypatch, archive):
    for module in ("scan.contents", "scan.reading"):
        monkeypatch.setattr(f"vyre.engines.{module}.FILE_WINDOW", 8192)
    monkeypatch.setattr(text_module, "FILE_WINDOW", 8192)
    large = NOISE[:20_499] + b"\n" + SECRET
    members = {"x": SECRET, "y": large, "z": tarred({"inner": large})}
    assert search(archive(members))[:2] == (1, ["a!x:2:6", "a!y:502:6", "a!z!inner:502:6"])


def test_a_sparse_member_is_read_with_its_holes(scan, file):
    with tarfile.open(fileobj=(made := io.BytesIO()), mode="w") as archive:
        entry = tarfile.TarInfo("x")
        entry.size = len(SECRET)
        sizes = {"size": str(9000 + entry.size), "map": f"9000,{entry.size}"}
        entry.pax_headers = {f"GNU.sparse.{name}": value for name, value in sizes.items()}
        archive.addfile(entry, io.BytesIO(SECRET))
    (found,) = parsed(scan("-Fe", KEY, "--json", file("a", made.getvalue()).name).out)
    assert (found["path"], found["start"]) == ("a!x", 9009)


@compressors
def test_a_truncated_file_is_named_and_its_start_is_reported(search, compress):
    status, places, err = search(compress(SECRET * 2) + compress(NOISE)[:-20])
    assert (status, places) == (2, ["a:2:6", "a:4:6"])
    assert re.match(r"a: the \w+ data end early\. Fix: ", err)


@pytest.mark.parametrize(
    ("name", "checksum"), [("gzip", -8), ("zstd", -1), ("lz4", -1), ("xz", -9)]
)
def test_contents_before_a_wrong_checksum_are_reported(search, name, checksum):
    data = bytearray(COMPRESSORS[name](SECRET * 3))
    data[checksum] ^= 1
    status, places, err = search(bytes(data))
    assert (status, places, "are damaged" in err) == (2, ["a:2:6", "a:4:6", "a:6:6"], True)


@archivers
def test_a_truncated_archive_is_named_and_its_first_members_are_reported(search, archive):
    data = archive({"x": SECRET, "y": NOISE * 2})
    status, places, err = search(data[: len(data) * 3 // 4])
    assert (status, places, "Fix: " in err) == (2, ["a!x:2:6"], True)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [(8, 1, "is encrypted"), (10, 9, "zip method 9"), (16, 0, "fails its checksum")],
)
def test_a_member_that_cannot_be_read_is_named_and_the_next_is_scanned(search, field, value, words):
    data = bytearray(zipped({"x": NOISE, "y": SECRET}))
    data[data.rindex(b"PK\1\2", 0, data.rindex(b"PK\1\2")) + field] = value
    status, places, err = search(bytes(data))
    assert (status, places) == (2, ["a!y:2:6"])
    assert re.match(f"a!x: .*{words}.*Fix: ", err)
    assert search(bytes(data), "--exclude", "x")[0] == 1


@pytest.mark.parametrize(
    ("magic", "name"),
    [(b"7z\xbc\xaf\x27\x1c", "7z"), (b"Rar!\x1a\x07\1\0", "RAR"), (b"\x1f\x9d\x90", ".Z")],
)
def test_a_format_that_cannot_be_opened_is_named(search, magic, name):
    status, places, err = search(zipped({"x": magic + b"\0\4" + SECRET}))
    assert (status, places) == (2, ["a!x:2:6"])
    assert re.match(f"a!x: .*{name}.*cannot open. Fix: ", err)
    with pytest.raises(VyreError, match=f"a!x: .*{name}"):
        list(scan_files(RuleSet.load(RULES), "a"))


@pytest.mark.parametrize("start", [b"BZh9", b"BZh91AY&SY", b"PK", b"Rar!", b" " * 257 + b"ustar "])
def test_text_that_starts_like_an_archive_is_text(search, start):
    assert search(start + SECRET)[:2] == (1, ["a:2:6"])


def test_no_damage_is_both_silent_and_a_miss(scan, file):
    chance, text = random.Random(2), NOISE[:600] + b"\n" + SECRET
    wholes = [COMPRESSORS[name](text) for name in ("gzip", "bzip2", "xz", "zstd", "lz4")]
    wholes += [archive({"x": gzip.compress(text, mtime=0)}) for archive in ARCHIVERS.values()]
    for number in range(600):
        data = bytearray(wholes[number % len(wholes)])
        at = chance.randrange(10, len(data.rstrip(b"\0")))
        # A file whose signature is damaged is no archive, and tar has no checksum to show that.
        at += 3 * (512 <= at < 515)
        data[at:] = b"" if number % 4 == 0 and at > 520 else [data[at] ^ 0x55, *data[at + 1 :]]
        file(f"t/{number}", bytes(data))
    found = scan("-lFe", KEY, "t")
    named = {*map(int, re.findall(r"^t/(\d+)", found.out + found.err, re.MULTILINE))}
    assert "Traceback" not in found.err
    assert [number for number in range(600) if number not in named] == []


def test_what_is_in_an_archives_own_bytes_is_still_found(scan, file):
    rules = """
        [[rule]]
        id = "zip"
        condition = "at(magic, 0)"
        patterns.magic = { hex = "50 4B 03 04 ?? 00" }
        [[rule]]
        id = "large"
        condition = "filesize > 150 and word"
        patterns.word = { text = "stored" }
    """
    file("a", zipped({"cat.txt": "stored cat"}, zipfile.ZIP_STORED, b"a cat" + b" " * 99))
    found = parsed(scan("--rules", file("rules", rules), "-e", "cat", "--json", "a").out)
    assert [(each["path"], each["rule"]) for each in found] == [
        ("a!cat.txt", "cat"),
        *(("a", rule) for rule in ("zip", "cat", "large", "cat", "cat")),
    ]


def test_a_gzip_name_is_searched_and_a_rule_on_size_fires_once(scan, file):
    with gzip.GzipFile("cat1", "wb", 0, made := io.BytesIO(), 0) as packing:
        packing.write(b"cat2")
    file("a", made.getvalue())
    rules = file("rules", "[[rule]]\nid='small'\ncondition='filesize < 99'")
    search = ("--rules", rules, "-e", "cat.", "a")
    assert scan(*search).out == "a:1:1:small:\na:1:1:cat.:cat2\na:1:11:cat.:cat1\n"
    known = [("a", "small", made.getvalue()), ("a", "cat.", b"cat1"), ("a", "cat.", b"cat2")]
    assert scan(*search, "--baseline", file("known", old_baseline(*known))).status == 0


def test_an_old_baseline_hides_what_it_knew_of_a_stored_member(scan, file):
    # With no line end after it, the second match ran into the next header.
    known = file("known", old_baseline(("a", r"cat\w+", b"cat1"), ("a", r"cat\w+", b"cat2PK")))
    for members, out in (({"x": "cat1 ", "y": "cat2"}, ""), ({"x": "cat3 ", "y": "cat2"}, "a!x\n")):
        file("a", zipped(members, zipfile.ZIP_STORED))
        assert scan("-le", r"cat\w+", "--baseline", known, "a").out == out


def test_a_baseline_tells_members_apart(search, scan, file):
    file("a", zipped({"x": SECRET}))
    file("known", scan("-Fe", KEY, "--json", "a").out)
    changed = zipped({"new": SECRET, "x": b"\n" + SECRET})
    assert search(changed, "--baseline", "known")[1] == ["a!new:2:6"]


@pytest.mark.parametrize("archive", [zipped, tarred, ARCHIVERS["tar.lz4"]])
@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("*.log", ["src/b"]),
        ("src/", ["c.log"]),
        ("/src", ["src/b", "c.log"]),
        ("a/src/b", ["c.log"]),
        ("a!src/b", ["c.log"]),
    ],
)
def test_exclusions_treat_an_archive_as_a_folder(search, archive, line, left):
    places = search(archive({"src/b": SECRET, "c.log": SECRET}), "--exclude", line)[1]
    assert places == [f"a!{name}:2:6" for name in left]


@pytest.mark.slow
def test_a_gzip_of_ten_gigabytes_of_zeros_is_refused_in_little_memory_and_disk(tmp_path):
    packer = zlib.compressobj(9, wbits=31)
    start, zeros = (
        packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH) for data in (SECRET, bytes(10**7))
    )
    (tmp_path / "a").write_bytes(start + zeros * 1000 + packer.flush())
    done = capped("scan", "-lFe", KEY, "a", cwd=tmp_path, file_bytes=150 << 20)
    assert (done.returncode, done.stdout) == (2, "a\n")
    assert re.match("a: it expands to over 64 MiB plus 500 times its size. Fix: ", done.stderr)


def test_a_zip_nested_a_hundred_deep_is_read_to_the_limit(search):
    data = b""
    for _ in range(100):
        data = zipped({"z": data, "x": SECRET})
    status, places, err = search(data)
    assert (status, len(places)) == (2, 16)
    assert err.startswith(f"a{'!z' * 16}: it is nested over 16 archives deep. Fix: ")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_members_after_a_bomb_are_scanned_and_so_is_an_ordinary_log(search, limit, method):
    limit("FREE_BYTES", 1000)
    log = b"".join(b"GET /index.html 200 %d\n" % number for number in range(20_000)) + SECRET
    status, places, err = search(zipped({"bomb": bytes(20 << 20), "log": log}, method))
    assert (status, places) == (2, ["a!log:20002:6"])
    assert err.startswith("a!bomb: it expands to over")


def test_nested_archives_share_one_allowance(search, limit):
    limit("FREE_BYTES", 1000)
    data = NOISE[:50] * 400
    for _ in range(3):
        data = zipped(dict.fromkeys("abcdefghij", data))
    status, _, err = search(data)
    assert (status, "it expands to over" in err) == (2, True)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("MAX_MEMBERS", 3, "over 3 members"),
        ("MAX_BYTES", 5000, "expands to over"),
        ("MAX_INDEX_BYTES", 200, "directory or a header is over"),
    ],
)
@pytest.mark.parametrize("archive", [zipped, ARCHIVERS["tar.gz"]])
def test_a_limit_is_named(search, limit, archive, name, value, words):
    limit(name, value)
    status, _, err = search(archive(dict.fromkeys("abcde", NOISE[:2000])))
    assert (status, words in err) == (2, True)


def test_a_full_disk_is_named(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(bytes(40 << 20), 1))
    done = capped("scan", "-e", "x", "a", cwd=tmp_path, file_bytes=1 << 20)
    assert (done.returncode, "Fix: set TMPDIR" in done.stderr) == (2, True)


def test_a_cluster_reports_the_same_and_keeps_no_redacted_pattern(
    scan, file, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    file("t/a", zipped({"x": SECRET, "y.log": SECRET, KEY: gzip.compress(SECRET)[:-4]}))
    file("t/b", SECRET.decode().encode("utf-16"))
    search = ("-Fe", KEY, "--redact", "--exclude", "*.log", "--backend", "reference", "t")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, local_directory=str(tmp_path / "dask"), **options) as made,
        Client(made, set_as_default=False) as client,
    ):
        spread = scan(*search, "--scheduler", client.scheduler.address)
    assert spread == scan(*search)
    assert (spread.status, spread.out.count("t/a!"), KEY in spread.out + spread.err) == (
        2,
        2,
        False,
    )
    assert not Path("cache/vyre/automata").exists()


def test_binary_data_that_only_start_like_zlib_are_searched_as_they_are(search):
    assert search(b"x\x9c\x07\x01" + KEY.encode())[:2] == (1, ["a:1:5"])


@pytest.mark.parametrize("has_directory", [True, False])
@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_name_that_lacks_the_utf8_flag(search, encoding, has_directory):
    name = "clé".encode(encoding)
    data = zipped({"#" * len(name): SECRET}).replace(b"#" * len(name), name)
    data = data if has_directory else data[: data.rindex(b"PK\1\2")]
    assert search(data)[1] == ["a!clé:2:6"]
    assert search(data, "--exclude", "clé")[1] == []
    assert search(data, "--redact", "-le", "clé")[1] == ["a![redacted]", *["a"] * (len(name) == 4)]


@pytest.mark.parametrize("mebibytes", [3, 12, 24, 48])
def test_lzma_with_a_dictionary_that_is_no_power_of_two(search, mebibytes):
    data = COMPRESSORS["lzma"](SECRET)
    assert search(data[:1] + struct.pack("<I", mebibytes << 20) + data[5:])[:2] == (1, ["a:2:6"])
