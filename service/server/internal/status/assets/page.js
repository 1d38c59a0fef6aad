// Signs in, and polls. The token travels only in a header, and is kept only for this tab.

import { tenantCard } from "./cards.js";
import { update } from "./dom.js";
import { clock, plural } from "./format.js";

const KEY = "cedar-token";
const byId = (id) => document.getElementById(id);
let polling = new AbortController();
let latest = null; // the last status that arrived

function notify(text, stale = false) {
  update(byId("notice"), [new Text(text)]);
  byId("notice").hidden = !text;
  document.body.classList.toggle("stale", stale);
}

function notifyStale(cause) {
  notify(`${cause} ${latest ? `These figures are from ${clock(latest.now)}. ` : ""}Trying again.`, true);
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).trim()}.`;

function show(status) {
  latest = status;
  const running = status.tenants.flatMap((tenant) => tenant.jobs).filter((job) => job.state === "running").length;
  const scope = status.operator ? `${plural(status.tenants.length, "tenant")}, ` : "";
  byId("summary").textContent = `${scope}${plural(running, "job")} running · shares kept by ${status.method}`;
  const busyFirst = status.tenants.toSorted((a, b) => (b.jobs.length > 0) - (a.jobs.length > 0));
  update(byId("tenants"), busyFirst.map((tenant) => tenantCard(tenant, status.now)));
  notify(status.draining ? "The server is shutting down. It admits no new job, and those that still run will be interrupted." : "");
}

function signOut(reason) {
  polling.abort();
  latest = null;
  sessionStorage.removeItem(KEY);
  byId("tenants").replaceChildren();
  byId("summary").textContent = "";
  byId("sign-in").hidden = false;
  byId("sign-out").hidden = true;
  byId("token").focus();
  notify(reason);
}

const request = (method, path) =>
  fetch(path, {
    method,
    headers: { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` },
    signal: AbortSignal.any([polling.signal, AbortSignal.timeout(5000)]),
  });

async function poll() {
  const response = await request("GET", "api/status");
  if (response.ok) show(await response.json());
  else if (response.status === 401) signOut(sentence(await response.text()));
  else if (response.status === 429) notifyStale(`The server is up, but refuses this token's requests for now. ${sentence(await response.text())}`);
  else notifyStale(`The server answers with status ${response.status}.`);
}

async function stop(card) {
  const [name, id] = ["h3", ".id"].map((part) => card.querySelector(part).textContent);
  if (!confirm(`Stop ${name} (${id})? Its client will fail, and will not resume.`)) return;
  try {
    const response = await request("POST", `api/jobs/${id}/cancel`);
    if (!response.ok) throw new Error(await response.text());
  } catch (error) {
    alert(`The job was not stopped: ${error.message}`);
  }
}

async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) return signOut("That is not a token: it has spaces or unusual characters.");
  const { signal } = (polling = new AbortController());
  sessionStorage.setItem(KEY, token);
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = false;
  while (!signal.aborted) {
    try {
      if (!document.hidden) await poll();
    } catch {
      if (!signal.aborted) notifyStale(latest?.draining ? "The server has shut down." : "The server does not answer.");
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(byId("token").value.trim());
  byId("token").value = "";
});
byId("tenants").addEventListener("click", ({ target }) => target.matches(".stop") && stop(target.closest(".job")));
byId("sign-out").addEventListener("click", () => signOut(""));

const kept = sessionStorage.getItem(KEY);
if (kept) signIn(kept);
else signOut("");
