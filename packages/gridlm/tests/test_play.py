"""gridlm-play as a real process on loopback, driven by a real browser and by a plain client."""

import asyncio
import re
import shutil
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import gridlm
from gridlm.training.trainer import fit
from gridlm.viewer.server import serve
from shared.errors import UserError

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    s = gridlm.Settings(layers=1, dim=16, heads=1, radius=2, width=16, tokenizer="chars", steps=2, val_examples=8)
    folder = tmp_path_factory.mktemp("play")
    (folder / "a.txt").write_text("<script>alert(1)</script> 小猫 " * 300, "utf-8")
    return fit(gridlm.Settings(**vars(s) | {"data": str(folder / "a.txt")}), folder / "run")["run"]


@pytest.fixture(scope="module")
def address(run):
    command = [Path(sys.executable).with_name("gridlm-play"), run, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield re.search(r"http://\S+", server.stdout.readline())[0]
        server.terminate()


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_grow_bomb_heal_and_type(address):
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        expect.set_options(timeout=60_000)
        for event in ("pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))

        def saved(button):
            with page.expect_download() as download:
                page.click(button)
            return download.value.path()

        def run_until_full():
            page.click("#pause")
            while "·" in saved("#save-text").read_text("utf-8"):
                page.wait_for_timeout(300)
            page.click("#pause")
            expect(page.locator("#pause")).to_have_text("Play")

        page.goto(address)
        expect(page.locator("#time")).to_have_text(re.compile(r"[1-9]"))
        page.click("#pause")
        expect(page.locator("#pause")).to_have_text("Play")
        run_until_full()
        page.fill("#radius", "4")
        page.click("#stage")
        assert saved("#save-text").read_text("utf-8").count("·") == 49
        page.hover("#stage", position={"x": 3, "y": 3})
        page.keyboard.type("<script>alert(1)\n")
        expect(page.locator("#row")).to_have_text("<script>alert(1)")
        expect(page.locator("#likely li")).to_have_count(6)
        run_until_full()
        assert saved("#save-text").read_text("utf-8").startswith("<script>alert(1)\n")
        assert Image.open(saved("#save-png")).format == "PNG"
        page.fill("#text", "é")
        page.press("#text", "Enter")
        expect(page.locator("#problem")).to_contain_text("not in this model's vocabulary")
        assert not problems and page.locator("script").count() == 1


def test_strangers_and_bad_messages_are_refused(address):
    async def talk():
        async with aiohttp.ClientSession(address) as client:
            assert (await client.get("/", headers={"Host": "other.example"})).status == 403
            with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                await client.ws_connect("/grid", origin="http://other.example")
            tab = await client.ws_connect("/grid")
            for bad in (
                "{",
                "[]",
                '{"type": "bomb", "y": -1, "x": 0, "radius": 1}',
                '{"type": "reset", "size": 2, "seed": 0}',
            ):
                await tab.send_str(bad)
                assert "error" in await tab.receive_json()
            await tab.send_str(" " * 100_000)
            assert (await tab.receive()).type == aiohttp.WSMsgType.CLOSE
            tab = await client.ws_connect("/grid")
            await tab.send_json({"type": "frame"})
            assert len((await tab.receive_json())["cells"]) == 256

    asyncio.run(talk())


def test_a_busy_port(run, address):
    with pytest.raises(UserError, match=r"in use.*--port"):
        serve(lambda: gridlm.load(run), int(address.rpartition(":")[2]))
