import pytest

from crawltune.errors import BadInputError
from crawltune.support.textfile import decode, lines

LINES = ["http://a.test/café", "", "http://b.test/"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        *(("", encoding) for encoding in ("utf-8", "cp1252", "utf-16-le", "utf-16-be")),
        *(("\ufeff", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
    ],
)
def test_encodings_and_line_ends(mark, encoding, end):
    assert list(lines((mark + end.join(LINES) + end).encode(encoding), "file")) == LINES


@pytest.mark.parametrize(
    ("data", "text"),
    [
        pytest.param(b"", "", id="empty"),
        pytest.param(b"a\n\xef\xbb\xbfb", "a\nb", id="joined files"),
        pytest.param(b"a\r\nb\x1a", "a\nb", id="Ctrl-Z"),
        pytest.param(b"\xff\xfea\0b", "a\ufffd", id="cut UTF-16"),
        pytest.param("éé".encode()[:-1], "é\ufffd", id="cut UTF-8"),
        pytest.param("http://пример.рф/привет".encode("utf-16-be"), "http://пример.рф/привет", id="little ASCII"),
        pytest.param(b"a\n\0\nb", "a\n\0\nb", id="a stray zero"),
        pytest.param(b"a" * 4095 + "é".encode(), "a" * 4095 + "é", id="a character across two reads"),
        pytest.param(b"a" * 5000 + b"\xe9", "a" * 5000 + "é", id="a late legacy byte"),
    ],
)
def test_quirks(data, text):
    assert decode(data, "file") == text


def test_an_endless_line_is_cut_and_stays_one_line():
    assert [len(line) for line in lines(b"a" * 3_000_000 + b"\nbb", "file")] == [1 << 20, 2]


@pytest.mark.parametrize(("encoding", "said"), [("utf-8", None), ("cp1252", "windows-1252"), ("utf-16", "utf-16")])
def test_an_encoding_other_than_utf8_is_named_once(caplog, encoding, said):
    for _ in range(2):
        decode("http://a.test/é".encode(encoding), f"{encoding}.txt")
    expected = [f"{encoding}.txt is not utf-8, and was read as {said}."] if said else []
    assert [message.lower() for message in caplog.messages] == expected


def test_a_file_that_is_not_text_is_refused():
    with pytest.raises(BadInputError, match=r"logo\.png is not a text file"):
        decode(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "logo.png")
