"""vyre scan on UTF-16 and UTF-32 text."""

import pytest

from tests.support.scanning import KEY, RULES, old_baseline, parsed
from vyre.engines.regex import text as text_module

ENCODINGS = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
WIDE = "[[rule]]\nid='w'\npatterns.p={text='secret', wide=true}"


@pytest.mark.parametrize("bom", ["\ufeff", ""])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_token_is_found_at_its_line_column_and_offset(scan, file, encoding, bom):
    text = f"{bom}{KEY}\r\n\u0a0a\r\né😀 {KEY}\r\n"
    data = file("a", text.encode(encoding)).read_bytes()
    found = parsed(scan("--rules", RULES, "--json", "a").out)
    assert [(each["line"], each["column"], each["text"]) for each in found] == [
        (1, 1, KEY),
        (3, 8, KEY),
    ]
    assert [data[each["start"] : each["end"]].decode(encoding) for each in found] == [KEY] * 2


def test_damaged_text_is_searched_around_the_damage(scan, file):
    data = f"\ufeff\ud800 {KEY} \udc00".encode("utf-16-le", "surrogatepass") + b"x"
    (found,) = parsed(scan("--rules", RULES, "--json", file("a", data)).out)
    assert (found["start"], found["end"]) == (6, 46)


@pytest.mark.parametrize("encoding", ENCODINGS[:2])
def test_a_wide_pattern_is_reported_once_and_stays_known(scan, file, encoding):
    file("a", "\ufeff\na secret\n".encode(encoding))
    assert scan("--rules", file("rules", WIDE), "a").out == "a:2:3:w:secret\n"
    known = file("known", old_baseline(("a", "w", "secret".encode("utf-16-le"))))
    assert scan("--rules", "rules", "--baseline", known, "a").status == 0


def test_an_old_baseline_does_not_hide_a_key_whose_wide_header_it_knows(scan, file):
    header = "-----BEGIN PRIVATE KEY-----"
    file("a", f"{header}\nAAAA\n-----END PRIVATE KEY-----\n".encode("utf-16"))
    file("rules", WIDE.replace("secret", header))
    file("known", old_baseline(("a", "w", header.encode("utf-16-le"))))
    assert scan("--rules", "rules", "--baseline", "known", "-c", "a").out == "a:1\n"


def test_the_files_own_bytes_are_searched_too(scan, file):
    file("a", "cat1\n".encode("utf-16") + b"appended cat2")
    rules = file("rules", "[[rule]]\nid='bom'\ncondition='at(p, 0)'\npatterns.p={hex='FF FE'}")
    found = parsed(scan("--rules", rules, "-e", "cat.", "--json", "a").out)
    assert [(each["rule"], each["start"]) for each in found] == [
        ("bom", 0),
        ("cat.", 2),
        ("cat.", 21),
    ]


@pytest.mark.parametrize("bom", ["\ufeff", ""])
@pytest.mark.parametrize("plain", ["one\r\n", "\ufeffé\n"])
def test_utf16_that_powershell_appended_to_plain_text(scan, file, plain, bom):
    added = f"{bom}id={KEY}\r\na secret\r\n".encode("utf-16-le")
    data = file("a", plain.encode() + added).read_bytes()
    found = parsed(scan("--rules", RULES, "--rules", file("rules", WIDE), "--json", "a").out)
    assert [(each["line"], each["text"]) for each in found] == [(2, KEY), (3, "secret")]
    assert data[found[0]["start"] : found[0]["end"]].decode("utf-16-le") == KEY


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_does_not_match_the_bytes_of_other_characters(scan, file, encoding):
    file("a", "\ufeffab 123 вода\n".encode(encoding) + b"7 a-b")
    found = parsed(scan("-e", r"\d+", "-e", "a.{1,3}b", "-e", "0", "--json", "a").out)
    assert [each["text"] for each in found] == ["123", "7", "a-b"]
    assert scan("-e", r"a\x00+b", "a").status == 1


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_pattern_finds_in_text_just_what_it_finds_in_utf8(scan, file, encoding):
    text = "\ufeffone two\r\n\nあいうえおかきくけこ\n日本語の上に 7\n вода \n日本語のテキスト"
    patterns = [f"-e{each}" for each in (".+", r"\S+", "[^a]", r"\w+", r"\d", "B0", r"(?s)e.*")]
    file("a", text.removeprefix("\ufeff").encode())
    expected = scan(*patterns, "a").out
    file("a", text.encode(encoding))
    assert scan(*patterns, "a").out == expected


@pytest.mark.parametrize("after", [b"", b"\r\n", b" f\xfcr\n", b"\0\1", b"\nm\0o\0r\0e\0\n\0"])
@pytest.mark.parametrize("before", ["one\r\n", "日本語のテキスト"])
def test_a_plain_token_after_utf16_is_found(scan, file, before, after):
    file("a", before.encode("utf-16") + f"id={KEY}".encode() + after)
    assert scan("-ce", r"\W\w\w=AKIA\w{16}|id=AKIA\w{16}", "a").out == "a:1\n"


def test_a_missing_word_is_missing_from_the_text_and_a_size_is_the_files(scan, file):
    rules = """
        [[rule]]
        id = "no-cat"
        condition = "not p"
        patterns.p = { text = "cat" }
        [[rule]]
        id = "small"
        condition = "filesize < 9"
    """
    file("t/a", "cat".encode("utf-16"))
    file("t/b", "a dog".encode("utf-16"))
    assert scan("--rules", file("rules", rules), "t").out == "t/a:1:1:small:\nt/b:1:1:no-cat:\n"


def test_a_binary_file_is_not_taken_for_text(scan, file):
    file("a", b"\1\0\2\0" + "cat".encode("utf-16-le"))
    assert scan("-e", "cat", "a").status == 0


def test_large_text_is_read_in_windows(scan, file, monkeypatch):
    for module in ("scan.contents", "scan.reading"):
        monkeypatch.setattr(f"vyre.engines.{module}.FILE_WINDOW", 8192)
    monkeypatch.setattr(text_module, "FILE_WINDOW", 8192)
    monkeypatch.setattr("vyre.engines.scan.contents.CHUNK_BYTES", 1001)
    text = "😀é\n" * 5000 + "a secret"
    file("a", text.encode("utf-16"))
    (found,) = parsed(scan("--rules", file("rules", WIDE), "--json", "a").out)
    assert (found["line"], found["column"], found["start"]) == (5001, 3, 2 + 8 * 5000 + 4)
