"""gridlm-play: its playground by itself, and as a real process on loopback under a real browser."""

import asyncio
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import aiohttp
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import gridlm
from gridlm.training.trainer import fit
from gridlm.viewer import messages
from gridlm.viewer.playground import Playground
from gridlm.viewer.server import serve
from shared.errors import UserError

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
SIDE = 16
TINY = gridlm.Settings(layers=1, dim=16, heads=1, radius=2, width=SIDE, history=16, steps=2, val_examples=8)
STORY = "The owl sat in the oak and sang to the moon all night. " * 6 + "The end."


def test_stepping_and_playing_give_one_grid(lively):
    stepped, played = Playground(lively(TINY)), Playground(lively(TINY))
    while stepped.automaton.time < 2:
        stepped.step()
    assert stepped.automaton.time == 2
    played.set_speed(1000)
    while played.automaton.time < 3:
        played.advance()
    while stepped.automaton.events < played.automaton.events:
        stepped._fire_batch()
    np.testing.assert_array_equal(stepped.grid.cells, played.grid.cells)


def test_a_step_moves_each_walker_once(lively):
    playground = Playground(lively(replace(TINY, model="walker")))
    playground.advance()
    before = playground.automaton.events
    playground.step()
    assert playground.automaton.events - before == playground.automaton.sampler.walkers


def test_written_text_is_whole_and_parted_from_the_word_before(trained):
    playground = Playground(gridlm.load(trained["run"]))
    playground.write("Hello", 0, 0, pin=False)
    first_blank = int(np.argmax(playground.grid.cells == playground.grid.blank))
    state = messages.answer(playground, messages.Plant(0, first_blank, "Zoë’s café — 你好", pin=True))
    assert state["prose"][:2] == [("t", " Hello"), ("p", " Zoë’s café — 你好")]
    assert "".join(state["labels"]).strip() == "Hello Zoë’s café — 你好"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("play")
    (folder / "a.txt").write_text(f"<script>alert(1)</script> 小猫 {STORY[:55]} d" * 100, "utf-8")
    return fit(replace(TINY, tokenizer="chars", data=str(folder / "a.txt")), folder / "run")["run"]


