"""The built-in filter, which skips files that hold no text by their names."""

from __future__ import annotations

import re

_SUFFIX = re.compile(
    r"\.(gif|jpe?g|png|ico|bmp|svgz?|webp|avif|tiff?|eps|css|m?js|woff2?|ttf|otf|eot|mp[34g]|m4[av]|mpeg|mov|avi|mkv"
    r"|webm|og[gv]|wav|flac|wm[vf]|swf|zip|t?gz|bz2|xz|zst|7z|rar|tar|jar|iso|exe|msi|dmg|deb|rpm|apk|whl)$",
    re.IGNORECASE,
)
_WANTED = re.compile(r"(?:\.xml|sitemap[^/]*)\.gz$|/wiki/[^/]+$|/(?:File|Image)(?::|%3A)[^/]+$", re.IGNORECASE)
# Libraries are named like their files, and so are the pages about them: /tags/vue.js. These are the files.
_ASSET = re.compile(
    r"^/[^/]*$|/_?(?:m?js|css|javascripts?|scripts?|styles?|stylesheets?|static|assets?|dist|build|libs?|vendor|src"
    r"|themes?|plugins|includes|resources|public|media|files|node_modules|wp-[a-z]+)/"
    r"|/(?:app|main|index|site|styles?|scripts?|bundle|common|default|print|theme|jquery|\w)\.\w+$"
    r"|[.-](?:min|[\da-f]{6,}|\d+\.\d+)\.\w+$",
    re.IGNORECASE,
)


def skipped_suffix(url: str) -> str | None:
    found = "?" not in url and _SUFFIX.search(url, len(url) - 6)
    if not found or _WANTED.search(url):
        return None
    suffix = found[0].lower()
    return None if suffix in (".js", ".css") and not _ASSET.search(url[url.index("/", 8) :]) else suffix
