import pytest


@pytest.fixture
def saved(tmp_path):
    def path_of(text):
        (tmp_path / "table.txt").write_text(text, encoding="utf-8")
        return tmp_path / "table.txt"

    return path_of
