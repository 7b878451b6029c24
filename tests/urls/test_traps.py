import pytest

from crawltune.urls.domains import Domains
from crawltune.urls.traps import repeated_part


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("/a/b/a/b/a/b", None),
        ("/a/b/a/b/a/b/a", "a"),
        ("/tiles/0/0/0/0.html", None),
        ("/1" * 7, "1"),
        ("/?a=1&a=2&a=3&a=4&a=5", None),
        ("/?" + "&".join(["sort=up"] * 4), "sort=up"),
    ],
)
def test_repeats(path, part):
    assert repeated_part(f"http://a.test{path}", 3) == part


def test_domains_follow_the_public_suffix_list():
    scope = Domains.of(["www.example.co.uk", "127.0.0.1"])
    hosts = ["example.co.uk", "shop.example.co.uk", "other.co.uk", "127.0.0.1", "127.1.0.1"]
    assert [host in scope for host in hosts] == [True, True, False, True, False]
