"""A page's own text has whole words, in the order in which they are read."""

import pytest

from crawltune.parse.formats.html import parse_html
from crawltune.parse.formats.pdf import parse_pdf
from crawltune.parse.formats.soup import parse_with_soup


@pytest.mark.parametrize("parse", [parse_html, parse_with_soup])
def test_ruby_cuts_no_word(parse):
    assert parse("<ruby>図<rp>(</rp><rt>と</rt><rp>)</rp>書<rt>しょ</rt></ruby>館".encode()).text == "図書館"


def pdf_that_spells_out(letters):
    """It draws them from left to right."""
    glyphs = (f"/Span<</ActualText<FEFF{ord(each):04X}>>>BDC (n)Tj EMC" if each != " " else "( )Tj" for each in letters)
    drawing = f"BT /F 12 Tf 50 50 Td {' '.join(glyphs)} ET"
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    return (
        "%PDF-1.5\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 99]/Contents 4 0 R{font}>>endobj\n"
        f"4 0 obj<</Length {len(drawing)}>>stream\n{drawing}\nendstream endobj\ntrailer<</Root 1 0 R>>"
    ).encode()


@pytest.mark.parametrize("line", ["كتاب جديد", "ספר חדש"])
def test_a_pdf_is_read_from_the_right(line):
    assert parse_pdf(pdf_that_spells_out(line[::-1])).text == line
    assert parse_pdf(pdf_that_spells_out(f"Here we have {line[::-1]} again")).text == f"Here we have {line} again"
