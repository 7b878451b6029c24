"""Every setting, once, in the section that code reads it from. docs/settings.md is generated from this table."""

from __future__ import annotations

from crawltune.config.code import NAME
from crawltune.config.setting import Section, Setting
from crawltune.model.values import CENTURY, DAY

TUNING_MODES = ("off", "continuous", "interval")
FETCH_THREADS = "fetcher.threads.fetch"
QUOTA_SECONDS = "generate.quota.seconds"
DEFAULT_TOP_N = 50_000
PART_ROWS = 2_000_000
SCOPES = ("hosts", "domains", "path", "anywhere")
RENDER_MODES = ("off", "auto", "always")
# The setting behind each option of `crawl`, param of the form and key of a definition.
SCOPE_PARAMS = {
    "scope": "urlfilter.scope",
    "include": "urlfilter.include",
    "exclude": "urlfilter.exclude",
    "max_pages": "fetcher.max.pages",
    "render": "fetcher.render",
    "assets": "fetcher.assets",
    "check_links": "fetcher.check.links",
}
RULE_FILES = ("urlfilter.regex.file", "urlnormalizer.regex.file")
ENGINES = ("local", "hadoop")
HADOOP_PREFIXES = ("mapreduce.", "yarn.")  # any setting named so is passed to Hadoop
FIELD_PREFIX = "fields."  # any setting named so holds a CSS selector or a JSONPath
CONTENT_PREFIX = "content."
HOST_PREFIX = "content.host."  # a host's name follows, and then `keep` or `drop`
_HEADER_TEXT = (r"[ -~]+", "printable ASCII")
_FUNCTION = (rf"(?:{NAME})(?:\s*,\s*(?:{NAME}))*", "a name in the form file.py:name or module:name, or an entry point")


# fmt: off
class Politeness(Section):
    agent_name = Setting(
        "http.agent.name", "crawltune", "",
        "The crawler's name: sent in User-Agent, and looked for in robots.txt.", nutch=True,
        pattern=(r"[A-Za-z0-9][ -~]*", "printable ASCII that starts with a letter or a digit"))
    agent_url = Setting(
        "http.agent.url", "", "", "A page about your crawl, for site owners. Sent in User-Agent.",
        nutch=True, pattern=_HEADER_TEXT)
    agent_email = Setting(
        "http.agent.email", "", "", "Where site owners can reach you. Sent in User-Agent.",
        nutch=True, pattern=_HEADER_TEXT)
    delay = Setting(
        "fetcher.server.delay", 1.0, "s",
        "The pause between the end of a response and the next request to that host.",
        low=0, high=DAY, nutch=True)
    max_crawl_delay = Setting(
        "fetcher.max.crawl.delay", 30.0, "s",
        "A site whose robots.txt asks for a longer Crawl-delay is not crawled. Negative: always wait.",
        nutch=True)
    queue_mode = Setting(
        "fetcher.queue.mode", "byHost", "",
        "Which hosts share one queue, and so one delay: none, those of a registered domain, or those at "
        "one address.", choices=("byHost", "byDomain", "byIP"), nutch=True)


class Requests(Section):
    timeout_ms = Setting("http.timeout", 10_000, "ms", "The limit on connecting, and on each read.", low=1, nutch=True)
    time_limit = Setting("http.time.limit", 120.0, "s", "The limit on a whole response. Negative: none.", nutch=True)
    content_limit = Setting(
        "http.content.limit", 16 << 20, "bytes",
        "A longer body is cut here, as sent and again after decompression. Negative: no limit.", nutch=True)
    check_certificates = Setting("http.tls.certificates.check", True, "", "Verify servers' certificates.", nutch=True)
    max_redirects = Setting(
        "http.redirect.max", 20, "redirects",
        "How many redirects in a row are followed at once, if they stay on their host. The target of any "
        "other waits for the next round. Below 1: none is.", nutch=True)
    conditional = Setting(
        "http.enable.if.modified.since.header", True, "",
        "Ask for a stored page only if it has changed, with `If-None-Match` and `If-Modified-Since`.",
        nutch=True)
    headers = Setting(
        "http.headers", "", "",
        "Headers for every request to every host, as lines or a list of `Name: value`. "
        "Credentials are refused: they belong in `http.auth.file`.")
    keeps_cookies = Setting(
        "http.cookies", True, "",
        "Keep the cookies that sites set, and send them back. A login from `http.auth.file` always keeps its own.")
    private_hosts = Setting(
        "http.private.hosts.allowed", "", "",
        "Host names and networks (`10.0.0.0/8`), separated by commas, that may be fetched although their "
        "address is loopback, private or link-local. A seed's host always may.")
    threads = Setting(
        FETCH_THREADS, 128, "requests",
        "The most requests that one fetch task has under way, each to another host.",
        low=1, high=10_000, nutch=True)


