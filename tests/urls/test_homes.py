"""How much of a host a seed's redirect opens."""

import pytest

from crawltune.urls.homes import has_moved, home_of, is_part


@pytest.mark.parametrize(
    ("path", "home"),
    [
        ("/?user=ann", "/?user=ann"),
        ("/index.php?lang=de&profile_id=7", "/?profile_id=7"),
        ("/?lang=en", "/"),
        ("/?from=old.example", "/"),
        ("/index.php?title=Main_Page", "/"),
    ],
)
def test_a_front_page_with_a_query(path, home):
    found = home_of(f"https://big.example{path}")
    assert (found, is_part(found)) == (f"big.example{home}", home != "/")


@pytest.mark.parametrize(
    ("old", "new", "path", "is_move"),
    [
        ("short.com", "big.com", "/ann", False),
        ("short.com", "big.com", "/ann/docs", False),
        ("short.com", "big.com", "/profile.php?id=7", False),
        ("big.org", "big.com", "/?user=ann", False),
        ("old.com", "new.com", "/docs/intro", True),
        ("old.com", "new.com", "/en/blog/", True),
        ("old.com", "new.com", "/contact.html", True),
        ("acme.org", "acme.co.uk", "/widgets", True),
        ("old.acme.org", "new.acme.org", "/widgets", True),
    ],
)
def test_a_redirect_that_keeps_its_path(old, new, path, is_move):
    assert has_moved(f"https://{old}{path}", f"https://{new}{path}") == is_move
