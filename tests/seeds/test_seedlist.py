import pytest

from crawltune.seeds.seedlist import SeedList


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_a_file_or_a_folder_by_path_or_by_url(tmp_path, prefix):
    (tmp_path / "a.txt").write_bytes("# note\r\nhttp://a.test/\r\n".encode("utf-16"))
    (tmp_path / "b.txt").write_text("http://b.test/")
    (tmp_path / "_SUCCESS").write_text("not a seed")
    ((place, line),) = SeedList(f"{prefix}{tmp_path}/a.txt")
    assert (place.endswith("a.txt line 2"), line.text) == (True, "http://a.test/")
    assert [line.text for _, line in SeedList(f"{prefix}{tmp_path}")] == ["http://a.test/", "http://b.test/"]
