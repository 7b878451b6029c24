import pytest

from crawltune.model.failure import Failure
from crawltune.model.fetching import Outcome
from crawltune.policy.outcomes import outcome_of


@pytest.mark.parametrize(
    ("codes", "has_location", "outcome"),
    [
        ([200, 201, 203, 204], True, Outcome.SUCCESS),
        ([304], True, Outcome.NOTMODIFIED),
        ([300, 301, 302, 303, 307, 308], True, Outcome.REDIRECT),
        ([300, 301, 302], False, Outcome.GONE),
        ([400, 401, 403, 404, 410, 451], False, Outcome.GONE),
        ([101, 206, 408, 425, 429, 500, 502, 503, 999], False, Outcome.RETRY),
    ],
)
def test_outcome_of_a_status_code(codes, has_location, outcome):
    assert {code: outcome_of(code, has_location) for code in codes} == dict.fromkeys(codes, outcome)


def test_the_kind_of_a_failing_status():
    kinds = {code: Failure.of_status(code).kind for code in (206, 404, 408, 425, 429, 503, 999)}
    assert list(kinds.values()) == ["protocol", "permanent", "timeout", "reset", "429", "5xx", "permanent"]
