import pytest


@pytest.fixture
def write(tmp_path):
    def write(text, name="pactive.toml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def apply(p, write):
    """Writes a file and applies it."""
    return lambda text, name="pactive.toml": p.apply(write(text, name), confirm=True)
