import pytest
import webencodings

from crawltune.parse.decode.charset import to_utf8

KOI = b"<meta charset=koi8-r>"


@pytest.mark.parametrize(
    ("body", "content_type", "name"),
    [
        (b"\xef\xbb\xbf" + KOI, "text/html; charset=big5", "UTF-8"),
        (b"\xfe\xff\0a", "text/html; charset=big5", "UTF-16BE"),
        (KOI, 'text/html; CHARSET="big5"', "Big5"),
        (KOI, "text/html; charset=nonsense", "KOI8-R"),
        (b"", "text/html; charset=latin1", "windows-1252"),
        (b"", "text/html; charset=gb2312", "GBK"),
        (b'<meta content="text/html; charset=sjis" http-equiv=Content-Type>', "", "Shift_JIS"),
        (b'<meta content="text/html; charset=sjis">', "", "UTF-8"),
        (b"<!-- <meta charset=big5> -->" + KOI, "", "KOI8-R"),
        (b'<p title="<meta charset=big5>">' + KOI, "", "KOI8-R"),
        (b"<meta charset=nonsense>" + KOI, "", "KOI8-R"),
        (b"<p>" * 1000 + KOI, "", "KOI8-R"),
        (b"<meta charset=utf-16>", "", "UTF-8"),
        (b"<meta charset=x-user-defined>", "", "windows-1252"),
        (b'<?xml version="1.0" encoding="ISO-8859-2"?>', "", "ISO-8859-2"),
        (b"<p>charset <meta", "", "UTF-8"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_the_mark_beats_the_header_which_beats_the_page(body, content_type, name):
    assert to_utf8(body, content_type)[1] == name


def test_plain_text_declares_nothing():
    assert to_utf8(KOI, "text/plain", is_html=False) == (KOI, "UTF-8")


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("naïve ✓", "utf-8"),
        ("café", "cp1252"),
        ("It’s “quoted” – twice", "cp1252"),
        ("Le café était très animé cet été, à côté de la forêt.", "cp1252"),
        ("Não há informação sobre a situação, você já sabe.", "cp1252"),
        ("Это обычная страница на русском языке, без указания кодировки.", "cp1251"),
        ("Это обычная страница на русском языке, без указания кодировки.", "koi8_r"),
        ("これは日本語のページです。文字コードの指定はありません。", "cp932"),
        ("これは日本語のページです。文字コードの指定はありません。", "euc_jp"),
        ("これは日本語のページです。", "iso2022_jp"),
        ("这是一个没有声明编码的中文网页，用来测试自动检测的功能。", "gbk"),
        ("這是一個沒有宣告編碼的中文網頁，用來測試自動偵測的功能。", "big5"),
        ("이것은 인코딩을 선언하지 않은 한국어 웹 페이지입니다.", "cp949"),
    ],
)
def test_an_undeclared_encoding_is_guessed(text, codec):
    long_head = b"<link rel=a>" * 10_000
    assert to_utf8(long_head + text.encode(codec), "text/html")[0].removeprefix(long_head).decode() == text


@pytest.mark.parametrize("body", ["déjà é".encode()[:-1], b"\xa9 " + "обычная страница".encode()])
def test_slightly_damaged_utf8_is_still_utf8(body):
    assert to_utf8(body, "text/html") == (body, "UTF-8")


@pytest.mark.parametrize(
    ("label", "codec", "text"), [("iso-8859-1", "cp1252", "€"), ("shift_jis", "cp932", "①"), ("euc-kr", "cp949", "똠")]
)
def test_a_label_means_the_wider_encoding_that_browsers_use(label, codec, text):
    assert to_utf8(text.encode(codec), f"text/html; charset={label}")[0].decode() == text


@pytest.mark.parametrize("label", sorted(set(webencodings.LABELS.values()) - {"utf-8"}))
def test_every_encoding_takes_every_byte(label):
    assert to_utf8(bytes(range(256)), f"text/html; charset={label}")[0].decode()
