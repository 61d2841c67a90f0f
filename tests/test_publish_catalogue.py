"""The catalogue page in a real Chromium, from file:// and from a web server."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support import require
from wheelhouse_support import bare_wheel, built, command, installed, put, serving

from sitewheels.record import Build, Check, Hazard, Result, Source, load_record, save_record

MARKUP = "<img src=x onerror=alert(1)></script><b>bold</b>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(program, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    root = folder / "the site's wheels"
    bare_wheel(root / "generic", "adopted", name="old_demo")
    wheel = built("generic", folder=folder / "generic", metadata=f"Summary: {MARKUP}\n")
    hazards = (Hazard("fork hang", "present", MARKUP, "Use spawn."), Hazard("already borrowed", "absent"))
    checks = (Check("import", "passed"), Check("fork", "passed"))
    results = (
        Result("here", "3.11", "passed", "", checks=checks, hazards=hazards),
        Result("glibc217", "3.11", "passed", "", checks=(checks[0], Check("fork", "skipped", MARKUP))),
        Result(MARKUP, "3.8", "failed", "", checks=(Check("import", "failed", "no GLIBC_2.18"),)),
    )
    build = Build("", "portable", "3.11", "upstream", {"rustc": "1.96.0", MARKUP: MARKUP})
    save_record(wheel, replace(load_record(wheel), source=Source("demo.tar.gz", "ab"), build=build, results=results))
    others = [
        built("v3", "x86-64-v3", folder=folder / "v3"),
        built("bad", folder=folder / "bad", version="2.0+site"),
        built("v4", "x86-64-v4", folder=folder / "v4", name="fast"),
    ]
    put(wheel, *others, root=root)
    command("yank", "demo==2.0", "--reason", MARKUP, "--wheelhouse", root)
    return root


@pytest.fixture(params=["file", "http"])
def page(request, browser, house):
    """Fails the test if the page asks for anything outside the tree, or reports an error."""
    with serving(house.parent, listings=False) as server, browser.new_context() as context:
        url = house.as_uri() if request.param == "file" else f"{server}/{house.as_uri().rpartition('/')[2]}"
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda each: requests.append(each.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        page.goto(f"{url}/index.html")
        yield page
    assert errors == []
    assert [each for each in requests if not each.startswith(url)] == []


def test_search_leads_to_a_wheels_checks_hazards_and_provenance_as_text(page):
    expect(page.locator("#projects a")).to_have_text(["demo", "fast", "old-demo"])
    page.get_by_role("searchbox").press_sequentially("Old_D")
    expect(page.locator("#projects a")).to_have_text(["old-demo"])
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("has no results")
    page.get_by_role("searchbox").fill("")
    page.get_by_role("link", name="demo", exact=True).click()
    card = page.locator(".wheel[open]")
    expect(card.locator("tbody tr", has_text="import").locator("td")).to_have_text(["passed", "passed", "failed"])
    expect(card.locator("tbody tr", has_text="fork").locator("td")).to_have_text(["passed", "skipped", "-"])
    for text in ("no GLIBC_2.18", "fork hang on here", "Use spawn.", "Not seen: already borrowed", "1.96.0", MARKUP):
        expect(card).to_contain_text(text)
    page.locator("summary", has_text="yanked").click()
    expect(page.locator("p.yanked")).to_have_text(f"Yanked: {MARKUP}")
    assert page.locator("main img, main b, main script").count() == 0
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_copied_command_installs_the_wheel_for_the_chosen_nodes(page):
    page.get_by_role("link", name="fast").click()
    expect(page.locator("main")).to_contain_text("No wheel is on offer for these nodes")
    page.get_by_role("link", name="demo", exact=True).click()
    page.get_by_role("combobox").select_option("x86-64-v3")
    expect(page.locator("main")).to_contain_text("demo==1.0")  # not the yanked 2.0
    for label in ("find-links", "index"):
        page.get_by_role("button", name=f"command: {label}").click()
        page.get_by_role("searchbox").fill("")
        page.keyboard.press("Control+V")
        pasted = shlex.split(page.get_by_role("searchbox").input_value())
        assert pasted[:2] == ["pip", "install"]
        assert installed("uv", *pasted[2:]) == {"demo": "v3"}


def test_an_unknown_name_in_the_address_loads_nothing(page):
    page.goto(f"{page.url}#../../{Path(__file__).name}")
    expect(page.locator("main")).to_contain_text("no such project")
