"""The cache of compiled code and of converted models."""

import os

from mjx_envs.core.disk_cache import store, stored


def test_the_cache_outlives_damage_and_keeps_to_its_size(tmp_path):
    first, second, foreign = tmp_path / "simd_a", tmp_path / "simd_b", tmp_path / "notes"
    store(first, b"first", 100)
    assert stored(first) == b"first"
    first.write_bytes(first.read_bytes()[:-1])
    assert stored(first) is None
    foreign.write_text("longer than the cache may grow")
    os.utime(first, (0, 0))
    store(second, b"second", 20)
    assert set(tmp_path.iterdir()) == {second, foreign}
    store(second / "not a folder", b"third", 100)
    assert stored(second / "not a folder") is None