class Access(Section):
    auth_file = Setting(
        "http.auth.file", "", "path",
        "A TOML file with [passwords, headers or a login for named hosts](fetching.md#access).",
        is_path=True, variable="CRAWLTUNE_AUTH_FILE")
    proxy_host = Setting(
        "http.proxy.host", "", "", "An HTTP proxy for all requests.", nutch=True,
        pattern=(r"[\w.-]+|\[[\da-fA-F:]+\]", "a host's name or address, without scheme, port or user"))
    proxy_port = Setting("http.proxy.port", 8080, "", "Its port.", low=1, high=65_535, nutch=True)
    proxy_username = Setting("http.proxy.username", "", "", "Its user.", nutch=True)
    proxy_password = Setting(
        "http.proxy.password", "", "", "That user's password.",
        nutch=True, secret=True, variable="CRAWLTUNE_PROXY_PASSWORD")
    proxy_exceptions = Setting(
        "http.proxy.exception.list", "", "",
        "Hosts that are asked directly, separated by commas. A star stands for any text: `*.example.org`.", nutch=True)
    protocol = Setting(
        "http.protocol", "builtin", "",
        "What makes the requests: crawltune's own client, or `requests`, which is slower and forgives more. "
        "`aiohttp` is another name for `builtin`.", choices=("builtin", "requests"))
    session = Setting(
        "http.requests.session", "", "",
        "`file.py:function` or `module:function`, which returns your own `requests.Session`. "
        "It serves the seeds' origins, and selects the `requests` protocol.",
        pattern=_FUNCTION)


class Rendering(Section):
    mode = Setting(
        "fetcher.render", "off", "",
        "Which pages go [through a browser](rendering.md): none, those that need one, or all HTML pages.",
        choices=RENDER_MODES)
    browser = Setting(
        "render.browser", "", "path", "Chromium's program. Empty: the one on `PATH`.", is_path=True)
    timeout = Setting(
        "render.timeout", 20.0, "s", "How long a page may take to settle. Then it is taken as it is.",
        low=0.1, high=3600)
    selector = Setting("render.selector", "", "", "A CSS selector. A page is not done until it has such an element.")
    tabs = Setting(
        "render.tabs", 2, "pages", "The most pages that one fetch task renders at once, each of another host.",
        low=1, high=64)
    memory = Setting("render.memory", 1024, "MB", "A page that takes more is stopped.", low=256)
    max_requests = Setting("render.max.requests", 300, "requests", "The most that one page may make.", low=0)
    expand_steps = Setting(
        "render.expand.steps", 50, "steps",
        "How often a page is [scrolled or pressed](rendering.md#lists-that-grow) for more. 0: never.", low=0)
    expand_timeout = Setting(
        "render.expand.timeout", 60.0, "s", "How long that may take for one page.", low=0.1, high=3600)

    @property
    def is_on(self) -> bool:
        return self.mode != "off"


