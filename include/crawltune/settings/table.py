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
_HEADER_TEXT = (r"[ -~]+", "printable ASCII")
_FUNCTION = (r"(?:[\w.]+|.+\.py):\w+", "a function's name in the form module:function or file.py:function")
FIELD_PREFIX = "fields."  # any setting named so holds a CSS selector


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
    secret: bool = False  # never shown
    pattern: tuple[str, str] | None = None  # what a text that is not empty must match, and that in words


# fmt: off
SECTIONS: dict[str, tuple[Setting, ...]] = {
    "Politeness": (
        Setting("http.agent.name", "crawltune", "",
                "The crawler's name: sent in User-Agent, and looked for in robots.txt.", nutch=True),
        Setting("http.agent.url", "", "", "A page about your crawl, for site owners. Sent in User-Agent.",
                nutch=True, pattern=_HEADER_TEXT),
        Setting("http.agent.email", "", "", "Where site owners can reach you. Sent in User-Agent.",
                nutch=True, pattern=_HEADER_TEXT),
        Setting("fetcher.server.delay", 1.0, "s",
                "The pause between the end of a response and the next request to that host.",
                low=0, high=DAY, nutch=True),
        Setting("fetcher.max.crawl.delay", 30.0, "s",
                "A site whose robots.txt asks for a longer Crawl-delay is not crawled. Negative: always wait.",
                nutch=True),
        Setting("fetcher.queue.mode", "byHost", "",
                "Which hosts share one queue, and so one delay: none, those of a registered domain, or those at "
                "one address.", choices=("byHost", "byDomain", "byIP"), nutch=True),
    ),
    "Requests": (
        Setting("http.timeout", 10_000, "ms", "The limit on connecting, and on each read.", low=1, nutch=True),
        Setting("http.time.limit", 120.0, "s", "The limit on a whole response. Negative: none.", nutch=True),
        Setting("http.content.limit", 16 << 20, "bytes",
                "A longer body is cut here, as sent and again after decompression. Negative: no limit.", nutch=True),
        Setting("http.tls.certificates.check", True, "", "Verify servers' certificates.", nutch=True),
        Setting("http.redirect.max", 20, "redirects",
                "How many redirects in a row are followed at once, if they stay on their host. The target of any "
                "other waits for the next round.", low=0, nutch=True),
        Setting("http.enable.if.modified.since.header", True, "",
                "Ask for a stored page only if it has changed, with `If-None-Match` and `If-Modified-Since`.",
                nutch=True),
        Setting("http.private.hosts.allowed", "", "",
                "Host names and networks (`10.0.0.0/8`), separated by commas, that may be fetched although their "
                "address is loopback, private or link-local. A seed's host always may."),
        Setting(FETCH_THREADS, 128, "requests",
                "The most requests that one fetch task has under way, each to another host.",
                low=1, high=10_000, nutch=True),
    ),
    "Access": (
        Setting("http.auth.file", "", "path",
                "A TOML file with [passwords or headers for named hosts](fetching.md#access).",
                is_path=True, variable="CRAWLTUNE_AUTH_FILE"),
        Setting("http.proxy.host", "", "", "An HTTP proxy for all requests.", nutch=True,
                pattern=(r"[\w.-]+|\[[\da-fA-F:]+\]", "a host's name or address, without scheme, port or user")),
        Setting("http.proxy.port", 8080, "", "Its port.", low=1, high=65_535, nutch=True),
        Setting("http.proxy.username", "", "", "Its user.", nutch=True),
        Setting("http.proxy.password", "", "", "That user's password.",
                nutch=True, secret=True, variable="CRAWLTUNE_PROXY_PASSWORD"),
        Setting("http.proxy.exception.list", "", "", "Hosts that are asked directly, separated by commas.", nutch=True),
        Setting("http.protocol", "aiohttp", "", "The library that makes the requests.",
                choices=("aiohttp", "requests")),
        Setting("http.requests.session", "", "",
                "`file.py:function` or `module:function`, which returns your own `requests.Session`. "
                "It selects the `requests` protocol.",
                pattern=_FUNCTION),
    ),
    "Scope": (
        Setting("db.ignore.external.links", True, "",
                "Drop links that lead off the seeds' hosts. A host to which a seed redirects counts as a seed's.",
                nutch=True),
        Setting("db.ignore.external.links.mode", "byHost", "",
                "With `byDomain`, links may lead to any host of a seed's registered domain.",
                choices=("byHost", "byDomain"), nutch=True),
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
        Setting("db.max.segment.repeats", 3, "times",
                "A URL that holds one path segment or query parameter more often is taken for a link trap, and "
                "rejected. A number may occur twice as often. 0: no limit.", low=0),
        Setting("db.max.hops", 200, "links", "A URL that lies further from every seed is stored, but not fetched.",
                low=0, high=10**9),
        Setting("fetcher.host.budget", 0, "URLs",
                "The most URLs of one host that the crawl ever takes on. Revisits are free. 0: no limit.", low=0),
        Setting("sitemap.enabled", True, "", "Fetch the sitemaps that robots.txt names, and feeds that pages name."),
        Setting("linkdb.max.anchor.length", 100, "characters", "Anchor text is cut here.", low=0, nutch=True),
    ),
    "Rounds, scores and revisits": (
        Setting("generate.max.count", -1, "URLs", "The most URLs of one host in a round. Below 1: no cap.", nutch=True),
        Setting("db.score.injected", 1.0, "", "A seed's first score.", low=0, high=1e6, nutch=True),
        Setting("db.fetch.interval.default", 30 * DAY, "s", "The time from a page's first fetch until it is due again.",
                low=0, high=CENTURY, nutch=True),
        Setting("db.fetch.interval.max", 90 * DAY, "s",
                "The time until a page that is gone is tried again, and the most that an interval grows to.",
                low=0, high=CENTURY, nutch=True),
        Setting("db.fetch.schedule.class", "adaptive", "",
                "Whether a page's interval follows how often it changes.", choices=("adaptive", "fixed"), nutch=True),
        Setting("db.fetch.schedule.adaptive.inc_rate", 0.4, "", "The share by which it grows when nothing changed.",
                low=0, high=10, nutch=True),
        Setting("db.fetch.schedule.adaptive.dec_rate", 0.2, "", "The share by which it shrinks after a change.",
                low=0, high=1, nutch=True),
        Setting("db.fetch.schedule.adaptive.min_interval", 60.0, "s", "The least that it shrinks to.",
                low=1, high=CENTURY, nutch=True),
        Setting("db.fetch.schedule.adaptive.max_interval", 365.0 * DAY, "s",
                "The most that it grows to, if that is below `db.fetch.interval.max`.",
                low=1, high=CENTURY, nutch=True),
        Setting("sitemap.interval", DAY, "s", "The longest time until a sitemap or a feed is due again.",
                low=0, high=CENTURY),
    ),
    "Failures and waits": (
        Setting("fetcher.retry.count", 3, "tries", "How often a passing failure is tried again in the same run.",
                low=0, high=20),
        Setting("fetcher.retry.delay", 1.0, "s", "The wait before the first of those tries. It doubles each time.",
                low=0, high=DAY),
        Setting("db.fetch.retry.delay", 3600, "s",
                "The wait after a run has used up a URL's tries. It grows fourfold with each such run.",
                low=0, high=CENTURY),
        Setting("db.fetch.retry.max", 3, "runs", "After this many such runs in a row, the URL is `gone`.",
                low=1, high=100, nutch=True),
        Setting("fetcher.max.exceptions.per.queue", 5, "URLs",
                "A host is snoozed when this many of its URLs fail in a row. Below 1: never.", nutch=True),
        Setting("fetcher.snooze.wait", 10.0, "s",
                "How long, in all, a round stays open for one host's `Retry-After`.", low=0),
        Setting("fetcher.timelimit.mins", 180.0, "minutes",
                "What a round has not fetched by then is left for the next. Negative: no limit.", nutch=True),
    ),
    "Parsing": (
        Setting("parser.html", "fast", "", "The HTML parser: selectolax, or Beautiful Soup.", choices=("fast", "soup")),
        Setting("parser.timeout", 30.0, "s", "The limit on parsing one document. Below 0.1: none.", nutch=True),
        Setting("parser.extractor", "", "",
                "`file.py:function` or `module:function`, which gets a Beautiful Soup tree and returns "
                "[fields](data.md#your-own-fields).", pattern=_FUNCTION),
    ),
    "Index": (
        Setting("index.writer", "tantivy", "", "Where `index` sends documents. `search` reads only the first.",
                choices=("tantivy", "opensearch", "elasticsearch", "solr")),
        Setting("index.url", "", "URL",
                "A server's index or core: `http://host:9200/pages`, `http://host:8983/solr/pages`. Its password goes "
                "in `http.auth.file`.",
                pattern=(r"https?://[^/@\s]+/[^?#\s]*[^?#\s/]/?", "the URL of an index or core, without a password")),
        Setting("index.path", "", "path",
                "The embedded index. Empty: `index` in the crawl folder or, for HDFS, in `~/.local/state/crawltune`.",
                is_path=True),
        Setting("index.batch.size", 500, "documents", "The most documents in one request.", low=1),
        Setting("index.retry.count", 4, "tries", "How often a request is repeated, after 0.5 s, 1 s, 2 s and so on.",
                low=0, high=12),
        Setting("indexer.score.power", 0.5, "", "A document's `boost` is its score to this power.",
                low=0, high=4, nutch=True),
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
    ),
    "Airflow": (
        Setting("airflow.input.folders", "", "",
                "The folders, separated by commas, in which a form may name seed and rule files. Empty: `include`, "
                "beside the DAGs folder.", variable="CRAWLTUNE_INPUT_FOLDERS"),
        Setting("hadoop.webhdfs.connection", "webhdfs_default", "",
                "Under Airflow, the connection that gives the NameNodes and the user for `hdfs:///` paths."),
    ),
}
# fmt: on

SETTINGS = {setting.name: setting for section in SECTIONS.values() for setting in section}
FUNCTION_SETTINGS = tuple(name for name, setting in SETTINGS.items() if setting.pattern == _FUNCTION)
