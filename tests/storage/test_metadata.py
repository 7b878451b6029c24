import optuna
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from crawltune.settings import Settings
from crawltune.tuning import history, store, trials
from crawltune.tuning.profile import make_decision, make_profile
from dev.postgres import free_port
from dev.web import page, serve


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_profiles_are_stored_once_and_by_crawl(database, request, tmp_path):
    where = tmp_path / "store.db" if database == "sqlite" else request.getfixturevalue("postgres")
    ours, theirs = (make_profile(1, "Fetch", "local", {"a": n}, {}) | {"seconds": 2.5} for n in (1, 2))
    decision = make_decision(1, "Fetch", "local", "change", {"after": {"a": 2}})
    for crawl, each in (("ours", ours), ("ours", ours), ("ours", decision), ("theirs", theirs)):
        with store.MetadataStore(where) as opened:
            opened.add(crawl, [each])
    with store.MetadataStore(where) as opened:
        assert opened.records("ours") == [ours, decision]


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
    history.History(folder.files, folder.manifest.id, Settings(), pytest.fail).store()
    assert folder.files.names("profiles") == ()
    assert "Fetch" in [each["job"] for each in folder.history()[0]]


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_trials_share_a_database_with_another_users_alembic_table(database, request, tmp_path):
    where = tmp_path / "store.db" if database == "sqlite" else request.getfixturevalue("postgres")
    engine = sa.create_engine(store.database_url(where), poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE alembic_version AS SELECT 'airflow' AS version_num"))
    profile = make_profile(2, "Parse", "hadoop", {}, {}) | {"seconds": 4.0}
    for after in ({"uber": True, "maps": 3}, {"maps": 900, "start": 0.5}):
        trials.keep_trials(where, "ours", [(make_decision(1, "Parse", "hadoop", "change", {"after": after}), profile)])
    with store.MetadataStore(where) as opened:
        opened.add("other", [profile])
    kept = optuna.load_study(study_name="ours/hadoop/Parse", storage=trials.open_storage(where)).trials
    assert [(each.params["maps"], each.value) for each in kept] == [(3, 4.0), (900, 4.0)]
    with engine.connect() as connection:
        assert connection.scalars(sa.text("SELECT * FROM alembic_version")).all() == ["airflow"]
