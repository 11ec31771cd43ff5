"""Compiled kernels are cached safely, and compiling does not count against a time limit."""

from gamelang.support import jit, numba_setup, progress


def test_compiling_is_taken_off_the_clock(monkeypatch):
    discounted = []
    monkeypatch.setattr(progress, "discount_compile_time", discounted.append)
    double = jit.kernel(lambda number: 2 * number)
    assert double(3) == 6
    assert sum(discounted) > 0

    discounted.clear()
    assert double(4) == 8
    assert sum(discounted) == 0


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