class Scope(Section):
    named = Setting(
        "urlfilter.scope", "hosts", "",
        "Where links may lead: to the seeds' hosts, their domains, their folders, or anywhere. If it is given, the two "
        "`db.ignore.external` settings have no effect.", choices=SCOPES)
    include = Setting(
        "urlfilter.include", "", "",
        "[Globs](scope.md#globs), separated by spaces. Only links that match one are followed.", is_list=True)
    exclude = Setting("urlfilter.exclude", "", "", "Globs for links and seeds that are left out.", is_list=True)
    max_pages = Setting(
        "fetcher.max.pages", 0, "pages",
        "The most pages that the crawl holds. One that is gone frees its place. 0: no limit.", low=0, high=10**15)
    function = Setting(
        "urlfilter.function", "", "",
        "Your [URL filter](extending.md#a-url-filter), which gets a URL and says whether to take it.",
        pattern=_FUNCTION)
    obeys_nofollow = Setting("parser.obey.nofollow", False, "", "Leave out links that have `rel=nofollow`.")
    own_hosts = Setting(
        "parser.robots.meta.ignored", "", "",
        "Hosts of your own, separated by commas, whose robots meta tags and `X-Robots-Tag` headers are ignored. "
        "Their robots.txt still holds.", is_list=True)
    ignore_external = Setting(
        "db.ignore.external.links", True, "",
        "Drop links that lead off the seeds' hosts. A host to which a seed redirects counts as a seed's.",
        nutch=True)
    external_mode = Setting(
        "db.ignore.external.links.mode", "byHost", "",
        "With `byDomain`, links may lead to any host of a seed's registered domain.",
        choices=("byHost", "byDomain"), nutch=True)
    filter_file = Setting(
        "urlfilter.regex.file", "", "path",
        "A file in the form of Nutch's `regex-urlfilter.txt`. It replaces the built-in filter, which "
        "skips images, audio, video, fonts, styles, scripts and archives by their suffix.",
        nutch=True, is_path=True)
    normalizer_file = Setting(
        "urlnormalizer.regex.file", "", "path",
        "A file in the form of Nutch's `regex-normalize.xml`. It replaces the built-in rules, which "
        "remove session ids and tracking parameters, and sort the query.", nutch=True, is_path=True)
    drops_tracking = Setting(
        "urlnormalizer.tracking.remove", True, "", "Remove `utm_*`, `fbclid`, `gclid` and their like from URLs.")
    sorts_query = Setting(
        "urlnormalizer.query.sort", True, "",
        "Sort a query's parameters by name, so that one page has one URL. A signed URL keeps its order.")
    hreflang = Setting("parser.follow.hreflang", True, "", "Follow the translations that `link` elements name.")
    most_alike = Setting(
        "db.max.same.content", 32, "pages",
        "When this many pages of a URL pattern have brought nothing new, it is taken for a "
        "[link trap](fetching.md#link-traps). 0: never.", low=0)
    max_outlinks = Setting(
        "db.max.outlinks.per.page", 10_000, "links",
        "How many of a page's distinct, accepted links are kept. Negative: all.", nutch=True)
    max_url_length = Setting(
        "db.max.outlink.length", 4096, "characters", "Longer URLs are rejected. Negative: no limit.", nutch=True)
    max_repeats = Setting(
        "db.max.segment.repeats", 3, "times",
        "A URL that holds one path segment or query parameter more often is taken for a link trap, and "
        "rejected. A number may occur twice as often. 0: no limit.", low=0)
    max_hops = Setting(
        "db.max.hops", 10_000, "links",
        "A URL that lies further from every seed is stored, but not fetched. This ends a chain of ever new text.",
        low=0, high=10**9)
    host_budget = Setting(
        "fetcher.host.budget", 0, "URLs",
        "The most URLs of one host that the crawl ever takes on. Revisits are free. 0: no limit.", low=0)
    sitemaps = Setting(
        "sitemap.enabled", True, "", "Fetch the sitemaps that robots.txt names, and feeds that pages name.")
    assets = Setting(
        "fetcher.assets", False, "",
        "Also fetch the images, styles, scripts and fonts that pages need [to replay](archives.md).")
    checks_links = Setting(
        "fetcher.check.links", False, "",
        "Each run asks for every page, and [checks](links.md) the links and files that it would not fetch.")
    max_anchor_length = Setting(
        "linkdb.max.anchor.length", 100, "characters", "Anchor text is cut here.", low=0, nutch=True)

    @property
    def reach(self) -> str:
        """One of SCOPES."""
        if "urlfilter.scope" in self.given:
            return self.named
        return "anywhere" if not self.ignore_external else "domains" if self.external_mode == "byDomain" else "hosts"


