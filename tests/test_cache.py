"""The cache on disk."""

import os

from vyre import cache


def test_the_entries_that_were_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    computed = []

    def use(key):
        for path in tmp_path.rglob("*"):
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert (
            cache.remembered("kind", key, lambda: computed.append(key) or key * 1000) == key * 1000
        )

    for key in (b"a", b"b", b"a", b"c", b"a", b"c", b"b"):
        use(key)
    assert computed == [b"a", b"b", b"c", b"b"]


def test_a_result_that_is_too_large_to_keep_drives_out_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    cache.remembered("kind", b"small", lambda: b"kept")
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    assert cache.remembered("kind", b"large", lambda: bytes(2500)) == bytes(2500)
    assert cache.remembered("kind", b"small", lambda: b"computed again") == b"kept"
