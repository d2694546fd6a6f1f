def test_a_store_from_the_command_line(cli, gallery, query, toy, tmp_path):
    store = tmp_path / "store"
    assert "Added 40 items" in cli("gallery", "add", store, gallery, "--model", toy).out
    assert (
        cli(
            "gallery", "add", store, query, "--camera", "door", "--start", "2026-05-04T09:00Z", "--json"
        ).json["added"]
        == 1
    )
    (best,) = cli("search", query, store, "--camera", "door", "--json").json["searches"][0]["results"]
    assert (best["path"], best["time"], best["match"]) == (str(query), "2026-05-04T09:00:00+00:00", None)
    assert best["item"] in cli("search", query, store).out
    assert best["item"] in cli("gallery", "list", store, "--limit", 1).out
    assert "41 items" in cli("gallery", "info", store).out
    assert cli("gallery", "remove", store, best["item"], "--json").json == {"removed": 1}
    assert cli("gallery", "export", store, "-o", tmp_path / "out", "--json").json["items"] == 40
    assert cli("gallery", "info", store, "--json").json["items"] == 40


def test_mistakes_leave_no_store_behind(cli, gallery, query, tmp_path):
    store = tmp_path / "store"
    for arguments, cause in [
        (("gallery", "info", store), "is not a store"),
        (("gallery", "remove", store, "abc"), "is not a store"),
        (("serve", store), "is not a store"),
        (("gallery", "add", store, "missing"), "does not exist"),
        (("gallery", "add", store, gallery, "--start", "2026-05-04 09:00"), "no time zone"),
        (("gallery", "add", store, gallery, "--boxes", "b.txt"), "tracks of one video"),
        (("gallery", "add", store, gallery, "--model", query), "not a whole ONNX"),
        (("search", query, gallery, "--camera", "1"), "is not a store"),
    ]:
        outcome = cli(*arguments)
        assert (outcome.status, cause in outcome.err, store.exists()) == (2, True, False), outcome.err
