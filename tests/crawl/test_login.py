import secrets
from urllib.parse import parse_qs

import pytest

from crawltune.errors import BadInputError
from crawltune.fetch.auth.access import Access
from dev.web import Response, page, redirect, serve
from tests.archives import everything_stored

HOST = "127.0.0.1"
WAYS = ("403", "form", "404", "notice", "text", "refresh")
FORM = """<form action=/search><input name=q></form>
<form method=post action="{action}"><input type=hidden name=token value="a&amp;b"><input name=user>
<input type=password name=pass><input type=checkbox name=stay><button name=go value=1>Go</button></form>"""


class Members:
    """A site that turns strangers away in one of the usual ways, and refuses a password in one of them."""

    def __init__(self, turns_away="redirect", refuses="form"):
        self.turns_away, self.refuses = turns_away, refuses
        self.action = "/session"
        self.password = "correct horse"
        self.sessions, self.tries, self.served, self.ends_after = [], 0, 0, None
        self.pages = {f"/{n}": page(f"Page {n}", f"/{n + 1}" if n < 1 else "/") for n in range(3)}
        self.pages["/"] = Response(
            "<a href=/0>0</a><a href=/2>2</a><a href=/bye>Sign out</a><a href=/x?do=logout>x</a>"
        )

    def form(self):
        return Response(FORM.format(action=self.action))

    def submit(self, request):
        self.tries += 1
        sent = parse_qs(request.body.decode())
        if sent != {"token": ["a&b"], "user": ["reader"], "pass": [self.password], "go": ["1"]}:
            flash = Response(status=302, headers={"Location": "/oops", "Set-Cookie": "flash=wrong"})
            return {"form": self.form(), "401": Response(status=401), "silent": page("Wrong"), "flash": flash}[
                self.refuses
            ]
        self.sessions.append(secrets.token_hex(16))
        return Response(status=303, headers={"Location": "/hello", "Set-Cookie": f"id={self.sessions[-1]}; HttpOnly"})

    def __call__(self, request):
        if request.path.startswith(("/signin", "/session")):
            return self.submit(request) if request.method == "POST" else self.form()
        if request.path not in self.pages:
            return None
        if self.served == self.ends_after:
            self.sessions.append("ended")
            self.ends_after = None
        is_member = self.sessions and request.headers.get("cookie") == f"id={self.sessions[-1]}"
        if not is_member or request.path == "/staff":
            ways = {"redirect": redirect(f"/signin?next={request.path}"), "403": Response(status=403)}
            ways |= {"404": Response(status=404), "notice": redirect("/expired"), "text": page("Please sign in")}
            ways["refresh"] = Response('<meta http-equiv=refresh content="0; url=/signin">')
            return ways.get(self.turns_away) or self.form()
        self.served += 1
        return Response(self.pages[request.path].body, headers={"Set-Cookie": f"id={self.sessions[-1]}"})


@pytest.fixture
def settings(tmp_path):
    path = tmp_path / "auth.toml"
    path.write_text(f'["{HOST}".login]\nurl = "/signin"\nfields = {{ user = "reader", pass = "correct horse" }}')
    return {"http.auth.file": str(path), "storage.buckets": 1}


@pytest.mark.parametrize("turns_away", ["redirect", *(pytest.param(way, marks=pytest.mark.slow) for way in WAYS)])
def test_a_session_lasts_across_rounds_is_renewed_and_stays_secret(folder, settings, turns_away):
    site = Members(turns_away)
    site.ends_after = 2
    with serve({HOST: site}) as web:
        pages = folder.crawl(web.url(), settings=settings)
    assert {path: each["title"] for path, each in pages.items()} == {"/": ""} | {f"/{n}": f"Page {n}" for n in range(3)}
    assert site.tries == 2
    assert "2  a link that acts" in folder.summary()
    stored = everything_stored(folder)
    assert b"X-Crawltune-Set-Cookie" in stored
    assert not [each for each in (site.password, site.sessions[0], site.sessions[-1]) if each.encode() in stored]


