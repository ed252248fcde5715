import pytest

from pactive_core import InvalidValue, LimitExceeded


@pytest.fixture(params=["assistant", "task"])
def name_one(request, p):
    if request.param == "task":
        return lambda name: p.tasks.schedule("x", "1h", name=name)
    return lambda name: p.assistants.add(name, confirm=True)


def test_a_name_has_at_most_64_characters_in_any_script(name_one):
    assert name_one("名" * 64).name == "名" * 64
    with pytest.raises(LimitExceeded, match="64 characters"):
        name_one("a" * 65)


@pytest.mark.parametrize(
    "name", ["", " ", "a#b", "a\nb", "a\x1b[0m", "a\x00", "a\u2028b", "\udcff"]
)
def test_a_name_that_could_not_be_shown_or_told_from_an_id_is_refused(root, name_one, name):
    with pytest.raises(InvalidValue):
        name_one(name)
    assert not root.exists()


def test_a_prompt_has_at_most_256_kib_counted_in_bytes(p):
    largest = "é" * (128 * 1024)
    task = p.tasks.schedule(largest, "1h")
    with pytest.raises(LimitExceeded, match="256 KiB"):
        p.tasks.schedule(largest + "a", "1h")
    with pytest.raises(LimitExceeded, match="256 KiB"):
        p.tasks.edit(task.id, prompt=largest + "a")
    assert [each.prompt for each in p.tasks.list()] == [largest]


@pytest.mark.parametrize(
    ("prompt", "cause"), [("", "empty"), (" \n", "empty"), ("\udcff", "UTF-8")]
)
def test_a_prompt_that_is_empty_or_not_text_is_refused(p, prompt, cause):
    with pytest.raises(InvalidValue, match=cause):
        p.tasks.schedule(prompt, "1h")
