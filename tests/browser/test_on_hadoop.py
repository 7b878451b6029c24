import pytest

from dev.apps.vue import vue_app
from tests.crawling import NO_DELAY, json_lines, run

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]


@pytest.mark.trial
def test_a_fetch_task_on_hadoop_renders(hdfs_folder):
    where = "--dir", hdfs_folder, "-D", "fetcher.render=auto", *NO_DELAY
    with vue_app(pages=1) as app:
        run("inject", app.url, *where)
        run("generate", *where)
        run("fetch", *where, "--engine", "hadoop")
    for command in ("parse", "updatedb"):
        run(command, *where)
    (page,) = json_lines("export", "--dir", hdfs_folder, "--fields", "text,rendered")
    assert page["rendered"]
    assert app.pages[app.url] in page["text"]