class Rounds(Section):
    """Rounds, scores and revisits"""

    host_cap = Setting(
        "generate.max.count", -1, "URLs", "The most URLs of one host in a round. Below 1: no cap.", nutch=True)
    seed_score = Setting("db.score.injected", 1.0, "", "A seed's first score.", low=0, high=1e6, nutch=True)
    scorer = Setting(
        "scoring.function", "", "",
        "Your [scorer](extending.md#a-scorer), which gets a due URL and returns its priority.", pattern=_FUNCTION)
    default_interval = Setting(
        "db.fetch.interval.default", 30 * DAY, "s",
        "The time from a page's first fetch until it is due again. If you give it and no class, it holds for good.",
        low=0, high=CENTURY, nutch=True)
    list_interval = Setting(
        "db.fetch.interval.lists", 240, "s",
        "The time until a seed, or a list that brings new pages, is due again in the learned schedule.",
        low=0, high=CENTURY)
    follows = Setting(
        "db.fetch.interval.follow", True, "",
        "Stored pages follow a change of the intervals or of the schedule's class. With false, only new pages do.")
    max_interval = Setting(
        "db.fetch.interval.max", 90 * DAY, "s",
        "The time until a page that is gone is tried again, and the most that an interval grows to.",
        low=0, high=CENTURY, nutch=True)
    schedule = Setting(
        "db.fetch.schedule.class", "learned", "",
        "Whether a page's interval follows its rate of change, follows Nutch's factors below, or stays.",
        choices=("learned", "adaptive", "fixed"), nutch=True)
    growth = Setting(
        "db.fetch.schedule.adaptive.inc_rate", 0.4, "", "The share by which it grows when nothing changed.",
        low=0, high=10, nutch=True)
    shrinkage = Setting(
        "db.fetch.schedule.adaptive.dec_rate", 0.2, "", "The share by which it shrinks after a change.",
        low=0, high=1, nutch=True)
    adaptive_min = Setting(
        "db.fetch.schedule.adaptive.min_interval", 60.0, "s", "The least that it shrinks to.",
        low=1, high=CENTURY, nutch=True)
    adaptive_max = Setting(
        "db.fetch.schedule.adaptive.max_interval", 365.0 * DAY, "s",
        "The most that it grows to, if that is below `db.fetch.interval.max`.",
        low=1, high=CENTURY, nutch=True)
    sitemap_interval = Setting(
        "sitemap.interval", DAY, "s", "The longest time until a sitemap or a feed is due again.",
        low=0, high=CENTURY)


class Failures(Section):
    """Failures and waits"""

    retries = Setting(
        "fetcher.retry.count", 3, "attempts", "How often a passing failure is tried again in the same run.",
        low=0, high=20)
    retry_delay = Setting(
        "fetcher.retry.delay", 1.0, "s", "The wait before the first of those attempts. It doubles each time.",
        low=0, high=DAY)
    run_delay = Setting(
        "db.fetch.retry.delay", 3600, "s",
        "The wait after a run has used up a URL's attempts. It grows fourfold with each such run.",
        low=0, high=CENTURY)
    failed_runs = Setting(
        "db.fetch.retry.max", 3, "runs", "After this many such runs in a row, the URL is `gone`.",
        low=1, high=100, nutch=True)
    outage_grace = Setting(
        "db.fetch.outage.grace", 7 * DAY, "s",
        "How long a host's [outage](fetching.md#outages) must last, by the run's clock, until it is confirmed.",
        low=0, high=CENTURY)
    confirmed = Setting(
        "db.fetch.outage.believed", "", "", "Hosts, separated by commas, whose outage this run confirms at once.")
    snooze_after = Setting(
        "fetcher.max.exceptions.per.queue", 5, "URLs",
        "A host is snoozed when this many of its URLs fail in a row. Below 1: never.", nutch=True)
    snooze_wait = Setting(
        "fetcher.snooze.wait", 10.0, "s",
        "How long, in all, a round stays open for one host's `Retry-After`.", low=0)
    round_minutes = Setting(
        "fetcher.timelimit.mins", 180.0, "minutes",
        "What a round has not fetched by then is left for the next. Negative: no limit.", nutch=True)


class Parsing(Section):
    html = Setting(
        "parser.html", "fast", "", "What reads a page's text and links: turbohtml, or Beautiful Soup.",
        choices=("fast", "soup"))
    while_fetching = Setting(
        "fetcher.parse", True, "",
        "Spare workers of the `local` engine parse responses while their round is still being fetched. "
        "It changes no result.", nutch=True)
    timeout = Setting("parser.timeout", 30.0, "s", "The limit on parsing one document. Below 0.1: none.", nutch=True)
    extractor = Setting(
        "parser.extractor", "", "",
        "Your [function](extending.md#a-step) that gets a Beautiful Soup tree and returns fields.", pattern=_FUNCTION)
    plugins = Setting(
        "parser.plugins", "", "", "Your [parsers](extending.md#a-parser), separated by commas.",
        pattern=_FUNCTION, is_list=True)
    steps = Setting(
        "parser.steps", "", "",
        "Your [steps](extending.md#a-step), separated by commas. They edit each page's content, in this order.",
        pattern=_FUNCTION, is_list=True)
    links = Setting(
        "parser.links", "", "",
        "A JSONPath for [JSON bodies](json.md), or a CSS selector for HTML, whose matches are further links.")
    similarity = Setting(
        "dedup.near.similarity", 0.65, "",
        "The share of their word triples that [near-duplicates](content.md#near-duplicates) have in common.",
        low=0.5, high=1)

    @property
    def has_own_code(self) -> bool:
        """That may act on the world, so nothing but Parse may run it."""
        return bool(self.plugins or self.steps or self.extractor)


