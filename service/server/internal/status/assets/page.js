// Signs in, and polls. The token travels only in a header, and is kept only for this tab.

import { tenantCard } from "./cards.js";
import { update } from "./dom.js";
import { plural } from "./format.js";

const KEY = "cedar-token";
const byId = (id) => document.getElementById(id);
let polling = new AbortController();

function notify(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = !text;
}

function show(status) {
  const running = status.tenants.flatMap((tenant) => tenant.jobs).filter((job) => job.state === "running").length;
  const scope = status.operator ? `${plural(status.tenants.length, "tenant")}, ` : "";
  byId("summary").textContent = `${scope}${plural(running, "job")} running · shares kept by ${status.method}`;
  const busyFirst = status.tenants.toSorted((a, b) => (b.jobs.length > 0) - (a.jobs.length > 0));
  update(byId("tenants"), busyFirst.map((tenant) => tenantCard(tenant, status.now)));
}

function signOut(reason) {
  polling.abort();
  sessionStorage.removeItem(KEY);
  byId("tenants").replaceChildren();
  byId("summary").textContent = "";
  byId("sign-in").hidden = false;
  byId("sign-out").hidden = true;
  byId("token").focus();
  notify(reason);
}

async function poll(token, signal) {
  const response = await fetch("api/status", {
    headers: { Authorization: `Bearer ${token}` },
    signal: AbortSignal.any([signal, AbortSignal.timeout(10000)]),
  });
  if (response.status === 401) return signOut("That token is wrong or revoked.");
  if (!response.ok) throw new Error(`status ${response.status}`);
  show(await response.json());
  notify("");
}

async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) return signOut("That is not a token: it has spaces or unusual characters.");
  const { signal } = (polling = new AbortController());
  sessionStorage.setItem(KEY, token);
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = false;
  while (!signal.aborted) {
    try {
      if (!document.hidden) await poll(token, signal);
    } catch (error) {
      if (!signal.aborted) notify(`The server does not answer (${error.message}), so these figures are old. Trying again.`);
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(byId("token").value.trim());
  byId("token").value = "";
});
byId("sign-out").addEventListener("click", () => signOut(""));

const kept = sessionStorage.getItem(KEY);
if (kept) signIn(kept);
else signOut("");
