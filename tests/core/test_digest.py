from ensembles.core.digest import stamp


def test_a_stamp_sees_into_linked_folders_and_past_loops_and_dead_links(tmp_path):
    for name in ("photos", "elsewhere"):
        (tmp_path / name).mkdir()
    for name, target in (("a", "elsewhere"), ("loop", "photos"), ("dead", "nowhere")):
        (tmp_path / "photos" / name).symlink_to(tmp_path / target)
    (image := tmp_path / "elsewhere/1.png").write_bytes(b"one")
    before = stamp(tmp_path / "photos")
    image.write_bytes(b"other")
    assert stamp(tmp_path / "photos") != before
