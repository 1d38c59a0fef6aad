"""The status page in Chromium, against a real server.

The test runs this file as a script, in a network namespace where the browser reaches nothing else.
"""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import servers
from waiting import PATIENCE

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def test_the_page_in_a_browser(engine, image_folder, tmp_path, loopback_only):
    assert shutil.which("chromium"), "install chromium, and put it on PATH"
    command = [*loopback_only, sys.executable, __file__, engine, image_folder, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def start_jobs(stack, server, images, folder):
    """Gives vision a job that goes on and one that fails, both with markup, and speech a job."""

    def run(tenant, name, source, steps):
        file = folder / f"{name}.yaml"
        document = {"version": 1, "source": {"image_folder": {"path": str(source)}}, "steps": steps}
        file.write_text(json.dumps(document))
        command = [server.engine, "run", file, "--server", server.address]
        command += ["--epochs", "1000000", "--workers", "1"]
        client = stack.enter_context(subprocess.Popen(command, env=server.env(tenant)))
        stack.callback(client.kill)
        return client

    broken = folder / "broken/class" / f"{MARKUP}.jpg"
    broken.parent.mkdir(parents=True)
    broken.write_text("no picture")
    crop = {"image.random_resized_crop": {"size": 64}, "id": MARKUP}
    steps = ["shuffle", "image.decode", crop, "image.to_float", {"batch": {"size": 7}}]
    assert run("speech", "secret", folder / "broken", ["image.decode"]).wait() == 1
    assert run("vision", "failing", folder / "broken", ["image.decode"]).wait() == 1
    return run("vision", f"train {MARKUP}", images, steps)


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def check_a_tenants_view(page, expect):
    job = page.locator(".job", has_text=f"train {MARKUP}.yaml")
    expect(job.locator("polyline")).to_be_attached()
    expect(job.locator(".step")).to_have_text(
        ["image_folder", "shuffle", "image.decode", MARKUP, "image.to_float", "batch"]
    )
    expect(job.locator(".line", has_text="cached")).to_contain_text("image.decode")
    expect(job.locator(".graph .bottleneck")).to_have_count(1)
    expect(job.locator(".rate .value")).to_have_text(re.compile("^[1-9]"))
    expect(job.locator(".hits .value")).to_have_text(re.compile(r"^[1-9]\d*%$"))
    expect(page.locator(".error")).to_contain_text(f"class/{MARKUP}.jpg")
    expect(page.locator(".pipelines")).to_contain_text("1of 3")
    expect(page.locator(".memory")).to_contain_text(re.compile(r"\d MiBof 1 GiB"))
    expect(page.locator("main img, main b")).to_have_count(0)
    assert not re.search("speech|secret", page.content())


def browse(engine, images, folder):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE)
    tenant = {"roots": [images, folder / "broken"], "quota": {"memory": "1GiB", "pipelines": 3}}
    (folder / "broken").mkdir()
    with ExitStack() as stack:
        config = {"tenants": {"vision": tenant, "speech": dict(tenant)}}
        server = stack.enter_context(servers.serve(engine, folder, config))
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = stack.enter_context(browser).new_page()
        urls, faults = [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "401" in line.text or faults.append(line.text))

        page.goto(f"http://{server.address}/")
        sign_in(page, "wrong")
        expect(page.get_by_role("alert")).to_have_text("That token is wrong or revoked.")
        sign_in(page, server.tokens["vision"])
        client = start_jobs(stack, server, images, folder)
        check_a_tenants_view(page, expect)
        client.kill()

        page.get_by_role("button", name="Sign out").click()
        expect(page.locator(".tenant")).to_have_count(0)
        sign_in(page, server.operator)
        page.reload()
        expect(page.locator("h2")).to_have_text(["speech", "vision"])

        tokens = [server.operator, *server.tokens.values()]
        server.operator = "replaced"
        server.reload()
        expect(page.get_by_role("alert")).to_have_text("That token is wrong or revoked.")
        expect(page.locator(".tenant")).to_have_count(0)

        assert not faults, faults
        for url in urls:
            assert url.startswith(f"http://{server.address}/"), url
            assert not any(token in url for token in tokens), url
        refusal = page.evaluate("try { document.body.innerHTML = '<b>' } catch (e) { e.message }")
        assert "TrustedHTML" in refusal, refusal


if __name__ == "__main__":
    browse(*map(Path, sys.argv[1:]))
