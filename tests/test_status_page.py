"""The status page in Chromium, against a real server.

The test runs this file as a script, in a network namespace where the browser reaches nothing else.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import servers
from server_calls import Job
from waiting import PATIENCE, wait_for

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"
REFUSED = "The server does not accept this token: it is wrong or revoked."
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
    """Gives vision a job that goes on, one that fails and one that skips, all with markup, and
    speech a job."""

    def run(tenant, name, source, steps, epochs=1000000, **more):
        file = folder / f"{name}.yaml"
        document = {"version": 1, "source": {"image_folder": {"path": str(source)}}, "steps": steps}
        file.write_text(json.dumps(document | more))
        command = [server.engine, "run", file, "--server", server.address]
        command += ["--epochs", str(epochs), "--workers", "1"]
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
    skip = {"skip": {"max_fraction": 1}}
    assert run("vision", "lax", folder / "broken", ["image.decode"], 1, on_error=skip).wait() == 0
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
    expect(job.locator(".cores .value")).to_have_text(re.compile(r"^(?!0\.00)[\d.]+ cores$"))
    expect(job.locator(".held .value")).to_have_text(re.compile(r"\d [KM]iB$"))
    expect(job.locator(".workers .value")).to_have_text("1 of 1")
    expect(page.locator(".error")).to_contain_text(f"class/{MARKUP}.jpg")
    expect(page.locator(".ended header")).to_contain_text([re.compile(r"ended .*\d:\d\d:\d\d")] * 2)
    assert all(row.bounding_box()["height"] < 70 for row in page.locator(".ended").all())
    expect(page.locator(".pipelines")).to_contain_text("1of 3")
    expect(page.locator(".memory")).to_contain_text(re.compile(r"\d MiBof 1 GiB"))
    expect(page.locator("main img, main b")).to_have_count(0)
    assert not re.search("speech|secret", page.content())


def screenshot(page, name):
    if folder := os.environ.get("CEDAR_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def check_stalling_and_stopping(page, expect, server, client):
    def costliest():
        status = json.loads(server.get("/api/status", server.tokens["vision"])[1])
        return status["tenants"][0]["jobs"][0]["bottleneck"]

    wait_for(lambda: costliest() in [MARKUP, "image.to_float"], "cached decoding to count no more")
    job = page.locator(".job", has_text="train")
    page.locator(".skipped summary").click()
    job.locator(".id").click()
    screenshot(page, "running")
    client.send_signal(signal.SIGSTOP)
    with Job(server, "vision"):  # Its card comes before the others.
        expect(page.locator(".stop")).to_have_count(2)
        expect(job.locator(".slowest")).to_contain_text("the clientit has asked for nothing")
    # Both have outlasted the redrawing.
    assert page.evaluate("getSelection().toString()") == job.locator(".id").text_content()
    expect(page.get_by_text(f"class/{MARKUP}.jpg", exact=True)).to_be_visible()

    page.once("dialog", lambda dialog: dialog.dismiss())
    job.get_by_role("button", name="Stop").click()
    assert f"train {MARKUP}.yaml" in [running["name"] for running in server.jobs()]
    page.once("dialog", lambda dialog: dialog.accept())
    job.get_by_role("button", name="Stop").click()
    expect(job.locator("header .tag")).to_have_text("cancelled")
    assert len(server.audit("job cancelled")) == 1
    client.send_signal(signal.SIGCONT)
    assert client.wait() == 1
    expect(page.locator(".cache .value")).to_have_text(re.compile(r"\d [KM]iB$"))


def check_each_trouble_is_named(page, expect, server):
    notice = page.get_by_role("alert")
    issue = [server.engine, "token", "issue", "vision", "--expires", "1ms", "-c", server.file]
    sign_in(page, subprocess.check_output(issue, text=True).strip())
    expect(notice).to_contain_text("The token has expired")

    server.config["limits"] = {"requests_per_second": 1}
    server.reload()
    wait_for(lambda: server.get("/metrics", server.tokens["speech"])[0] == 429)
    sign_in(page, server.tokens["speech"])
    while "requests_per_second" not in notice.text_content():
        server.get("/metrics", server.tokens["speech"])
    expect(notice).not_to_contain_text("does not answer")
    del server.config["limits"]
    server.reload()

    page.set_viewport_size({"width": 420, "height": 300})
    with Job(server, "speech"):
        server.process.terminate()
        expect(notice).to_contain_text("is shutting down")
        page.locator(".job").last.scroll_into_view_if_needed()
    expect(notice).to_contain_text("has shut down. These figures are from")
    assert page.evaluate("scrollY") > 100
    expect(notice).to_be_in_viewport()
    expect(page.locator("#tenants")).to_have_css("filter", "grayscale(1)")
    screenshot(page, "dead")


def browse(engine, images, folder):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE)
    tenant = {"roots": [images, folder / "broken"], "quota": {"memory": "1GiB", "pipelines": 3}}
    (folder / "broken").mkdir()
    with ExitStack() as stack:
        config = {"tenants": {"vision": tenant, "speech": dict(tenant)}}
        config["timeouts"] = {"drain": "1h"}
        server = stack.enter_context(servers.serve(engine, folder, config))
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = stack.enter_context(browser).new_page()
        urls, faults = [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("dialog", lambda dialog: dialog.type == "confirm" or faults.append(dialog.message))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))

        page.goto(f"http://{server.address}/")
        sign_in(page, "wrong")
        expect(page.get_by_role("alert")).to_have_text(REFUSED)
        sign_in(page, server.tokens["vision"])
        client = start_jobs(stack, server, images, folder)
        check_a_tenants_view(page, expect)
        check_stalling_and_stopping(page, expect, server, client)

        page.get_by_role("button", name="Sign out").click()
        expect(page.locator(".tenant")).to_have_count(0)
        sign_in(page, server.operator)
        page.reload()
        expect(page.locator("h2")).to_have_text(["speech", "vision"])

        tokens = [server.operator, *server.tokens.values()]
        server.operator = "replaced"
        server.reload()
        expect(page.get_by_role("alert")).to_have_text(REFUSED)
        expect(page.locator(".tenant")).to_have_count(0)

        check_each_trouble_is_named(page, expect, server)

        assert not faults, faults
        for url in urls:
            assert url.startswith(f"http://{server.address}/"), url
            assert not any(token in url for token in tokens), url
        refusal = page.evaluate("try { document.body.innerHTML = '<b>' } catch (e) { e.message }")
        assert "TrustedHTML" in refusal, refusal


if __name__ == "__main__":
    browse(*map(Path, sys.argv[1:]))
