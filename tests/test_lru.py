from crawltune.support.lru import LruCache


def test_it_drops_what_was_used_longest_ago_and_counts_a_replaced_value_once():
    cache = LruCache(10)
    for key in "aab":
        cache.put(key, key.upper(), 4)
    assert cache.get("a") == "A"
    cache.put("c", "C", 4)
    assert [cache.get(key) for key in "abc"] == ["A", None, "C"]
    cache.put("d", "D", 11)
    assert [cache.get(key) for key in "acd"] == [None] * 3