class Content(Section):
    keep = Setting(
        "content.keep", "", "",
        "CSS selectors for a page's [main content](content.md#choose-the-content). `content.host.HOST.keep` replaces "
        "them for one host.")
    drop = Setting(
        "content.drop", "", "",
        "CSS selectors for what is never content. `content.host.HOST.drop` adds some for one host.")


class Index(Section):
    writer = Setting(
        "index.writer", "tantivy", "", "Where `index` sends documents. `search` reads only the first.",
        choices=("tantivy", "opensearch", "elasticsearch", "solr"))
    destination = Setting(
        "index.destination", "", "",
        "Your [destination](extending.md#a-destination), which takes the place of `index.writer`.", pattern=_FUNCTION)
    url = Setting(
        "index.url", "", "URL",
        "A server's index or core: `http://host:9200/pages`, `http://host:8983/solr/pages`. Its password goes "
        "in `http.auth.file`.",
        pattern=(r"https?://[^/@\s]+/[^?#\s]*[^?#\s/]/?", "the URL of an index or core, without a password"))
    path = Setting(
        "index.path", "", "path",
        "The embedded index. Empty: `index` in the crawl folder or, for HDFS and S3, in `~/.local/state/crawltune`.",
        is_path=True)
    proxy = Setting(
        "index.proxy", "", "URL", "An HTTP proxy on the way to the index server: `http://host:3128`.",
        pattern=(r"https?://[^/\s]+/?", "a proxy's URL, such as http://host:3128"), secret=True)
    batch_size = Setting("index.batch.size", 500, "documents", "The most documents in one request.", low=1)
    retries = Setting(
        "index.retry.count", 4, "attempts", "How often a request is repeated, after 0.5 s, 1 s, 2 s and so on.",
        low=0, high=12)
    score_power = Setting(
        "indexer.score.power", 0.5, "", "A document's `boost` is its score to this power.",
        low=0, high=4, nutch=True)


class Sync(Section):
    url = Setting(
        "sync.url", "", "URL",
        "The [database](sync.md) with which each run ends by syncing. With a password it is not stored.",
        variable="CRAWLTUNE_SYNC_URL")
    connection = Setting(
        "sync.connection", "", "", "Under Airflow, the connection that takes the place of `sync.url`.")
    table = Setting("sync.table", "crawl_pages", "", "The table of pages, after its schema and a dot if need be.")
    crawl = Setting("sync.crawl", "", "", "What the column `crawl` holds. Empty: the name of the crawl's folder.")
    chunks = Setting("sync.chunks", False, "", "Also keep the pages' chunks, in a second table.")
    chunk_size = Setting("chunks.size", 2000, "characters", "The most in one [chunk](sync.md#chunks).", low=100)


class Notices(Section):
    url = Setting(
        "notify.url", "", "URLs", "Where a run sends its [notice](notices.md): Apprise URLs, separated by spaces.",
        variable="CRAWLTUNE_NOTIFY_URL", secret=True, is_list=True)
    on = Setting(
        "notify.on", "change,outage,failure", "",
        "What is worth a notice. `fields` in place of `change` tells only of changes to your own fields.", is_list=True,
        pattern=(r"(?:[\s,]*(?:change|fields|outage|failure)\b)+[\s,]*", "some of change, fields, outage and failure"))


