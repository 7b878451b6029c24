"""The Django project of `intranet.py`. It runs in Django's environment, in a folder that holds site.json."""

import json
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path, re_path

SITE = json.loads(Path("site.json").read_text())
EXPIRY = Path("expiry")  # holds how many more pages the sessions last
TEMPLATES = {
    "registration/login.html": """<!doctype html><html lang="en"><title>Sign in</title><h1>Sign in</h1>
<form method="post">{% csrf_token %}{{ form.as_p }}<input type="hidden" name="next" value="{{ next }}">
<button type="submit">Sign in</button></form></html>""",
    "note.html": """<!doctype html><html lang="en"><title>Note {{ number }}</title>
<nav><a href="/">Notes</a> <a href="{% url 'logout' %}">Log out</a></nav>
<main><h1>Note {{ number }}</h1><p>{{ phrase }}.</p><p>{{ text }}</p>
<ul>{% for link in links %}<li><a href="{{ link }}">{{ link }}</a></li>{% endfor %}</ul></main></html>""",
}
View = Callable[[HttpRequest], HttpResponse]
urlpatterns: list[URLPattern] = []


def watch(answer: View) -> View:
    """The outermost middleware: it ends the sessions when that is due, and logs each request before it is answered."""
    from django.contrib.sessions.models import Session

    lock = threading.Lock()

    def middleware(request: HttpRequest) -> HttpResponse:
        start = time.monotonic()
        with lock:
            if EXPIRY.exists() and int(EXPIRY.read_text()) <= 0:
                Session.objects.update(expire_date="2000-01-01T00:00Z")
                EXPIRY.unlink()
            response = answer(request)
            if EXPIRY.exists() and request.path in SITE["notes"] and response.status_code == 200:
                EXPIRY.write_text(str(int(EXPIRY.read_text()) - 1))
            _log(request, response, start)
        return response

    return middleware


def _log(request: HttpRequest, response: HttpResponse, start: float) -> None:
    headers = {name.lower(): value for name, value in request.headers.items()}
    hit = {"host": SITE["host"], "path": request.get_full_path(), "headers": headers, "status": response.status_code}
    cookie = response.cookies.get("sessionid")
    record = {"method": request.method, "session": cookie.value if cookie else ""}
    with open("requests.jsonl", "a") as log:
        print(json.dumps(record | {"hit": hit | {"start": start, "end": time.monotonic()}}), file=log)


def note(request: HttpRequest) -> HttpResponse:
    if request.path not in SITE["notes"]:
        raise Http404
    return render(request, "note.html", SITE["notes"][request.path])


def main() -> None:
    settings.configure(
        SECRET_KEY=secrets.token_hex(32),
        ALLOWED_HOSTS=[SITE["host"]],
        ROOT_URLCONF=__name__,
        LOGIN_REDIRECT_URL="/",
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "site.db"}},
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],  # the default takes 0.3 s a login
        MIDDLEWARE=[
            f"{__name__}.watch",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "OPTIONS": {"loaders": [("django.template.loaders.locmem.Loader", TEMPLATES)]},
            }
        ],
    )
    application = get_wsgi_application()

    # These can be imported only once Django is set up.
    from django.contrib.auth import logout
    from django.contrib.auth.decorators import login_required
    from django.contrib.auth.models import User
    from django.contrib.auth.views import LoginView

    def leave(request: HttpRequest) -> HttpResponse:
        """Django's own view takes only POST, which no link could set off."""
        logout(request)
        return redirect("login")

    urlpatterns.append(path("accounts/login/", LoginView.as_view(), name="login"))
    urlpatterns.append(path("accounts/logout/", leave, name="logout"))
    urlpatterns.append(re_path(r"^(?:notes/\d+/)?$", login_required(note)))
    call_command("migrate", verbosity=0)
    User.objects.create_user(**SITE["user"])
    run(SITE["host"], SITE["port"], application, threading=True)


if __name__ == "__main__":
    main()
