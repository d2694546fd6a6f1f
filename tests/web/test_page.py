"""The page in Chromium, at 1280×600 and in the zone of Paris."""

import io
import shutil
import zipfile
from itertools import combinations

import pytest
from filmed import ODD_NAME, filmed_store, ids_of, scene, table_rows
from footage import person
from outfits import outfit, wardrobe
from PIL import ExifTags, Image
from playwright.sync_api import expect

import resight

expect.set_options(timeout=30_000)
HAND_OVER = """([kind, files]) => {
  const data = new DataTransfer();
  for (const [name, bytes] of files)
    data.items.add(new File([Uint8Array.from(bytes, (c) => c.charCodeAt(0))], name));
  document.dispatchEvent(kind === "drop" ? new DragEvent(kind, { dataTransfer: data })
                                         : new ClipboardEvent(kind, { clipboardData: data }));
}"""


def drop(page, picture, name="given.png", kind="drop", copies=1, **options):
    file = io.BytesIO()
    if isinstance(picture, bytes):
        file.write(picture)
    else:
        picture.save(file, name.partition(".")[2], **options)
    page.evaluate(HAND_OVER, [kind, [[name, file.getvalue().decode("latin-1")]] * copies])


def settled(page, heading=None):
    if heading:
        expect(page.locator("#heading")).to_contain_text(heading)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, key, heading=None):
    page.keyboard.press(key)
    settled(page, heading)


def shown(page, selector=".card .face"):
    return page.locator(selector).evaluate_all("all => all.map(each => each.dataset.item)")


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    return download.value.path().read_bytes()


def drag(page, size, box):
    """Drag a box, given in the pixels of a picture of this size."""
    frame = page.locator("#frame").bounding_box()
    scale = frame["width"] / size[0]
    page.mouse.move(frame["x"] + scale * (box[0] + box[2]), frame["y"] + scale * (box[1] + box[3]))
    page.mouse.down()
    page.mouse.move(frame["x"] + scale * box[0], frame["y"] + scale * box[1], steps=2)
    page.mouse.up()


def playing(video):
    video.evaluate("video => video.play()")
    return video.evaluate("video => [video.videoWidth, video.videoHeight]")


