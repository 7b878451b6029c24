import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from crawltune.engines.contract import JobResult
from crawltune.settings import Settings
from crawltune.tuning import history, store
from crawltune.tuning.profile import make_profile
from dev.web import page, serve
from tests.postgres_server import free_port


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_profiles_are_stored_once_and_by_crawl(database, request, tmp_path):
    where = tmp_path / "store.db" if database == "sqlite" else request.getfixturevalue("postgres")
    ours, theirs = (make_profile(1, "Fetch", "local", {"a": n}, 2.5, JobResult([])) for n in (1, 2))
    for crawl, each in (("ours", ours), ("ours", ours), ("theirs", theirs)):
        with store.MetadataStore(where) as opened:
            opened.add(crawl, [each])
    with store.MetadataStore(where) as opened:
        assert opened.profiles("ours") == [ours]


def test_the_migrations_build_the_tables_that_a_new_store_gets():
    with sa.create_engine("sqlite://").begin() as connection:
        store.migrate(connection)
        context = MigrationContext.configure(connection, opts={"version_table": store.VERSION_TABLE})
        assert context.get_current_revision() == store.HEAD
        assert compare_metadata(context, store.metadata) == []


def test_a_store_that_is_down_costs_a_warning_and_no_profile(folder):
    down = {"metadata.url": f"postgresql://user:secret@127.0.0.1:{free_port()}/db"}
    with serve({"127.0.0.1": {"/": page("Home")}}) as web:
        assert folder.crawl(web.url(), settings=down)["/"]["status"] == "fetched"
    assert any("metadata store" in line for line in folder.said)
    assert not any("secret" in line for line in folder.said)
    history.store_waiting(folder.files, folder.manifest.id, Settings(), pytest.fail)
    assert folder.files.names("profiles") == ()
    assert "Fetch" in [each["job"] for each in history.all_profiles(folder.files, folder.manifest.id, Settings())]