class Storage(Section):
    root = Setting(
        "storage.root", "crawls", "path", "The folder that holds crawls named by an id.",
        is_path=True, variable="CRAWLTUNE_ROOT")
    crawl_id = Setting(
        "storage.crawl.id", "crawl", "", "The crawl's id when neither `--dir` nor `-crawlId` is given.",
        nutch=True)
    buckets = Setting(
        "storage.buckets", 8, "buckets",
        "How many buckets each table of a new crawl is spread over, by host. Fixed from then on, and the "
        "most reducers that a small table's update can use: on a cluster, set it to a few times its cores.",
        low=1, high=65_536)
    keep_runs = Setting(
        "storage.keep.runs", 0, "runs",
        "Deletes the changes of runs before the last so many, and prunes their rounds. Every page keeps its last "
        "good copy. 0: nothing is deleted.", low=0)
    part_rows = Setting(
        "storage.part.rows", PART_ROWS, "URLs",
        "A larger bucket of `webpage` is cut into parts, each of which one task updates and compacts.",
        low=64, high=20_000_000)
    grace_period = Setting(
        "storage.grace.period", 60.0, "s", "How long superseded table files stay for readers.", low=0)
    lease_period = Setting("storage.lease.period", 120.0, "s", "How long a lease outlives its last renewal.", low=1)
    metadata_url = Setting(
        "metadata.url", "", "",
        "The metadata store, as a SQLAlchemy URL (`postgresql://user@host/database`). Empty: the SQLite "
        "file `metadata.db` in the crawl folder or, for HDFS and S3, in `~/.local/state/crawltune`.",
        variable="CRAWLTUNE_METADATA_URL")
    keep_profiles = Setting(
        "metadata.keep.profiles", 2000, "profiles",
        "The store deletes a crawl's profiles before the newest so many, and older decisions that are no longer in "
        "force. 0: none is deleted, as for a folder begun in format 1 unless you set this.", low=0)


class Engines(Section):
    local_workers = Setting(
        "engine.local.workers", 0, "processes", "The `local` engine's workers. 0: one for each core.",
        low=0, high=1024)
    maps = Setting(
        "mapreduce.job.maps", 0, "tasks",
        "The most map tasks of a job, and the number of fetch lists. 0: the engine's choice.",
        low=0, high=100_000)
    reduces = Setting(
        "mapreduce.job.reduces", 0, "tasks", "The most reduce tasks of a job. 0: the engine's choice.",
        low=0, high=100_000)


class Tuning(Section):
    interval = Setting(
        "tuning.interval", 5, "rounds", "With `--tune interval`, every this many rounds one is profiled.",
        low=1)
    sampler = Setting(
        "tuning.sampler", "rrs", "", "How Optuna searches the what-if model.",
        choices=("rrs", "tpe", "random"))
    quota_seconds = Setting(
        QUOTA_SECONDS, 0.0, "s",
        "Host quotas: a round takes the best URLs that their hosts can serve in this time, then those that "
        "lengthen it least. Unless you set it, the tuner does. 0: plain score order.", low=0)
    combine = Setting("job.combine", True, "", "Run the combiners. Unless you set it, the tuner may.")


class Hadoop(Section):
    queue = Setting("hadoop.queue", "", "", "The YARN queue. Empty: the cluster's default.")
    python = Setting(
        "hadoop.python", "", "path",
        "A Python with crawltune on every worker. Empty: the path of the one that submits the job.")
    python_archive = Setting(
        "hadoop.python.archive", "", "URL",
        "An archive from `crawltune hadoop-archive`, for workers that have no such Python.")
    work_folder = Setting(
        "hadoop.work.dir", "", "URL",
        "For a crawl on S3, the HDFS folder that holds jobs' input. Empty: `.crawltune` in your home there.")
    streaming_jar = Setting(
        "hadoop.streaming.jar", "", "path", "Hadoop Streaming's jar. Empty: the one below `HADOOP_HOME`.",
        is_path=True)


class Airflow(Section):
    input_folders = Setting(
        "airflow.input.folders", "", "",
        "The folders, separated by commas, in which a form may name seed and rule files. Empty: `include`, "
        "beside the DAGs folder.", variable="CRAWLTUNE_INPUT_FOLDERS")
    site_connections = Setting(
        "airflow.site.connections", "", "",
        "The connections, separated by commas, that hold [sites' credentials](airflow-install.md#a-sites-credentials).",
        is_list=True, variable="CRAWLTUNE_SITE_CONNECTIONS")
    webhdfs_connection = Setting(
        "hadoop.webhdfs.connection", "webhdfs_default", "",
        "Under Airflow, the connection that gives the NameNodes and the user for `hdfs:///` paths.")
    s3_connection = Setting(
        "airflow.s3.connection", "aws_default", "",
        "The connection that gives the keys, region and endpoint for `s3://` paths. If the default one does not exist, "
        "the `AWS_*` variables and files do.")
# fmt: on


SECTIONS = {section.__doc__ or section.__name__: section.settings() for section in Section.__subclasses__()}
SETTINGS = {setting.name: setting for section in SECTIONS.values() for setting in section}
FUNCTION_SETTINGS = tuple(name for name, setting in SETTINGS.items() if setting.pattern == _FUNCTION)
