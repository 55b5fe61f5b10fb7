from deciban.files.paths import files_in


def test_folders_that_link_to_each_other_are_read_once(tmp_path):
    for name, other in ("ab", "ba"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.txt").write_text("text")
        (tmp_path / name / "link").symlink_to(tmp_path / other)
    assert [path.name for path in files_in(tmp_path / "a")] == ["a.txt", "b.txt"]
