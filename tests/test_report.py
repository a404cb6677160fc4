"""The report, in a real browser."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from test_graph import COLLECTION, stated

import zoo
from zoo import Answer, Document, Mention, Query, Relation
from zoo.corpora import EXAMPLE_PAPERS
from zoo.document import titled
from zoo.studies import screened

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    found = os.environ.get("ZOO_BROWSER") or next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not found:
        pytest.skip("needs Chromium or Chrome: on PATH, or named by ZOO_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET)


@pytest.fixture
def show(browser):
    """Open a report. It must raise no error, open no dialog and ask for nothing."""
    page, faults = browser.new_page(offline=True), []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url.endswith("/a.html") or faults.append(request))

    def show(documents):
        zoo.write(documents, "a.html")
        page.goto(Path("a.html").absolute().as_uri())
        return page

    yield show
    page.close()
    assert not faults


def column(page, number):
    return page.locator(f"#relations td:nth-child({number})")


def test_a_click_on_an_edge_shows_its_evidence(show):
    page = show(COLLECTION)
    middle = page.locator(".edge .line").first.evaluate(
        """line => DOMPoint.fromPoint(line.getPointAtLength(line.getTotalLength() / 2))
        .matrixTransform(line.getScreenCTM()).toJSON()"""
    )
    page.mouse.click(middle["x"], middle["y"])
    expect(page.locator("#claim")).to_contain_text("2 statements in 2 documents, 1 negated")
    expect(page.locator("#statements p")).to_have_text([COLLECTION[1].text, "Butyrate eased colitis."])
    expect(page.locator("#statements mark")).to_have_text(["Butyric acid", "colitis", "Butyrate", "colitis"])
    expect(page.locator("#statements a").first).to_have_attribute("href", "https://pubmed.ncbi.nlm.nih.gov/90000002/")
    page.get_by_role("button", name="Whole text").last.click()
    expect(page.locator("article:focus")).to_contain_text("A study. Butyrate eased colitis.")


def test_sorting_and_filtering(show):
    page = show(COLLECTION)
    for order in (["affects", "cid"], ["cid", "affects"]):
        page.get_by_role("button", name="Predicate").click()
        expect(column(page, 2)).to_have_text(order)
    page.locator("#search").fill("BUTYRATE")
    expect(column(page, 2)).to_have_text(["affects"])
    expect(page.locator(".edge")).to_have_count(1)
    page.get_by_role("button", name="Clear").click()
    page.locator("#predicate").select_option("cid")
    expect(column(page, 3)).to_have_text(["pain"])
    expect(page.locator("#texts article")).to_have_count(2)


def test_by_keyboard_alone(show):
    page = show(COLLECTION)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(selector):
        for _ in range(30):
            press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to(".edge")
    press("ArrowRight", "Enter")
    expect(page.locator("#claim h3")).to_contain_text("cid")
    tab_to("tr")
    press("Space")
    expect(page.locator("#claim h3")).to_contain_text("affects")
    tab_to("#statements a")
    press("/", *"pain")
    expect(column(page, 2)).to_have_text(["cid"])


def test_users_text_stays_text_and_offsets_count_code_points(show, cases):
    text = "🦠 " + (cases / "literal_markup.txt").read_text() + " <!-- <img src=x onerror=alert(1)> {{ 1 + 1 }}"
    attack = '"><img src=x onerror=alert(1)></script>'
    mentions = [Mention(a, b, text[a:b], attack, [f"javascript:alert({a})"]) for a, b in [(2, 10), (95, 120)]]
    relations = [Relation(attack, {"subject": [0], "object": [1]})]
    page = show([Document(attack, text, [], mentions, relations, {"journal": attack, "pmid": attack})])
    page.locator("#relations tr").click()
    expect(page.locator("#texts p")).to_have_text(text)
    expect(page.locator("#texts mark")).to_have_text(["=SUM(A1)", "<script>striatum</script>"])
    expect(column(page, 2)).to_have_text([attack])
    expect(page.locator("img, main a, aside a")).to_have_count(0)


def test_nested_mentions_and_empty_collections(show, cases):
    (document,) = zoo.read(cases / "brat_nested.ann")
    expect(show(document).locator("#texts p")).to_have_text(document.text)
    expect(show(zoo.read(cases / "short_texts.jsonl")).locator("#texts article")).to_have_count(7)
    expect(show([]).locator("#graph-count")).to_have_text("0 relations")


def test_a_large_collection_is_shown_a_page_at_a_time(show):
    page = show(stated(f"d{n}", f"{{Drug {n}}} eased [illness {n % 50}].") for n in range(2000))
    assert page.locator("*").count() < 1500
    page.locator("#relations-pages").get_by_label("Next page").click()
    expect(page.locator("#relations-pages")).to_contain_text("21–40 of 2,000")
    page.locator("#search").fill("d1999")
    expect(column(page, 1)).to_have_text(["Drug 1999"])


def test_an_answer_is_shown_in_its_table(show):
    paper, query = EXAMPLE_PAPERS.load("dev")[0], ["<b>Brexate</b>", "adults"]
    cell, number = paper.tables[1].cells[-1], paper.text.index("96")
    answers = [
        Answer(query, cell.start, cell.end, cell.text, 0.9, "table 2", ["Brexate", "Stools per day"]),
        Answer(query, number, number + 2, "96", 0.1, "paragraph 1", []),
    ]
    page = show([replace(paper, queries=[Query(query), Query(["other"])], answers=answers)])
    expect(page.locator("#answers h3")).to_have_text(["<b>Brexate</b>; adults", "other"])
    expect(page.locator("#answers tr:has(.answer) > *")).to_have_text(["Brexate", "87.5", "11.7", "41.0"])
    expect(page.locator("#answers .answer")).to_have_text("41.0")
    page.locator(".ranking button").last.press("Enter")
    expect(page.locator("#answers mark")).to_have_text("96")
    expect(page.locator("#answers")).to_contain_text("No answer.")


def test_a_screening_has_its_ranking_and_recall_curve(show):
    rows = [(0.2, "0"), (0.9, "1"), (0.5, "1"), (0.7, "0"), (0.6, "")]
    documents = [
        replace(titled(str(score), "<b>Gut</b>", "It works."), metadata={"included": label}) for score, label in rows
    ]
    page = show(screened(d, float(d.id), float(d.id) > 0.4, [{"start": 11, "end": 20}]) for d in documents)
    expect(page.locator("#ranked article").first).to_contain_text("score 0.900includelabelled included")
    expect(page.locator("#ranked h3")).to_have_text(["<b>Gut</b>"] * 5)
    expect(page.locator("#recall .curve")).to_have_attribute("points", "50,230 157.5,120 265,120 372.5,10 480,10")
    expect(page.locator("#recall")).to_be_visible()
    expect(page.locator("#recall-note")).to_contain_text("the first 3 of 4 labelled records")
