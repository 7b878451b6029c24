import pytest

from crawltune.errors import BadInputError
from crawltune.seeds.seedlist import SeedList
from crawltune.urls.rules import UrlRules

PASSWORDS = ["TigerLily", "Tiger#Lily", "Tiger/Lily", "Tiger?Lily", "Tiger@Lily", "T@iger/Li@ly#", "Tiger Lily"]
PASSWORDS += ["Tiger #Lily", "Tiger,Lily", "77#Lily", "77/Lily", "77?Lily", "#Lily", "/Tiger/Lily", "7/Tiger/Lily"]


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize(
    "form", ["http://me:{}@a.test:81/", "me:{}@a.test:81", "url,topic\nhttps://me:{}@a.test:81/,x"]
)
def test_a_password_is_neither_handed_on_nor_printed(tmp_path, form, password):
    (file := tmp_path / "seeds").write_text(form.format(password))
    seeds = SeedList(str(file))
    with pytest.raises(BadInputError, match="no valid URL") as error:
        seeds.check(UrlRules())
    told = f"{error.value} {list(seeds)}".replace(str(file), "")
    assert "iger" not in told
    assert "Lily" not in told


def test_a_password_that_is_taken_for_a_files_name_is_not_printed():
    with pytest.raises(BadInputError, match=r"\.\.\.@a\.test does not exist"):
        SeedList("me:Tiger#Lily@a.test")
