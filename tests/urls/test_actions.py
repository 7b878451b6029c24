import pytest

from crawltune.urls.actions import acts, link_acts, names_action

ACTING = """
    /accounts/logout/ /users/sign_out /wp-login.php?action=logout&n=1 /index.php?title=Special:UserLogout
    /Account/LogOff.aspx /admin/auth/user/7/delete/ /post/7?action=delete /delete.php?id=7 /posts/delete/7
    /account/delete /delete-account /deleteWidget.do?id=7 /widget_delete.php?id=7 /docs/7/delete /docs/delete?id=7
    /wiki/index.php?title=Home&action=delete /index.php?r=post/delete&id=7 /?q=node/7/delete /list?remove=7
    /shop/?add-to-cart=12 /cart/add/12 /cart/add /basket?action=add_to_basket /newsletter/unsubscribe
    /comments/7/approve /comment.php?action=approvecomment&c=7 /orders/7/cancel /mail/7/archive /like/7
    /items/3f2a9c1e-77aa/destroy /blog/my-post/remove /notifications/mark-all-read /beitrag/7/l%C3%B6schen
    /#/posts/7/delete /x?_method=DELETE /x?_wpnonce=4f1 /x?csrf_token=a /x?csrfmiddlewaretoken=a /x?sesskey=a
    /tags/news/delete /x?do=cancel_shipment /cancel-booking?id=7
    /x?authenticity_token=a /x?_token=a /x?__RequestVerificationToken=a
"""
SHOWING = """
    /docs/how-to-log-out /blog/outline /catalogout /docs/delete /docs/3.2/api/delete.html /reference/remove
    /docs/delete?lang=en /api/v2/delete-user /help/delete-a-post /wiki/Delete /tags/delete /blog/remove-stains
    /blog/2024/05/remove-stains /archive/2024 /watch?v=7 /search?q=delete /posts?status=approved /posts?deleted=1
    /posts/7/edit /posts/7?action=view /cart /subscribe /admin/auth/user/add/ /static/cancel.js?v=3 /list?pageToken=a
    /removed-features /docs/16/sql-delete.html /posts/7/likes /announce?id=7
    /news/cancel-culture/7 /posts?publish_date=2024
"""


@pytest.mark.parametrize("path", ACTING.split())
def test_a_url_that_acts(path):
    assert acts(f"http://logout.test{path}")


@pytest.mark.parametrize("path", SHOWING.split())
def test_a_url_that_shows_a_page(path):
    assert not link_acts(f"http://logout.test{path}", "More")


@pytest.mark.parametrize(
    ("path", "label", "expected"),
    [
        ("/bye", " Log out (reader) ", True),
        ("/bye", "Sign out of Acme", True),
        ("/x/7", "Delete", True),
        ("/x", "Delete my account", True),
        ("/x?id=7", "Remove from list", True),
        ("/x?id=7", "Add to cart", True),
        ("/help/x?id=7", "Approve", True),
        ("/x?token=a", "Go", True),
        ("/x/7", "How to delete a post", False),
        ("/x/7", "Delete a post", False),
        ("/docs/delete", "DELETE", False),
        ("/kb/7", "Delete account", False),
        ("/blog/2024/remove-stains", "Remove stains", False),
        ("/posts/7", "Clear skies", False),
        ("/wiki/Delete", "Delete", False),
        ("/videos/7", "Watch", False),
    ],
)
def test_what_a_link_says(path, label, expected):
    assert link_acts(f"http://site.test{path}", label) == expected


def test_a_script_may_read_with_a_token():
    assert not names_action("http://site.test/ajax?action=list&_wpnonce=4f1")
    assert names_action("http://site.test/ajax?action=delete&_wpnonce=4f1")
