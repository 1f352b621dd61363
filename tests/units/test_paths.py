import pytest

from planexec.paths import is_within


@pytest.mark.parametrize("folder", ["a/b/c", "a/b", "a", "."])
def test_a_path_is_within_itself_and_each_folder_above_it(folder):
    assert is_within("a/b/c", {folder})


@pytest.mark.parametrize("folder", ["a/b", "a/bc/d/e", "bc", ""])
def test_a_path_is_within_nothing_else(folder):
    assert not is_within("a/bc/d", {folder})
