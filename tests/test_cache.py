"""The cache on disk."""

import os
import stat

import pytest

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


@pytest.fixture
def entry(tmp_path, monkeypatch):
    """A cache with one entry."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.remembered("kind", b"key", lambda: b"kept")
    (path,) = (tmp_path / "vyre/kind").iterdir()
    return path


def modes(entry):
    return [stat.S_IMODE(path.stat().st_mode) for path in (entry, *entry.parents[:2])]


def test_a_new_cache_is_private(entry):
    assert modes(entry) == [0o600, 0o700, 0o700]


def test_a_readable_cache_is_made_private_and_kept(entry):
    for path, mode in zip((entry, *entry.parents), (0o644, 0o755, 0o755), strict=False):
        path.chmod(mode)
    cache.remembered("another kind", b"key", lambda: b"")
    assert modes(entry) == [0o600, 0o700, 0o700]
    assert cache.remembered("kind", b"key", lambda: b"computed") == b"kept"


@pytest.mark.parametrize("level", range(3))
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_what_another_user_could_have_written_is_not_used(entry, level, mode):
    (entry, *entry.parents)[level].chmod(mode)
    assert cache.remembered("kind", b"key", lambda: b"computed") == b"computed"
    assert modes(entry) == [0o600, 0o700, 0o700]


def test_another_users_cache_is_neither_read_nor_written(entry, monkeypatch):
    before = entry.read_bytes()
    monkeypatch.setattr(os, "geteuid", lambda: entry.stat().st_uid + 1)
    for key in (b"key", b"new"):
        assert cache.remembered("kind", key, lambda: b"computed") == b"computed"
    assert [path.read_bytes() for path in entry.parent.iterdir()] == [before]


@pytest.mark.parametrize("name", ["lowering.py", "floats.kernel", "module.wgsl.j2"])
def test_a_change_to_any_kind_of_source_changes_its_digest(tmp_path, name):
    for folder in ("before", "after"):
        (tmp_path / folder / "inner").mkdir(parents=True)
        (tmp_path / folder / "inner" / name).write_text(folder)
    assert cache.source_digest(tmp_path / "before") != cache.source_digest(tmp_path / "after")
