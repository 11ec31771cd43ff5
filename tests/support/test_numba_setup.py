from gamelang.support import numba_setup


def test_a_damaged_or_unwritable_cache_is_a_miss(tmp_path):
    cache = numba_setup._CacheFiles(str(tmp_path), "kernel", None)
    cache.save("signature", ("code",))
    assert (cache.load("signature"), cache.load("another")) == (("code",), None)
    (saved,) = tmp_path.iterdir()
    saved.write_bytes(saved.read_bytes().replace(b"code", b"cede"))
    assert cache.load("signature") is None
    missing = numba_setup._CacheFiles(str(tmp_path / "missing"), "kernel", None)
    missing.save("signature", ("code",))
    assert missing.load("signature") is None
