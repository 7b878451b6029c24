"""`sync` on SQLite, PostgreSQL and MariaDB."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from crawltune.config.trust import storable
from crawltune.deliver.sync.database import parsed_url
from dev import mariadb as mariadb_server
from dev.web import Response
from tests.crawling import json_lines, run, short
from tests.stories import QUICK, anchors, words

PAGE_COLUMNS = ("url", "title", "markdown", "fields", "metadata")
CHUNK_COLUMNS = ("id", "url", "position", "headings", "text")
SERVERS = [pytest.param(name, marks=pytest.mark.services) for name in ("postgres", "mariadb")]
on_all = pytest.mark.parametrize("database", [pytest.param("sqlite", marks=pytest.mark.slow), *SERVERS], indirect=True)
on_servers = pytest.mark.parametrize("database", SERVERS, indirect=True)
on_postgres = pytest.mark.parametrize("database", SERVERS[:1], indirect=True)


@pytest.fixture(scope="module")
def mariadb():
    with tempfile.TemporaryDirectory() as home, mariadb_server.running(Path(home)) as url:
        yield url


class Database:
    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(parsed_url(url), poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")

    def run(self, *statements):
        with self.engine.connect() as connection:
            results = [connection.execute(sa.text(each)) for each in statements]
            return [tuple(row) for row in results[-1]] if results[-1].returns_rows else None

    def rows(self, table, columns, crawl="crawl"):
        found = self.run(f"SELECT {', '.join(columns)} FROM {table} WHERE crawl = '{crawl}'")
        rows = [dict(zip(columns, row, strict=True)) for row in found]
        for row in rows:
            row |= {
                name: json.loads(row[name])
                for name in ("fields", "metadata", "headings")
                if isinstance(row.get(name), str)
            }
        return in_order(rows)

    def has_exports_of(self, folder, crawl="crawl"):
        assert self.rows("crawl_pages", PAGE_COLUMNS, crawl) == in_order(
            json_lines("export", "--documents", "--dir", folder)
        )
        assert self.rows("crawl_pages_chunks", CHUNK_COLUMNS, crawl) == in_order(
            json_lines("export", "--chunks", "--dir", folder)
        )
        return True

    @property
    def tables(self):
        return sa.inspect(self.engine).get_table_names()


def in_order(rows):
    return sorted(rows, key=lambda row: (row["url"], row.get("position")))


@pytest.fixture
def database(request, tmp_path):
    if (kind := getattr(request, "param", "sqlite")) == "sqlite":
        return Database(f"sqlite:///{tmp_path}/pages.db")
    server, name = request.getfixturevalue(kind), f"t{uuid.uuid4().hex[:12]}"
    Database(server).run(f"CREATE DATABASE {name}")
    return Database(f"{server.rpartition('/')[0]}/{name}")


class Manual:
    def __init__(self, story, count):
        self.pages = {f"/p{n}": [words((n, part)) for part in range(3)] for n in range(count)}
        story.others = self

    def __call__(self, request):
        if request.path == "/":
            return Response(f"<title>All 🫖</title><main><p>{words('/')}</p></main><nav>{anchors(self.pages)}</nav>")
        if parts := self.pages.get(request.path):
            sections = "".join(f"<h2>On {text[:7]}</h2><p>{text}</p>" for text in parts)
            return Response(f"<title>{request.path}</title><main><h1>Page {request.path}</h1>{sections}</main>")
        return None


def sync(story, database, *options, expect=0):
    return story.run("sync", database.url, *options, expect=expect).stderr


def test_a_run_ends_with_a_sync(story, database):
    manual = Manual(story, 2)
    assert "sync: pages 3 added" in story.start("-D", f"sync.url={database.url}", "-D", "sync.chunks=true")
    del manual.pages["/p1"]
    assert "pages 0 added, 0 updated, 1 deleted; chunks 0 added, 0 updated, 3 deleted" in story.repeat("--refetch")
    assert database.has_exports_of(story.folder)


@on_all
def test_only_rows_that_differ_are_written_and_the_users_columns_stay(story, database):
    manual = Manual(story, 6)
    story.start("-D", "fields.name=h1")
    assert "pages 7 added, 0 updated, 0 deleted; chunks 19 added" in sync(story, database, "--chunks")
    assert database.has_exports_of(story.folder)
    for table in ("crawl_pages", "crawl_pages_chunks"):
        database.run(f"ALTER TABLE {table} ADD COLUMN embedding TEXT", f"UPDATE {table} SET embedding = 'paid'")
    manual.pages["/p0"].insert(1, words("new"))
    story.repeat("--refetch")
    del manual.pages["/p1"]
    story.repeat("--refetch")
    story.run("remove", story.web.url("/p2"))
    story.run("prune")
    assert "pages 0 added, 1 updated, 2 deleted; chunks 1 added, 2 updated, 6 deleted" in sync(story, database)
    assert database.has_exports_of(story.folder)
    assert database.run("SELECT position FROM crawl_pages_chunks WHERE embedding IS NULL") == [(1,)]
    assert database.run("SELECT url FROM crawl_pages WHERE embedding IS NULL") == []
    assert "pages 0 added, 4 updated" in sync(story, database, "-D", "content.drop=h2")
    assert database.has_exports_of(story.folder)
    if database.engine.name == "postgresql":
        assert database.run("SELECT DISTINCT pg_typeof(fields)::text FROM crawl_pages") == [("jsonb",)]


@on_all
def test_a_table_that_was_dropped_emptied_or_restored_is_put_right(story, database):
    manual = Manual(story, 3)
    story.start()
    sync(story, database, "--chunks")
    names = ("crawl_pages", "crawl_pages_chunks", "crawl_pages_crawls")
    database.run(*(f"CREATE TABLE old_{name} AS SELECT * FROM {name}" for name in names))
    manual.pages["/p0"][1] = words("edited")
    del manual.pages["/p1"]
    story.repeat("--refetch")

    def restored(*tables):
        return [
            each for name in tables for each in (f"DELETE FROM {name}", f"INSERT INTO {name} SELECT * FROM old_{name}")
        ]

    sync(story, database)
    for damage in (
        restored(*names),
        restored(names[0]),
        restored(names[1]),
        ["DELETE FROM crawl_pages"],
        ["DELETE FROM crawl_pages_chunks WHERE position = 1"],
        ["UPDATE crawl_pages SET markdown = 'typed'"],
        ["DROP TABLE crawl_pages_chunks"],
        ["DROP TABLE crawl_pages"],
    ):
        database.run(*damage)
        sync(story, database)
        assert database.has_exports_of(story.folder), damage


@on_all
def test_crawls_share_a_table_even_if_their_folders_have_one_name(story, database, tmp_path):
    Manual(story, 2)
    story.start()
    run("crawl", story.web.url("/p0"), "--dir", other := tmp_path / "other/crawl", *QUICK)
    sync(story, database, "--chunks")
    assert "The name 'crawl' is taken" in run("sync", database.url, "--chunks", "--dir", other).stderr
    for folder in (story.folder, other):
        assert "pages 0 added, 0 updated, 0 deleted" in run("sync", database.url, "--dir", folder).stderr
    ((name,),) = database.run("SELECT DISTINCT crawl FROM crawl_pages WHERE crawl <> 'crawl'")
    assert database.has_exports_of(story.folder)
    assert database.has_exports_of(other, name)


@on_all
def test_an_odd_page_or_name_blocks_nothing(story, database):
    long = "/" + words("long", 600).replace(" ", "-")
    story.pages = {
        "/": Response(f"<main>{anchors(['/nul', long, '/A', '/a'])}</main>"),
        "/nul": Response(b'{"name": "a\\u0000b\\ud800"}', headers={"Content-Type": "application/json"}),
        **{path: Response(f"<p>{words(path)}</p>") for path in (long, "/A", "/a")},
    }
    story.start("-D", "fields.name=$.name", "-D", "db.max.outlink.length=-1")
    name = 'My "pages"; drop `x` %s :y'
    assert "pages 5 added" in sync(story, database, "--chunks", "--table", name)
    with database.engine.connect() as connection:
        table = sa.table(name, sa.column("url"), sa.column("fields", sa.JSON))
        fields = {short(url): own for url, own in connection.execute(table.select())}
    assert fields.keys() == story.pages.keys()
    assert fields["/nul"] == {"name": "a\ufffdb\ufffd"}


@on_all
def test_a_table_of_another_shape_is_left_alone(story, database):
    Manual(story, 1)
    story.start()
    database.run("CREATE TABLE crawl_pages_chunks (id INTEGER)")
    assert "crawl_pages_chunks is not one for `sync`: it lacks the columns crawl" in sync(
        story, database, "--chunks", expect=2
    )
    assert database.tables == ["crawl_pages_chunks"]


@on_servers
def test_a_page_that_the_database_refuses_is_named_and_offered_again(story, database):
    manual = Manual(story, 4)
    story.start()
    sync(story, database, "--chunks")
    database.run("ALTER TABLE crawl_pages_chunks ADD CONSTRAINT short CHECK (length(text) < 500)")
    before = database.rows("crawl_pages", PAGE_COLUMNS)
    manual.pages |= {"/p1": [words("long", 100)], "/p2": [words("fine")]}
    story.repeat("--refetch")
    said = sync(story, database)
    assert f"refused 1 document, which the next `sync` offers again:\n  {story.web.url('/p1')}: " in said
    assert [short(row["url"]) for row in database.rows("crawl_pages", PAGE_COLUMNS) if row not in before] == ["/p2"]
    database.run("ALTER TABLE crawl_pages_chunks DROP CONSTRAINT short")
    sync(story, database)
    assert database.has_exports_of(story.folder)


@pytest.mark.parametrize("database", SERVERS[1:], indirect=True)
def test_a_page_beyond_the_servers_packet_size_blocks_no_other(story, database):
    Manual(story, 2).pages["/p1"] = [words("huge", 100) * 400]
    story.start()
    database.run("SET GLOBAL max_allowed_packet = 131072")
    try:
        said = sync(story, database, "--chunks")
    finally:
        database.run("SET GLOBAL max_allowed_packet = DEFAULT")
    assert "/p1: it is larger than max_allowed_packet" in said
    assert "pages 2 added" in said


@on_servers
def test_a_wrong_password_or_a_missing_right_changes_nothing_and_no_password_is_kept(story, database):
    manual = Manual(story, 2)
    url = sa.make_url(database.url)
    said = story.start("-D", f"sync.url={database.url}")
    manual.pages["/p0"] = [words("edited")]
    assert "this command lacks sync.url" in story.repeat("--refetch")
    before = database.rows("crawl_pages", PAGE_COLUMNS)
    user, how = f"u{url.database}", "PASSWORD" if database.engine.name == "postgresql" else "IDENTIFIED BY"
    database.run(
        f"CREATE USER {user} {how} 'sesame'",
        *(f"GRANT SELECT, INSERT, UPDATE ON {name} TO {user}" for name in database.tables),
    )
    for wrong in (url.set(password="sesame"), url.set(username=user, password="sesame")):
        told = story.run("sync", wrong.render_as_string(hide_password=False), expect=1).stderr
        assert told.splitlines()[-1].startswith("Error: Cannot sync to the table crawl_pages")
        assert "denied" in told or "password authentication failed" in told
        said += told
    assert database.rows("crawl_pages", PAGE_COLUMNS) == before != []
    stored = b"".join(path.read_bytes() for path in story.folder.rglob("*") if path.is_file()) + said.encode()
    assert b"sesame" not in stored
    assert url.password.encode() not in stored


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("pages.db", "That is no database URL"),
        ("postgresql://me:ses@ame@127.0.0.1/db", "with an @ in a password as %40"),
        ("nosuch://me:sesame@127.0.0.1/db", "SQLAlchemy knows no database 'nosuch'"),
        ("oracle://me:sesame@127.0.0.1/db", "The driver for oracle is not installed"),
        ("postgresql://me@127.0.0.1/db&password=sesame@", "That is no database URL"),
        ("sqlite://", "Name SQLite's file"),
        ("", "Name the database"),
    ],
)
def test_a_wrong_url_gets_one_message(folder, story, url, message):
    Manual(story, 0)
    story.start()
    said = story.run("sync", url, expect=2).stderr
    assert message in said
    assert "ame@" not in said


_WATCH = """
CREATE TABLE needless (name text);
CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  IF TG_OP = 'UPDATE' AND OLD = NEW THEN INSERT INTO needless VALUES (TG_TABLE_NAME); END IF;
  PERFORM pg_sleep(0.02);
  RETURN NULL;
