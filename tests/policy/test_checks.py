import random

import pytest

from crawltune.engines.hadoop.lines import LineCodec
from crawltune.fetch.http import response
from crawltune.model.check import Check
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.policy.checks import loops_in, verdict_of
from crawltune.stages.updatedb.checks import FIND_CHECKS
from crawltune.storage.records import to_records, to_table
from crawltune.support import batches

NOT_THE_LINKS_FAULT = {"NO_PROXY", "PROXY_LOGIN", "NO_TUNNEL", "TOO_SLOW", "ENDLESS"}


@pytest.mark.parametrize("name", [name for name, each in vars(response).items() if isinstance(each, Failure)])
def test_each_failure_of_a_request_has_its_verdict(name):
    assert verdict_of(getattr(response, name).text, None) == ("unchecked" if name in NOT_THE_LINKS_FAULT else "broken")


@pytest.mark.parametrize(
    ("error", "status", "verdict"),
    [
        (response.bad_certificate("it has expired").failure.text, None, "broken"),
        ("HTTP 502", None, "broken"),
        ("robots.txt is unavailable: HTTP 500", None, "unchecked"),
        ("HTTP 202", 202, "unchecked"),
        ("its host is in an outage (HTTP 404)", 404, "unchecked"),
        ("redirect not followed: not an http or https URL", 302, "unchecked"),
        ("cannot be parsed: no text", 200, None),
    ],
)
def test_verdicts(error, status, verdict):
    assert verdict_of(error, status) == verdict


@pytest.mark.parametrize("seed", range(20))
def test_a_url_is_in_a_loop_if_its_redirects_return_to_it(seed):
    rng = random.Random(seed)
    redirects = {str(n): str(rng.randrange(14)) for n in range(12)}
    expected = {}
    for url in redirects:
        way = [url, redirects[url]]
        while way[-1] in redirects and way[-1] not in way[:-1]:
            way.append(redirects[way[-1]])
        expected |= {url: way} if way[-1] == url else {}
    assert loops_in(redirects) == expected


def test_updates_pass_through_hadoops_shuffle():
    shuffle = FIND_CHECKS.shuffle
    rows = [
        Check("http://a/", via="http://b/ http://c/"),
        Check("http://b/", outcome=Outcome.RETRY, time=1.5, http_status=500, failure_kind=FailureKind.SERVER),
    ]
    table = batches.conform(to_table(Check, rows).append_column("bucket", [[1, 2]]), shuffle.schema)
    codec = LineCodec(shuffle)
    assert to_records(Check, codec.decode(codec.encode(table))) == rows
