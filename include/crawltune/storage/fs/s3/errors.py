"""Reads the client's errors, which come as text, and says what to do about them."""

from __future__ import annotations

import re
from typing import NamedTuple

from crawltune.errors import CrawlError
from crawltune.storage.fs.s3.aws import ENDPOINT, KEY, PROXY, REGION, SECRET

_REGION = f"the bucket is in another region. Set {REGION}"
_BY_ANSWER = (
    (("NoSuchBucket",), "the bucket does not exist"),
    (("InvalidAccessKeyId", "SignatureDoesNotMatch"), f"the keys are wrong. Check {KEY} and {SECRET}"),
    (("ExpiredToken", "InvalidToken"), "the keys have expired. Get new ones"),
    (("RequestTimeTooSkewed",), "this machine's clock is wrong"),
    (("AuthorizationHeaderMalformed", "PermanentRedirect", 301), _REGION),
    (("RequestTimeout",), "the store keeps timing out while it waits for the data. Check the network"),
    (("AccessDenied", 403), "access is denied. The keys must allow listing, reading, writing and deleting"),
    (("SlowDown", 503, 429), "the store keeps asking to slow down. Try later, or with fewer tasks"),
)
_BY_CAUSE = (
    ("Received redirect", _REGION),
    ("(?i)certificate", "its certificate is not trusted. Name its authority in AWS_CA_BUNDLE"),
    ("^HTTP error", f"the store cannot be reached. Check {ENDPOINT} and the network. A proxy goes in {PROXY}"),
)
# What stands before the cause holds the path and the URL, which may have any word in them.
_REQUEST = re.compile(r"Error performing [A-Z]+ \S+ in \S+?(, after \d+ retries.*?)? +- (.*)", re.DOTALL)


class Fault(NamedTuple):
    status: int = 0  # 0 if the store gave none
    code: str = ""
    cause: str = ""
    was_repeated: bool = False  # by the client

    @property
    def is_passing(self) -> bool:
        """S3 asks for these to be sent again, and the client does not."""
        return self.status == 409 or self.code == "RequestTimeout"

    @property
    def advice(self) -> str:
        """The store's own words may quote the key or the signature, so only their code is shown."""
        if self.status or self.code:
            known = (advice for signs, advice in _BY_ANSWER if self.code in signs or self.status in signs)
            return next(known, f"it answers {self.code or f'HTTP {self.status}'}")
        known = (advice for sign, advice in _BY_CAUSE if re.search(sign, self.cause))
        return next(known, self.cause.partition("\n")[0][:300])


class StoreError(CrawlError):
    def __init__(self, message: str, fault: Fault = Fault()) -> None:  # noqa: B008 - a tuple
        super().__init__(message)
        self.fault = fault


def fault_of(error: Exception) -> Fault:
    text, _, details = str(error).partition("\n\nDebug source:")
    if not (request := _REQUEST.search(text)):
        code = re.search(r"\(code: (\w+)\)$", text)  # of one key in a bulk delete
        return Fault(code=code[1] if code else "", cause=text.removeprefix("Generic S3 error: "))
    status = re.match(r"Server returned [\w -]+: (\d{3})", request[2])
    code = re.search(r"<Code>([\w.]+)", request[2])
    inner = re.sub(r'https?://\S+|".*"', "", details.partition(" inner: ")[2])
    return Fault(int(status[1]) if status else 0, code[1] if code else "", f"{request[2]}\n{inner}", bool(request[1]))