def test_from_a_whole_frame_to_a_case(visit, site, tmp_path):
    page, wanted = visit(site), ids_of(site, 2)
    drop(page, scene())
    page.get_by_role("button", name="Person 2").click()
    settled(page, "The 9 nearest of 9 sightings")
    assert sorted(shown(page)[:3]) == sorted(wanted)
    expect(page.locator(".lane")).to_have_text([ODD_NAME, "door", "yard"])

    page.keyboard.press("Enter")
    assert playing(page.locator("#viewer video")) == [320, 160]
    for count in ("1 sighting", "2 sightings", "3 sightings"):
        press(page, "y", f"Found: {count} confirmed")
    expect(page.locator("#advice")).to_have_text("These are the nearest of the rest.")
    press(page, "n")
    page.keyboard.press("Escape")
    expect(page.locator(".card")).to_have_count(5)
    expect(page.locator(".face:focus")).to_have_count(1)
    assert shown(page, "#path .step") == wanted
    expect(page.locator("#timeline .mark.confirmed")).to_have_text(["B", "A", "C"])
    known = resight.People(site.path).known(wanted[:1])
    assert (sorted(known.same), known.different) == (sorted(wanted), shown(page, "#rejected .step"))

    page.get_by_role("button", name="Export case").click()
    page.get_by_label("Title").fill("Number two")
    zipfile.ZipFile(io.BytesIO(saved(page, "Export"))).extractall(tmp_path / "case")
    page.goto((tmp_path / "case" / "index.html").as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text("Number two")
    expect(page.locator(".sighting").first).to_contain_text("2026-05-04 09:30:00–09:30:01 UTC+02:00")
    assert [playing(video) for video in page.locator("video").all()] == [[320, 160]] * 3
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_a_confirmed_match_is_still_found_and_stays_on_the_timeline_and_in_the_table(visit, toy, tmp_path):
    store = resight.Gallery(tmp_path / "store")
    crops = wardrobe(tmp_path / "seen", range(100, 110), cameras=[1], shots=1)
    store.add(crops, start="2026-05-04T09:30+02:00", model=toy)
    resight.calibrate(store.path, wardrobe(tmp_path / "labelled", range(40)), false_match_rate=0.2)
    page = visit(store)
    drop(page, outfit(999, camera=2))
    settled(page, "Probably not among 10 sightings")
    drop(page, outfit(103, camera=2), kind="paste")
    settled(page, "1 match among 10 sightings")
    match = shown(page)[0]
    press(page, "+", "Found: 1 sighting confirmed")
    assert shown(page, "#timeline .mark.confirmed") == [match]
    row = table_rows(saved(page, "Save as CSV"))[0]
    assert (row["item"], row["confirmed"], row["time"]) == (match, "True", "2026-05-04T09:30:00+02:00")


def test_answers_before_a_first_confirmation_are_stored_with_it_and_undone_with_it(visit, site):
    page, people = visit(site), resight.People(site.path)
    drop(page, person(1))
    settled(page, "The 9 nearest")
    stranger = shown(page)[-1]
    page.keyboard.press("End")
    press(page, "n", "The 8 nearest")
    page.keyboard.press("Home")
    press(page, "y", "Found")
    assert people.known(shown(page, "#path .step")).different == [stranger]
    press(page, "u", "The 8 nearest")
    assert people.decisions() == []
    press(page, "u", "The 9 nearest")


def test_a_read_only_server_keeps_answers_in_the_address(visit, site):
    page = visit(site, f"item={ids_of(site, 1)[0]}", read_only=True)
    press(page, "y", "Found")
    press(page, "n")
    page.reload()
    expect(page.locator("#path .step")).to_have_count(2)
    expect(page.locator(".card")).to_have_count(6)
    assert resight.People(site.path).decisions() == []


def test_back_and_reload_return_to_a_search_with_its_picture_and_filters(visit, site):
    page = visit(site)
    drop(page, person(3))
    settled(page, "of 9 sightings")
    page.get_by_text("All cameras").click()
    page.get_by_role("checkbox", name="door").check()
    settled(page, "of 3 sightings")
    before = shown(page)
    page.keyboard.press("Escape")
    expect(page.locator(".face").first).to_be_focused()
    page.get_by_role("button", name="Find this person").last.click()
    settled(page, "of 2 sightings")
    for step in (page.go_back, page.reload):
        step()
        settled(page, "of 3 sightings")
        assert shown(page) == before
        expect(page.locator("#cameras summary")).to_have_text("1 camera")
        page.wait_for_function("() => document.querySelector('#query img').naturalHeight === 128")
    page.keyboard.press("Enter")
    press(page, "y", "Found")
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    page.reload()
    settled(page, "Found: 1 sighting")


def test_a_removed_item_leaves_the_query_and_the_search_goes_on(visit, site):
    first = ids_of(site, 1)[0]
    page = visit(site, f"item={first}")
    second = shown(page)[0]
    press(page, "y", "Found: 2 sightings")
    site.remove(first)
    page.reload()
    settled(page, "The 7 nearest of 7")
    assert shown(page, "#path .step") == [second]
    assert first not in page.url


def test_the_table_has_the_rows_of_the_page_after_items_were_added(visit, site, gallery):
    page = visit(site, f"item={ids_of(site, 1)[0]}")
    on_page = shown(page, "#path .step") + shown(page)
    site.add(gallery)
    assert [row["item"] for row in table_rows(saved(page, "Save as CSV"))] == on_page


def test_periods(visit, site):
    page = visit(site)
    page.get_by_label("To", exact=True).fill("2026-05-03")
    settled(page, "0 sightings")
    page.get_by_label("To", exact=True).fill("2026-05-04")
    settled(page, "9 sightings within")
    # The first camera's tracks start within this second, two of them after its beginning.
    page.get_by_label("to end at").press_sequentially("9:30:00")
    press(page, "Enter", "3 sightings")
    expect(page.locator(".card").first).to_contain_text("09:30:00")
    page.get_by_label("From", exact=True).fill("2026-05-05")
    expect(page.get_by_role("alert")).to_contain_text("“From” is later than “To”")
    page.get_by_role("button", name="Reset filters").click()
    settled(page, "9 sightings in the store")


def test_a_listing_pages_through_everything_and_an_error_shows_when_scrolled_down(visit, site, gallery):
    site.add(gallery)
    page = visit(site, "camera=1&camera=2&camera=3&camera=door&camera=yard&camera=" + ODD_NAME)
    listed = shown(page)
    page.locator(".card").last.scroll_into_view_if_needed()
    drop(page, b"text", "notes.txt")
    expect(page.get_by_role("alert")).to_contain_text("notes.txt is not")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Next page").first.click()
    expect(page.locator(".card")).to_have_count(1)
    assert sorted(listed + shown(page)) == sorted(item.id for item in site.items())


def test_many_cameras_with_long_names_stay_readable(visit, toy, tmp_path):
    cameras = [f"North building, second floor, corridor camera {number}" for number in range(6)]
    store = filmed_store(tmp_path, toy, cameras, {number: (number, number + 2) for number in range(1, 6)})
    page = visit(store, f"item={ids_of(store, 1)[0]}")
    expect(page.locator(".card")).to_have_count(24)
    expect(page.locator(".card .picture").first).to_be_in_viewport(ratio=1)
    expect(page.locator(".lane")).to_have_text(cameras)
    assert page.locator(".lane, .camera").evaluate_all(
        "all => all.every(e => e.scrollWidth <= e.clientWidth)"
    )
    marks = page.locator("#timeline .mark")
    for a, b in combinations(
        marks.evaluate_all("all => all.map(e => e.getBoundingClientRect().toJSON())"), 2
    ):
        assert (
            a["right"] <= b["left"]
            or b["right"] <= a["left"]
            or a["bottom"] <= b["top"]
            or b["bottom"] <= a["top"]
        )
    assert sum(1 + int(text.partition("+")[2] or 0) for text in marks.all_inner_texts()) == 25


def test_a_double_click_or_a_held_key_acts_once(visit, site):
    page = visit(site, f"item={ids_of(site, 1)[0]}")
    expect(page.locator(".face").first).to_be_focused()
    page.get_by_role("button", name="Same person").first.click()
    settled(page, "Found")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    for _ in range(2):
        page.keyboard.down("n")
        settled(page)
    page.keyboard.up("n")
    assert [decision.same for decision in resight.People(site.path).decisions()] == [True, False]


def test_a_box_lands_where_it_is_drawn_on_a_rotated_or_tiny_picture(visit, site):
    page, exif = visit(site), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    drop(page, scene().rotate(90, expand=True), "turned.webp", exif=exif, lossless=True)
    drag(page, scene().size, (200, 30, 64, 128))
    expect(page.get_by_label("Left")).to_have_value("200")
    press(page, "Enter", "The 9 nearest")
    assert sorted(shown(page)[:3]) == sorted(ids_of(site, 2))
    page.get_by_role("button", name="New search").click()
    settled(page, "in the store")
    drop(page, person(1).resize((12, 24)))
    page.get_by_role("button", name="Box").click()
    assert page.locator("#frame").bounding_box()["height"] > 300
    drag(page, (12, 24), (2, 3, 8, 20))
    assert [field.input_value() for field in page.locator(".numbers input").all()] == ["2", "3", "8", "20"]


def test_the_stored_crops_stand_in_for_a_recording_that_is_gone(visit, toy, tmp_path):
    store = filmed_store(tmp_path, toy, ["door"])
    shutil.move(tmp_path / "0.mp4", tmp_path / "elsewhere.mp4")
    page = visit(store, f"open={ids_of(store, 1)[0]}")
    expect(page.locator(".stage")).to_contain_text("moved, deleted or overwritten")
    page.wait_for_function("() => document.querySelector('.stage img').naturalHeight === 128")


def test_a_long_track_is_watched_in_parts_and_as_webm(visit, toy, tmp_path, monkeypatch):
    monkeypatch.setattr("resight.web.routes.items.CLIP_SECONDS", 2)
    store = filmed_store(tmp_path, toy, ["door"], {1: (1, 26)})
    page = visit(store, f"open={ids_of(store, 1)[0]}")
    caption = page.locator(".stage video + p")
    before = caption.inner_text()
    page.route("**/clip?*", lambda route: route.continue_(url=route.request.url.replace("=mp4", "=webm")))
    with page.expect_response("**/clip?*") as answer:
        caption.get_by_role("button").last.click()
    assert answer.value.headers["content-type"] == "video/webm"
    assert caption.inner_text() != before
    assert page.locator("video").evaluate("video => video.play().then(() => video.duration)") <= 2.2


def test_people_are_confirmed_split_and_merged(visit, site):
    page, people, ids = visit(site, "view=people"), resight.People(site.path), ids_of(site, 1)
    expect(page.locator(".badge")).to_have_text(["Suggested"] * 3)
    press(page, "Enter", "One person, 3 sightings")
    assert shown(page) == ids
    press(page, "c")
    assert people.confirmed() == [ids]
    page.keyboard.press("End")
    press(page, "n", "One person, 2 sightings")
    page.get_by_role("link", name="People").click()
    settled(page, "4 people")
    for key in ("s", "End", "s", "m"):
        page.keyboard.press(key)
    page.get_by_role("dialog").get_by_role("button", name="Merge").click()
    settled(page, "3 people")
    expect(page.locator(".badge")).to_have_text(["✓ Confirmed", "Suggested", "Suggested"])
    assert people.confirmed() == [ids]


def test_splitting_a_wrong_merge_one_by_one_leaves_the_other_person_whole(visit, site):
    people, kept, wrong = resight.People(site.path), ids_of(site, 1), ids_of(site, 2)
    people.same(kept + wrong)
    page = visit(site, f"view=people&person={kept[0]}")
    expect(page.locator(".card").first).to_contain_text("Reference")
    for item in wrong:
        page.locator(f'.face[data-item="{item}"]').focus()
        press(page, "n")
    assert shown(page) == kept
    assert [item.id for item in people.of(wrong[0]).items] == wrong


def test_answering_pairs_labels_everyone(visit, site):
    page, people = visit(site, "view=pairs"), resight.People(site.path)
    person_of = {item.id: item.track for item in site.items()}
    while pair := shown(page, ".pair .panel"):
        press(page, "y" if person_of[pair[0]] == person_of[pair[1]] else "n")
    settled(page, "No more pairs")
    assert sorted(map(sorted, people.confirmed())) == sorted(
        sorted(ids_of(site, number)) for number in (1, 2, 3)
    )


@pytest.mark.parametrize(
    ("address", "words"),
    [("camera=cellar", "no longer has a camera"), ("item=x&top=9999", "address is damaged")],
)
def test_a_stale_address_is_explained(visit, site, address, words):
    expect(visit(site, address).get_by_role("alert")).to_contain_text(words)


def test_refusals_are_in_the_words_of_the_page(visit, site):
    page = visit(site)
    drop(page, person(1), copies=17)
    expect(page.get_by_role("alert")).to_contain_text("A search takes up to 16 pictures")
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_role("link", name="People").click()
    expect(page.get_by_role("alert")).to_contain_text("Start “resight serve” again")
    page.goto(page.url.replace("token=key", "token=old"))
    expect(page.get_by_role("heading")).to_have_text("This link does not work")