@pytest.mark.slow
@pytest.mark.parametrize("refuses", ["form", "401", "silent", "flash"])
def test_a_wrong_password_stops_the_host_and_changes_no_page(folder, settings, refuses):
    site = Members(refuses=refuses)
    with serve({HOST: site}) as web:
        before = folder.crawl(web.url(), settings=settings)
        site.password, site.tries = "another", 0
        after = folder.crawl(web.url(), add_days=40, settings=settings)
    assert 1 <= site.tries <= 2
    assert "Check the user and the password" in folder.summary()
    assert folder.result().failure
    for path, old in before.items():
        assert [after[path][name] for name in ("status", "text")] == [old[name] for name in ("status", "text")]


@pytest.mark.slow
def test_a_page_for_other_users_costs_only_itself(folder, settings):
    site = Members()
    site.pages |= {"/": page("Home", "/staff", "/0"), "/staff": page("Staff")}
    site.ends_after = 2
    with serve({HOST: site}) as web:
        pages = folder.crawl(web.url(), settings=settings)
    assert "asks for a login, although" in pages["/staff"]["error"]
    assert [pages[path]["status"] for path in ("/0", "/1")] == ["fetched"] * 2


@pytest.mark.slow
def test_a_session_from_the_auth_file_stays_secret_and_is_not_ended(folder, tmp_path):
    (auth := tmp_path / "auth.toml").write_text(f'["{HOST}"]\nheaders = {{ Cookie = "id=first-secret" }}')
    home = page("Home", "/next", "/logout")
    home.headers["Set-Cookie"] = "id=second-secret"
    with serve({HOST: {"/": home, "/next": page("Next")}}) as web:
        folder.crawl(web.url(), settings={"http.auth.file": str(auth)})
    assert web.paths() == ["/", "/next"]
    assert web.log[-1].headers["cookie"] == "id=second-secret"
    assert b"-secret" not in everything_stored(folder)


@pytest.mark.parametrize(
    ("charset", "attribute", "sent"),
    [
        ("iso-8859-1", "", b"_charset_=windows-1252&hint=%E4&pass=%F6%26%231078%3B"),
        ("iso-8859-1", 'accept-charset="none UTF-8"', b"_charset_=utf-8&hint=%C3%A4&pass=%C3%B6%D0%B6"),
        ("utf-16le", "", b"_charset_=utf-8&hint=%C3%A4&pass=%C3%B6%D0%B6"),
    ],
)
def test_a_form_is_sent_in_its_pages_charset(folder, tmp_path, charset, attribute, sent):
    (auth := tmp_path / "auth.toml").write_text(f'["{HOST}".login]\nurl = "/in"\nfields = {{ pass = "öж" }}', "utf-8")
    form = f"<form {attribute}><input type=hidden name=_charset_><input name=hint value=ä><input name=pass></form>"
    bodies = []

    def sign_in(request):
        bodies.append(request.body)
        return Response(form.encode(charset), headers={"Content-Type": f"text/html; charset={charset}"})

    with serve({HOST: {"/in": sign_in}}) as web:
        folder.crawl(web.url(), settings={"http.auth.file": str(auth)})
    assert bodies == [b"", sent]


def test_the_password_goes_to_no_other_host(folder, settings):
    site = Members()
    with serve({HOST: site, "127.0.0.2": {}}) as web:
        site.action = web.url("/session", "127.0.0.2")
        folder.crawl(web.url(), settings=settings)
    assert not web.paths("127.0.0.2")
    assert "which is not its site" in folder.summary()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('url = "/in"', "login takes url"),
        ('url = "/in"\nfields = { pass = 4711 }', "values in quotes"),
        ('url = "https://other.test/in"\nfields = { pass = "4711" }', "a page of that site"),
        ('url = "http://site.test/in"\nfields = { pass = "4711" }', "a page of that site"),
    ],
)
def test_a_faulty_login_is_named_without_its_values(tmp_path, table, cause):
    (path := tmp_path / "auth.toml").write_text(f'["https://site.test".login]\n{table}')
    with pytest.raises(BadInputError, match=cause) as raised:
        Access(str(path))
    assert "4711" not in str(raised.value).replace(str(path), "")
