"""What parse makes of an attempt, and what updatedb takes from that."""

from msgspec import Struct, field

from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.values import Int32, Json, Time

# What a page's content starts from.
CONTENT_COLUMNS = (
    "title",
    "text",
    "language",
    "fields",
    "own_content",
    "kept_content",
    "template_round",
    "chunk_cuts",
    "truncated",
)


class ParsedPage(Struct, gc=False):
    """A row of a round's `parsed` files."""

    url: str
    host: str = ""
    seed: bool = False
    hops: Int32 = 0
    refetch: bool = False
    outcome: Outcome = Outcome.SUCCESS
    time: Time = 0.0
    http_status: Int32 | None = None
    error: str | None = None
    truncated: bool = False
    not_before: Time | None = None
    redirect_to: str | None = None
    signature: str | None = None
    content_type: str | None = None
    warc_file: str | None = None
    warc_offset: int | None = None
    etag: str | None = None
    last_modified: str | None = None
    canonical: str | None = None
    sitemap: Int32 | None = None
    title: str | None = None
    text: str | None = None
    encoding: str | None = None
    language: str | None = None
    noindex: bool | None = None
    cash_passed: float = 0.0
    outlinks: list[str] | None = None
    anchors: list[str] | None = None
    notes: list[str] | None = None  # each a Note, as JSON
    fields: str | None = None
    failure_kind: FailureKind | None = None
    same_content: bool | None = None  # as the live copy had, whatever the bytes
    # Equal for pages with the same words. Only a page that may be in a trap has it.
    word_set_hash: int | None = field(default=None, name="likeness")
    diff: str | None = None  # from the live copy's title and main content, if the page has changed
    old_fields: str | None = None  # and that copy's fields
    fields_hash: int | None = None
    left_out: list[str] | None = None  # links, each after its reason and a tab. A task names each only once
    rendered: bool | None = None
    shell: bool | None = None  # it was not rendered, and looks as if scripts were to fill it
    assets: list[str] | None = None
    words: list[int] | None = None  # a sample of hashes, beside `word_set_hash`
    images: list[int] | None = None  # the same, of the addresses of its images
    wording_hash: int | None = None  # equal for pages that differ only in numbers and images
    numbers: list[int] | None = None  # those numbers, or the hashes of long ones
    own_content: str | None = None  # an OwnContent, as JSON
    kept_content: str | None = None  # a KeptContent, as JSON
    chunk_cuts: list[int] | None = None  # where its chunks end, if an edit has had to keep them in place
    template_round: Int32 | None = None  # in which this body first came, if that was an earlier one
    same_reading: bool | None = None  # it was compared or parsed again, and gave what it had given
    other_links: list[str] | None = None  # for the link check: where it leads, beyond its outlinks and assets
    other_anchors: list[str] | None = None
    acting_links: list[str] | None = None  # those of all three that the check must not request
    step: Int32 | None = None  # how many `rel=next` links the fetch has followed to it, from a listed page


class OwnContent(Struct, omit_defaults=True):
    """What the user's parser or steps made of a page. It is stored, since a reader runs none of their code."""

    lines: list[str] = []
    markdown: str | None = None
    structured: Json = {}


class KeptContent(Struct):
    """What is delivered for an unchanged page, if its latest copy alone would give something a little different."""

    made_with: int  # a checksum of the extractor's version and the page's selectors. With others, it is void
    title: str | None
    lines: list[str]
    text: str | None  # only if it stands in for them
    markdown: str | None
    chosen: list[int] | None  # the lines of the latest copy that it stands for


class Note(Struct, gc=False, omit_defaults=True):
    """What a page tells of another URL, beyond linking to it."""

    url: str
    sitemap: Int32 | None = None  # that it is a sitemap, nested this deep
    redirects: Int32 | None = None  # that this many redirects in a row led to it
    modified: float | None = None
    feed: bool | None = None
    look_again: bool | None = None  # that it may no longer be gone, or may redirect elsewhere
    in_scope: bool | None = None  # that its host is the site's true name
    asset: bool | None = None  # that a page needs it to be shown
    home: str | None = None  # the part of its host that a seed opens by redirecting to it


class FetchEvent(Struct, gc=False):
    """What one attempt means for its row of the `webpage` table."""

    url: str
    outcome: Outcome
    time: float
    http_status: Int32 | None = None
    error: str | None = None
    failure_kind: FailureKind | None = None
    redirect_to: str | None = None
    not_before: float | None = None
    cash_passed: float = 0.0
    signature: str | None = None
    content_type: str | None = None
    warc_file: str | None = None
    warc_offset: int | None = None
    text_file: str | None = None
    text_row: int | None = None
    etag: str | None = None
    last_modified: str | None = None
    canonical: str | None = None
    noindex: bool | None = None
    sitemap: Int32 | None = None
    truncated: bool | None = None
    same_content: bool | None = None
    same_reading: bool | None = None
    fields_hash: int | None = None
    rendered: bool | None = None
    shell: bool | None = None
