"""Every setting, once. docs/settings.md is generated from this table."""

from __future__ import annotations

from dataclasses import dataclass

Value = bool | int | float | str
DAY = 86_400
CENTURY = 36_500 * DAY
TUNING_MODES = ("off", "continuous", "interval")
FETCH_THREADS, QUOTA_SECONDS = "fetcher.threads.fetch", "generate.quota.seconds"
DEFAULT_TOP_N = 50_000
ENGINES = ("local", "hadoop")
HADOOP_PREFIXES = ("mapreduce.", "yarn.")  # any setting named so is passed to Hadoop


@dataclass(frozen=True)
class Setting:
    """Its type is that of its default."""

    name: str
    default: Value
    unit: str
    help: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    nutch: bool = False  # Nutch has a property of this name, meaning and unit
    is_path: bool = False  # in a settings file, relative to that file
    variable: str = ""  # an environment variable that replaces the default


# fmt: off
SECTIONS: dict[str, tuple[Setting, ...]] = {
    "Politeness": (
        Setting("http.agent.name", "crawltune", "",
                "The crawler's name: sent in User-Agent, and looked for in robots.txt.", nutch=True),
        Setting("fetcher.server.delay", 1.0, "s",
                "The pause between the end of a response and the next request to that host.",
                low=0, high=DAY, nutch=True),
        Setting("fetcher.max.crawl.delay", 30.0, "s",
                "A site whose robots.txt asks for a longer Crawl-delay is not crawled. Negative: always wait.",
                nutch=True),
    ),
    "Requests": (
        Setting("http.timeout", 10_000, "ms", "The limit on connecting, and on each read.", low=1, nutch=True),
        Setting("http.time.limit", 120.0, "s", "The limit on a whole response. Negative: none.", nutch=True),
        Setting("http.content.limit", 16 << 20, "bytes",
                "A longer body is cut here, as sent and again after decompression. Negative: no limit.", nutch=True),
        Setting("http.tls.certificates.check", True, "", "Verify servers' certificates.", nutch=True),
        Setting("http.private.hosts.allowed", "", "",
                "Host names and networks (`10.0.0.0/8`), separated by commas, that may be fetched although their "
                "address is loopback, private or link-local. A seed's host always may."),
        Setting(FETCH_THREADS, 128, "requests",
                "The most requests that one fetch task has under way, each to another host.",
                low=1, high=10_000, nutch=True),
    ),
    "Scope": (
        Setting("db.ignore.external.links", True, "",
                "Drop links that lead off the seeds' hosts. A host to which a seed redirects counts as a seed's.",
                nutch=True),
        Setting("urlfilter.regex.file", "", "path",
                "A file in the form of Nutch's `regex-urlfilter.txt`. It replaces the built-in filter, which "
                "skips images, audio, video, fonts, styles, scripts and archives by their suffix.",
                nutch=True, is_path=True),
        Setting("urlnormalizer.regex.file", "", "path",
                "A file in the form of Nutch's `regex-normalize.xml`. It replaces the built-in rules, which "
                "remove session ids.", nutch=True, is_path=True),
        Setting("db.max.outlinks.per.page", 10_000, "links",
                "How many of a page's distinct, accepted links are kept. Negative: all.", nutch=True),
        Setting("db.max.outlink.length", 4096, "characters", "Longer URLs are rejected.", low=16, nutch=True),
        Setting("linkdb.max.anchor.length", 100, "characters", "Anchor text is cut here.", low=0, nutch=True),
    ),
    "Rounds, scores and revisits": (
        Setting("generate.max.count", -1, "URLs", "The most URLs of one host in a round. Below 1: no cap.", nutch=True),
        Setting("db.score.injected", 1.0, "", "A seed's first score.", low=0, high=1e6, nutch=True),
        Setting("db.fetch.interval.default", 30 * DAY, "s", "The time until a fetched page is due again.",
                low=0, high=CENTURY, nutch=True),
        Setting("db.fetch.interval.max", 90 * DAY, "s", "The time until a page that is gone is tried again.",
                low=0, high=CENTURY, nutch=True),
        Setting("fetcher.retry.count", 3, "tries", "How often a passing failure is tried again in the same run.",
                low=0, high=20),
        Setting("fetcher.retry.delay", 1.0, "s", "The wait before the first of those tries. It doubles each time.",
                low=0, high=DAY),
        Setting("db.fetch.retry.delay", 3600, "s",
                "The wait after a run has used up a URL's tries. It grows fourfold with each such run.",
                low=0, high=CENTURY),
        Setting("db.fetch.retry.max", 3, "runs", "After this many such runs in a row, the URL is `gone`.",
                low=1, high=100, nutch=True),
    ),
    "Storage": (
        Setting("storage.root", "crawls", "path", "The folder that holds crawls named by an id.",
                is_path=True, variable="CRAWLTUNE_ROOT"),
        Setting("storage.crawl.id", "crawl", "", "The crawl's id when neither `--dir` nor `-crawlId` is given.",
                nutch=True),
        Setting("storage.buckets", 8, "buckets",
                "How many files each table of a new crawl is spread over, by host. Fixed from then on, and the "
                "most reducers that an update can use: on a cluster, set it to a few times its cores.",
                low=1, high=65_536),
        Setting("storage.grace.period", 60.0, "s", "How long superseded table files stay for readers.", low=0),
        Setting("storage.lease.period", 120.0, "s", "How long a lease outlives its last renewal.", low=1),
        Setting("metadata.url", "", "",
                "The metadata store, as a SQLAlchemy URL (`postgresql://user@host/database`). Empty: the SQLite "
                "file `metadata.db` in the crawl folder or, for HDFS, in `~/.local/state/crawltune`.",
                variable="CRAWLTUNE_METADATA_URL"),
    ),
    "Engines": (
        Setting("engine.local.workers", 0, "processes", "The `local` engine's workers. 0: one for each core.",
                low=0, high=1024),
        Setting("mapreduce.job.maps", 0, "tasks",
                "The most map tasks of a job, and the number of fetch lists. 0: the engine's choice.",
                low=0, high=100_000),
        Setting("mapreduce.job.reduces", 0, "tasks", "The most reduce tasks of a job. 0: the engine's choice.",
                low=0, high=100_000),
    ),
    "Tuning": (
        Setting("tuning.interval", 5, "rounds", "With `--tune interval`, every this many rounds one is profiled.",
                low=1),
        Setting("tuning.sampler", "rrs", "", "How Optuna searches the what-if model.",
                choices=("rrs", "tpe", "random")),
        Setting(QUOTA_SECONDS, 0.0, "s",
                "Host quotas: a round takes the best URLs that their hosts can serve in this time, then those that "
                "lengthen it least. Unless you set it, the tuner does. 0: plain score order.", low=0),
        Setting("job.combine", True, "", "Run the combiners. Unless you set it, the tuner may."),
    ),
    "Hadoop": (
        Setting("hadoop.queue", "", "", "The YARN queue. Empty: the cluster's default."),
        Setting("hadoop.python", "", "path",
                "A Python with crawltune on every worker. Empty: the path of the one that submits the job."),
        Setting("hadoop.python.archive", "", "URL",
                "An archive from `crawltune hadoop-archive`, for workers that have no such Python."),
        Setting("hadoop.streaming.jar", "", "path", "Hadoop Streaming's jar. Empty: the one below `HADOOP_HOME`.",
                is_path=True),
        Setting("hadoop.webhdfs.connection", "webhdfs_default", "",
                "Under Airflow, the connection that gives the NameNodes and the user for `hdfs:///` paths."),
    ),
}
# fmt: on

SETTINGS = {setting.name: setting for section in SECTIONS.values() for setting in section}
