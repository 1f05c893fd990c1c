"""The page, in a real browser."""

import json
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.labelling.making import WORDS, requests, start

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


def shown_row(page):
    page.wait_for_selector("#text:visible")
    return int(page.get_attribute("#text", "data-row"))


def press(page, key):
    """Answer the text in sight, and give its row."""
    row = shown_row(page)
    page.keyboard.press(key)
    return row


def saved(page):
    expect(page.locator("#saved")).to_have_text("All saved.")


def label_events():
    events = map(json.loads, Path("job/log.jsonl").read_text().splitlines())
    return [row for event in events if event["event"] == "labels" for row in event["rows"]]


@pytest.fixture
def served(serve, backbones):
    return serve(start(requests(), backbones["bert"], labels={name: words[0] for name, words in WORDS.items()}))


def test_a_whole_job_by_keys(served, visit):
    table = requests()
    page = visit(served)
    stages = []
    while page.wait_for_selector("#text:visible, #outcome table:visible").get_attribute("id") == "text":
        names = page.locator("#classes b").all_inner_texts()
        if "random sample" in page.inner_text("#why"):
            assert (names, page.locator("mark").count()) == (list(WORDS), 0)
            stages.append("check")
        elif "learns" in page.inner_text("#why"):
            stages.append("learn")
        page.keyboard.press(str(list(WORDS).index(table.label[shown_row(page)]) + 1))
    assert list(dict.fromkeys(stages)) == ["learn", "check"]
    assert len(label_events()) == len(set(label_events())) < len(table) / 2
    expect(page.locator("#outcome")).to_contain_text("at most 10% of all the file's rows")
    assert page.locator("#outcome svg line").count() == 3
    with page.expect_download() as download:
        page.click("#download")
    result = pd.read_csv(download.value.path(), dtype=str)
    assert result.id.equals(table.id)
    assert (result.label == table.label)[result.labelled_by == "person"].all()


def test_while_it_learns_the_likeliest_class_comes_first_with_its_words(serve, backbones, visit):
    table = requests(noise=0)
    job = start(table, backbones["bert"], max_error=0.01)
    job.add(range(30), table.label[:30])
    page = visit(serve(job))
    page.wait_for_selector("#text mark")
    row = shown_row(page)
    assert page.locator("#classes b").all_inner_texts() == list(job.likeliest(row))
    assert page.locator("#classes li").first.locator("mark").first.inner_text() in table.text[row]
    expect(page.locator("#guarantee")).to_contain_text("at most 1%")
    expect(page.locator("#left")).to_contain_text("30 of 400 texts read. About")


def test_undo_skip_a_new_class_and_a_change(served, visit):
    page = visit(served)
    first = press(page, "1")
    expect(page.locator("#classes")).to_contain_text("overdue penalty")
    page.keyboard.press("Backspace")
    assert press(page, "2") == first
    second = press(page, "?")
    third = press(page, "+")
    page.keyboard.type("parking")
    page.keyboard.press("Tab")
    page.keyboard.type("cars and bikes\n")
    expect(page.locator("#find")).to_have_value("parking")
    page.keyboard.press("Enter")
    saved(page)
    assert served.answers() == {first: ("hours",), second: None, third: ("parking",)}
    assert served.job.classes["parking"] == "cars and bikes"

    page.keyboard.press("#")
    page.keyboard.type("skipped")
    expect(page.locator("#answers button")).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert press(page, "3") == second
    saved(page)
    assert served.answers()[second] == ("room",)


def test_a_mistyped_class_is_removed(served, visit):
    served.job.add_class("parknig")
    page = visit(served)
    row = press(page, "+")
    page.keyboard.type("parknig")
    page.get_by_text("Remove the class").press("Enter")
    expect(page.locator("#classes b")).to_have_count(3)
    expect(page.locator("#new-class")).to_be_hidden()
    page.keyboard.press("1")
    saved(page)
    assert served.answers() == {row: ("fine",)}


def test_typing_finds_a_class_among_hundreds(serve, backbones, visit):
    labels = {f"topic_{number}": "" for number in range(300)} | {"room": "a place to meet"}
    served = serve(start(requests(60), backbones["bert"], labels=labels))
    page = visit(served)
    rows = []
    for typed in ("topic 21\n", "meet\n"):
        rows.append(shown_row(page))
        page.keyboard.type(typed)
    saved(page)
    assert served.answers() == dict(zip(rows, [("topic_21",), ("room",)], strict=True))


def test_several_labels_or_none(serve, backbones, visit):
    served = serve(start(requests(60), backbones["bert"], multi_label=True))
    page = visit(served)
    first = shown_row(page)
    page.keyboard.type("1232\n")
    second = press(page, "Enter")
    saved(page)
    assert served.answers() == {first: ("fine", "room"), second: ("(none)",)}


def test_answers_outlast_the_server_and_a_reload(served, visit):
    page = visit(served)
    rows = [press(page, "1")]
    saved(page)
    served.stop()
    rows += [press(page, "1"), press(page, "1")]
    expect(page.locator("#trouble")).to_contain_text("The server does not answer")
    expect(page.locator("#saved")).to_have_text("2 not saved yet.")
    address = served.url
    page.close()
    served.start()
    assert served.url == address
    page = visit(served)
    assert shown_row(page) not in rows
    page.reload()
    rows.append(press(page, "1"))
    saved(page)
    assert label_events() == rows


def test_an_answer_is_not_shown_as_saved_before_it_is_on_the_disk(served, visit):
    page = visit(served)
    first = shown_row(page)
    with served.job.current():  # Its lock keeps the server from writing.
        page.keyboard.press("1")
        assert shown_row(page) != first
        expect(page.locator("#saved")).to_have_text("1 not saved yet.")
    saved(page)
    assert label_events() == [first]


def test_two_tabs_send_a_kept_answer_once(served, visit):
    one, other = visit(served), visit(served)
    shown_row(other)
    with served.job.current():
        rows = [press(one, "1"), press(one, "2")]
        other.wait_for_timeout(1500)
    saved(one)
    rows.append(press(one, "3"))
    saved(one)
    assert label_events() == rows


def test_users_text_stays_text_and_fits_a_phone_in_the_dark(serve, backbones, visit):
    markup = "<img src=x onerror=alert(1)><b>late</b>"
    texts = [f"مرحبا {markup} " + "please " * 900 + "a" * 90]
    served = serve(
        start(pd.DataFrame({"text": texts, "label": ""}), backbones["roberta"], labels={markup: markup, "b": ""})
    )
    page = visit(served)
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    shown_row(page)
    assert page.text_content("#text") == texts[0]
    assert page.locator("#text").evaluate("text => getComputedStyle(text).direction") == "rtl"
    assert page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor") == "rgb(22, 25, 28)"
    for key, due in ((None, "#classes"), ("1", "#outcome table"), ("#", "#answers button")):
        if key:
            page.keyboard.press(key)
        expect(page.locator(due)).to_contain_text(markup)
        assert page.locator("img").count() == 0
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 360