END $$;
CREATE TRIGGER watch AFTER INSERT OR UPDATE OR DELETE ON crawl_pages FOR EACH ROW EXECUTE FUNCTION watch();
CREATE TRIGGER watch AFTER INSERT OR UPDATE OR DELETE ON crawl_pages_chunks FOR EACH ROW EXECUTE FUNCTION watch();
"""
_OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
_WHOLE = """SELECT count(*) FROM crawl_pages p FULL JOIN (
  SELECT url, string_agg(text, E'\\n\\n' ORDER BY position) AS joined FROM crawl_pages_chunks GROUP BY url
) c USING (url) WHERE p.markdown IS DISTINCT FROM c.joined"""


def started(story, database):
    command = [Path(sys.executable).with_name("crawltune"), "sync", database.url, "--dir", story.folder]
    return subprocess.Popen([*command, "-D", "index.batch.size=2"], stderr=subprocess.PIPE, text=True)


def interrupt(story, database, chance):
    """Kills a sync, or cuts its connection, mostly while it writes. Returns None if it came too late."""
    with started(story, database) as process:
        awaited = "true" if chance.random() < 0.15 else "wait_event = 'PgSleep'"
        while process.poll() is None and not database.run(f"SELECT 1 {_OTHERS} AND {awaited}"):
            time.sleep(0.01)
        time.sleep(chance.random() * 0.12)
        if chance.random() < 0.85:
            process.kill()
        else:
            database.run(f"SELECT pg_terminate_backend(pid) {_OTHERS}")
        assert "Traceback" not in process.communicate()[1]
        return {-9: "kill", 1: "cut", 0: None}[process.returncode]


def versions(database):
    tables = {"crawl_pages": "url, title, markdown", "crawl_pages_chunks": "id, position, headings::text"}
    return {
        row[1:]: row[0] for name, own in tables.items() for row in database.run(f"SELECT xmin::text, {own} FROM {name}")
    }


@pytest.mark.timeout(900)
@on_postgres
@pytest.mark.parametrize("kills", [8, pytest.param(30, marks=pytest.mark.trial)])
def test_edits_missed_runs_removals_and_kills_end_in_the_exports(story, database, kills):
    chance = random.Random(1)
    manual = Manual(story, 30)
    story.start()
    sync(story, database, "--chunks")
    database.run(_WATCH)
    endings, step = [], 0
    while endings.count("kill") < kills:
        before = versions(database)
        for _ in range(chance.choice([1, 1, 2])):
            for path in chance.sample(sorted(manual.pages), 12):
                place = chance.randrange(len(manual.pages[path]))
                manual.pages[path][place : place + chance.randrange(2)] = [words(step := step + 1)]
            del manual.pages[chance.choice(sorted(manual.pages))]
            manual.pages[f"/new{step}"] = [words(("new", step))]
            story.repeat("--refetch")
        if chance.random() < 0.5:
            story.run(
                "remove",
                chance.choice(
                    [row["url"] for row in story.rows("export", "--documents").values() if row["title"].startswith("/")]
                ),
            )
        for _ in range(5):
            endings.append(interrupt(story, database, chance))
            assert database.run(_WHOLE) == [(0,)]
        both = [started(story, database) for _ in range(2)]
        assert [(each.communicate(), each.returncode)[1] for each in both] == [0, 0]
        assert database.has_exports_of(story.folder)
        after = versions(database)
        assert [key for key in before.keys() & after if before[key] != after[key]] == []
    assert database.run("SELECT * FROM needless") == []


@pytest.mark.slow
def test_a_crawl_keeps_its_rows_when_it_is_moved_renamed_or_made_anew(story, database):
    manual = Manual(story, 2)
    story.start()
    sync(story, database, "--chunks")
    story.folder = story.folder.rename(story.folder.with_name("moved"))
    assert "pages 0 added, 0 updated, 0 deleted" in sync(story, database)
    shutil.rmtree(story.folder)
    story.others = lambda _: Response(status=404)
    story.start("-D", f"sync.url={database.url}", expect=1)
    assert "holds no page" in sync(story, database, expect=2)
    story.others = manual
    assert "pages 0 added, 0 updated, 0 deleted" in story.repeat("--refetch")
    assert "chunks 0 added" in sync(story, database, "-D", "sync.crawl=named", "-D", "sync.chunks=false")
    assert database.has_exports_of(story.folder, "named")
    shutil.rmtree(story.folder)
    story.start(seed="/p0")
    assert "pages 1 added, 0 updated, 0 deleted" in sync(story, database)
    assert database.run("SELECT crawl, count(*) FROM crawl_pages GROUP BY 1 ORDER BY 1") == [("moved", 1), ("named", 3)]


@on_postgres
def test_the_users_constraints_hold_up_no_other_page(story, database):
    manual = Manual(story, 3)
    story.start()
    sync(story, database, "--chunks")
    database.run(
        "CREATE UNIQUE INDEX ON crawl_pages_chunks (crawl, url, position)",
        "CREATE TABLE vectors AS SELECT crawl, id FROM crawl_pages_chunks WHERE url LIKE '%p1'",
        "ALTER TABLE vectors ADD FOREIGN KEY (crawl, id) REFERENCES crawl_pages_chunks",
    )
    manual.pages["/p0"].insert(1, words("new"))
    del manual.pages["/p1"]
    story.repeat("--refetch")
    for _ in range(2):
        said = sync(story, database, expect=1)
        assert "could not delete 1 page from the table crawl_pages" in said
        assert f"such as {story.web.url('/p1')}: " in said
    assert database.run("SELECT count(*) FROM crawl_pages_chunks WHERE url LIKE '%p0'") == [(4,)]
    database.run("DROP TABLE vectors")
    sync(story, database)
    assert database.has_exports_of(story.folder)


@pytest.mark.parametrize("url", ["postgresql://me:a/sesame@db.test/rag", "mssql://db.test/rag?PWD=sesame"])
def test_no_form_of_a_password_is_stored(url):
    assert storable({"sync.url": url}) == ({}, ["sync.url"])


def test_a_wrong_url_is_refused_before_the_crawl(story):
    assert "That is no database URL" in story.start("-D", "sync.url=nonsense", expect=2)
    assert story.asked == []
