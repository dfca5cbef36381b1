"""Time gridlm-play in headless Chromium: its event rate beside the headless one, and how soon a bomb shows.

uv run packages/gridlm/benchmarks/play.py RUN [SCREENSHOT.png]
"""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from gpu import rate  # which also tunes the process
from playwright.sync_api import sync_playwright

import gridlm

ROUNDS = 21
"""The page and the headless grid take turns, so that a drift in the machine's speed falls on both."""
STROKE = {"x": 200, "y": 120}, {"x": 420, "y": 200}
"""Where the screenshot's bomb is dragged from and to."""
RATES = """async () => {
  const readings = [];
  for (const wait of [2500, 1000]) {
    await new Promise((go) => setTimeout(go, wait));
    readings.push(+document.getElementById("rate").textContent.replaceAll(",", ""));
  }
  return readings;
}"""
BOMB = """async () => {
  const grid = document.getElementById("grid"), box = grid.getBoundingClientRect(), pen = grid.getContext("2d");
  const at = { clientX: box.x + box.width / 2 + 5, clientY: box.y + box.height / 2 + 5, pointerId: 1 };
  const start = performance.now(), fill = pen.fillRect;
  await new Promise((drawn) => {
    pen.fillRect = (...cell) => { if (pen.fillStyle === "#06070a") drawn(); fill.apply(pen, cell); };
    document.getElementById("stage").dispatchEvent(new PointerEvent("pointerdown", at));
    document.getElementById("stage").dispatchEvent(new PointerEvent("pointerup"));
  });
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  pen.fillRect = fill;
  document.getElementById("stage").dispatchEvent(new PointerEvent("pointerleave"));
  return performance.now() - start;
}"""


def main(run: str, screenshot: str | None = None) -> None:
    world = gridlm.Automaton(gridlm.load(run))
    command = [Path(sys.executable).with_name("gridlm-play"), run, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_viewport_size({"width": 1440, "height": 860})
            address, rates, shares, delays = server.stdout.readline().split()[1], [], [], []
            for _ in range(ROUNDS):
                page.goto("about:blank")  # the server rests while no tab is open
                headless = world.grid.area * rate(world.step, 2)
                page.goto(address)
                page.wait_for_selector("#doing:not(:empty)")
                page.fill("#speed", "1.5")  # full
                rates.append(statistics.mean(page.evaluate(RATES)))
                shares.append(rates[-1] / headless)
            for _ in range(5):
                page.wait_for_timeout(3500)
                delays.append(round(page.evaluate(BOMB)))
            if screenshot:
                page.drag_and_drop("#stage", "#stage", source_position=STROKE[0], target_position=STROKE[1])
                page.wait_for_selector("text=Healed.")
                page.hover("#stage", position={"x": 780, "y": 420})
                page.wait_for_timeout(1200)
                page.screenshot(path=screenshot)
        finally:
            server.terminate()
    spread = f"{statistics.median(shares):.0%} of headless ({min(shares):.0%} to {max(shares):.0%})"
    print(f"{statistics.median(rates):,.0f} events/s in the page, {spread}. Bombs: {delays} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
