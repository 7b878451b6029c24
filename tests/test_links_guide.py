"""Runs docs/links.md, with a site on loopback in place of example.org."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dev.web import Response, redirect, serve

TEXT = Path(__file__).parents[1].joinpath("docs/links.md").read_text()


@pytest.mark.slow
def test_it_fails_as_shown_until_the_page_is_mended(tmp_path):
    commands, shown = re.findall(r"```\w+\n(.*?)```", TEXT, re.DOTALL)
    plans = '<a href="/private/plans">Plans</a>'
    site = {
        "/robots.txt": Response("User-agent: *\nDisallow: /private/", headers={"Content-Type": "text/plain"}),
        "/": Response(f'<img src="logo.png" alt="Our logo"><a href="/old">Prices</a>{plans}'),
        "/old": redirect("/prices"),
    }
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def follow():
        script = commands.replace("https://example.org/", web.url())
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout.replace(web.url(), "https://example.org/")

    with serve({"127.0.0.1": site}) as web:
        assert follow() == (1, shown)
        site["/"] = Response(plans)
        assert follow()[0] == 0
