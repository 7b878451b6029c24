import pytest

from crawltune.urls.javaregex import compile_java, java_replacement
from crawltune.urls.rulefiles import RewriteRule


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        (r"\Qa.b\E+", "a.bb", "axb"),
        (r"\Qa+", "a+", "aa"),
        (r"\p{Alpha}\P{Digit}", "ab", "a1"),
        (r"[\p{Upper}_]+", "A_", "a"),
        (r"[a-z&&[^aeiou]]", "b", "a"),
        (r"[a-c[x-z]]", "y", "m"),
        (r"[a||b~~:]+", "|~:", "c"),
        (r"[+--]", ",", "."),
        (r"((?i)a)b", "Ab", "AB"),
        (r"a(?i)b", "aB", "Ab"),
        (r"(?<twice>.)\k<twice>", "aa", "ab"),
        (r"\x41\u0042\x{43}", "ABC", "abc"),
        (r"a\h\z", "a ", "a\n"),
        (r"a++b|a++a", "aab", "aa"),
        (r"\w", "a", "é"),
    ],
)
def test_a_pattern_means_what_it_means_in_java(pattern, matching, other):
    compiled = compile_java(pattern)
    assert compiled.fullmatch(matching)
    assert not compiled.fullmatch(other)


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("(a", r"missing \)"),
        ("[a", "unterminated"),
        ("a\\", "bad escape"),
        (r"\m", "not supported"),
        (r"\p{IsGreek}", "not supported"),
        pytest.param("(" * 3000, "nested too deeply", id="deep"),
    ],
)
def test_a_wrong_or_untranslatable_pattern_is_refused(pattern, reason):
    with pytest.raises(ValueError, match=reason):
        compile_java(pattern)


@pytest.mark.parametrize(
    ("replacement", "expected"),
    [("$2$1", "ba"), ("$0", "ab"), ("$10", "a0"), ("${last}", "b"), (r"\$1\\", "$1\\"), ("<$3>", "<>"), ("", "")],
)
def test_replacement(replacement, expected):
    pattern = compile_java("(a)(?<last>b)(c)?")
    assert RewriteRule(pattern, java_replacement(replacement, pattern), "").apply("ab") == expected


@pytest.mark.parametrize(
    ("replacement", "reason"), [("$2", "no group 2"), ("${x}", "no group x"), ("$", "stray"), ("a\\", "stray")]
)
def test_a_wrong_replacement_is_refused(replacement, reason):
    with pytest.raises(ValueError, match=reason):
        java_replacement(replacement, compile_java("(a)"))