@pytest.fixture(scope="module")
def server(run):
    command = [Path(sys.executable).with_name("gridlm-play"), run, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.address = re.search(r"http://\S+", process.stdout.readline())[0]
        yield process
        process.terminate()


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        size = {"width": 1400, "height": 800}
        permissions = ["clipboard-read", "clipboard-write"]
        chromium = playwright.chromium.launch(executable_path=CHROMIUM)
        yield chromium.new_context(viewport=size, has_touch=True, permissions=permissions)


@pytest.fixture
def page(browser, server):
    """A tab on a paused grid that holds the story."""
    page, problems = browser.new_page(), []
    for event in ("pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda request: request.url.startswith(server.address) or problems.append(request.url))
    page.goto(server.address)
    expect(page.locator("#doing")).not_to_be_empty()
    page.click("#step")
    page.click("#own")
    page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": STORY.encode("utf-8-sig")})
    expect(page.locator("#pasted")).to_have_value(STORY)
    page.click("text=Lay it out")
    expect(page.locator("#prose")).to_have_text(STORY)
    yield page
    assert not problems and page.locator("script").count() == 1
    page.close()


def at(page, y, x, rows=22):
    """The middle of a cell, on the screen."""
    box = page.locator("#grid").bounding_box()
    return box["x"] + (x + 0.5) * box["width"] / SIDE, box["y"] + (y + 0.5) * box["height"] / rows


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def with_holes(*stretches):
    return "".join("·" if any(place in holes for holes in stretches) else c for place, c in enumerate(STORY))


def test_only_the_hole_heals_until_everything_may_churn(page):
    expect(page.locator("#model")).to_contain_text("trained on a.txt")
    page.fill("#radius", "0")
    page.mouse.move(*at(page, 3, 2))
    page.mouse.down()
    page.mouse.move(*at(page, 3, 12))  # in one jump
    page.mouse.up()
    hole = range(3 * SIDE + 2, 3 * SIDE + 13)
    expect(page.locator("#prose")).to_have_text(with_holes(hole))
    page.fill("#speed", "1.5")
    page.click("#pause")
    expect(page.locator("#doing")).to_have_text("Healed.")
    expect(page.locator("#prose .b")).to_have_count(0)
    page.click("#copy")
    healed = page.evaluate("navigator.clipboard.readText()")
    assert (healed[: hole.start], healed[hole.stop :]) == (STORY[: hole.start], STORY[hole.stop :])
    page.uncheck("#hold")
    expect(page.locator("#prose")).not_to_contain_text("The owl sat in")


def test_text_is_planted_at_the_chosen_cell_and_bombs_spare_it(page):
    page.mouse.move(*at(page, 2, 1))
    page.keyboard.type("<script>alert(1)")
    page.mouse.move(*at(page, 9, 9))
    page.click("#plant button")
    expect(page.locator("#prose")).to_have_text(STORY[:33] + "<script>alert(1)" + STORY[49:])
    page.fill("#text", "é")
    page.press("#text", "Enter")
    expect(page.locator("#problem")).to_contain_text("not in this model's vocabulary")
    page.click("#tools >> text=Bomb")
    page.mouse.click(*at(page, 2, 5))
    expect(page.locator("#prose")).to_contain_text("·")
    expect(page.locator("#prose .p")).to_have_text("<script>alert(1)")
    page.click("#unpin")
    expect(page.locator("#prose .p")).to_have_count(0)
    page.click("#tools >> text=Look")
    page.mouse.move(*at(page, 5, 5))
    expect(page.locator("#likely li")).to_have_count(6)


def test_stray_drags_and_keys_do_nothing_and_every_tab_shows_the_truth(page, browser):
    page.locator("#prose").hover()
    page.mouse.down()
    page.mouse.move(*at(page, 5, 5), steps=5)
    page.mouse.up()
    page.fill("#seed", "")
    page.keyboard.type("77")
    page.click("#step")
    expect(page.locator("#prose")).to_have_text(STORY)
    page.press("#seed", "Enter")
    other = browser.new_page()
    other.goto(page.url)
    expect(other.locator("#seed")).to_have_value("77")
    other.fill("#temperature", "1.5")
    expect(page.locator("#temperature")).to_have_value("1.5")
    other.close()


def test_it_fits_a_phone_and_works_by_touch_and_keyboard(page):
    page.fill("#radius", "0")
    page.focus("#stage")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#prose")).to_have_text(with_holes([SIDE + 1]))
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("() => document.getElementById('stage').offsetHeight < 400")
    page.locator("#stage").scroll_into_view_if_needed()
    page.touchscreen.tap(*at(page, 4, 4))
    expect(page.locator("#prose")).to_have_text(with_holes([SIDE + 1, 4 * SIDE + 4]))
    page.fill("#size", "64")
    page.press("#size", "Enter")
    expect(page.locator("#prose")).to_have_text("·" * 64 * 64)
    overflows = "(e) => e.scrollWidth > e.clientWidth || (e.id === 'room' && e.scrollHeight > e.clientHeight)"
    assert not any(page.locator(part).evaluate(overflows) for part in ("html", "#room"))
    for name in ("Radius", "Speed", "Temperature"):
        expect(page.get_by_role("slider", name=name)).to_have_count(1)


def test_strangers_and_bad_messages_are_refused(server):
    async def talk():
        async with aiohttp.ClientSession(server.address) as client:
            assert (await client.get("/", headers={"Host": "other.example"})).status == 403
            assert (await client.get("/", headers={"Host": "localhost:9000"})).status == 200  # a forwarded port
            for origin in ("http://other.example", "http://127.0.0.1:1"):
                with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                    await client.ws_connect("/grid", origin=origin)
            tab = await client.ws_connect("/grid")
            for bad in (
                "{",
                "[]",
                '{"type": "bomb", "y": -1, "x": 0, "radius": 1}',
                '{"type": "reset", "size": 2, "seed": 0}',
                '{"type": "open", "text": "%s"}' % ("a" * 3000),
            ):
                await tab.send_str(bad)
                assert "error" in await tab.receive_json()
            await tab.send_json({"type": "reset", "size": 10, "seed": 0})
            assert len((await tab.receive_json())["labels"]) == 100

    with ThreadPoolExecutor(1) as thread:  # Playwright has an event loop in this one
        thread.submit(asyncio.run, talk()).result()


def test_a_busy_port(run, server):
    with pytest.raises(UserError, match=r"in use.*--port"):
        serve(lambda: gridlm.load(run), int(server.address.rpartition(":")[2]))


def test_what_is_on_screen_can_be_saved_after_the_server_stops(page, server):
    """It comes last, because it stops the server."""
    server.terminate()
    expect(page.locator("#problem")).to_contain_text("server has stopped")
    assert saved(page, "#save-text").read_text("utf-8").replace("\n", "").rstrip("·") == STORY
    assert Image.open(saved(page, "#save-png")).format == "PNG"
