"""Time the frames of the server's page in Chromium, on a recording of an hour.

python page_speed.py exp/model.espst MBOSHI_CORPUS
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from joined_speech import mboshi_recordings
from measuring import print_heading, print_row
from playwright.sync_api import Page, sync_playwright
from server_load import an_hour_of, serving

ACTIONS = 100
NOTE_FRAMES = """() => {
  window.frameTimes = [];
  const note = (time) => { frameTimes.push(time); requestAnimationFrame(note); };
  requestAnimationFrame(note);
}"""


def measure(page: Page, name: str, action: Callable[[int], object]) -> None:
    page.evaluate("frameTimes.length = 0")
    for number in range(ACTIONS):
        action(number)
        page.wait_for_timeout(30)
    gaps = np.diff(page.evaluate("frameTimes"))
    print_row(name, *(f"{own:.0f} ms" for own in np.percentile(gaps, [50, 95, 100])))


def measure_all(page: Page) -> None:
    page.evaluate(NOTE_FRAMES)
    print_heading("Action", "Median frame", "95th percentile", "Longest")
    for name, selector in (("Scrolling the list", "#rows"), ("Scrolling the sound", "#waveform")):
        page.locator(selector).hover()
        measure(page, name, lambda _: page.mouse.wheel(0, 300))
    page.locator("#rows li").nth(500).focus()
    measure(page, "Going down the segments", lambda _: page.keyboard.press("ArrowDown"))
    measure(page, "Splitting and undoing", lambda n: page.keyboard.press(["s", "Control+Z"][n % 2]))
    page.keyboard.press("Enter")
    measure(page, "Typing", lambda n: page.keyboard.type("mbia "[n % 5]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    with (
        serving(arguments.model) as (address, _),
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as browsers,
    ):
        page = browsers.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(0)
        page.goto(address)
        page.locator("#library").wait_for()
        hour = an_hour_of(mboshi_recordings(arguments.corpus, "train"), Path(folder, "hour.wav"))
        page.locator("#files").set_input_files(hour)
        page.locator("#rows li").first.wait_for()
        page.locator("#progress").wait_for(state="hidden")
        started = time.perf_counter()
        page.reload()
        page.locator("#rows li").first.wait_for()
        count, seconds = page.locator("#rows li").count(), time.perf_counter() - started
        print(f"{count} segments open in {seconds:.1f} s")
        measure_all(page)


if __name__ == "__main__":
    main()
