// A tenant and its jobs, from the body of /api/status.

import { bar, graph, throughput } from "./charts.js";
import { html, withId } from "./dom.js";
import { bytes, clock, count, duration, percent, plural } from "./format.js";

const figure = (classes, name, value, ...details) =>
  html("div", classes, html("dt", "quiet", name), html("dd", "value", value), html("dd", "quiet", details));

function quota(tenant, key, name, format) {
  const { used, limit } = tenant.quotas[key];
  const refused = tenant.refusals?.[key] ? `, enforced ${plural(tenant.refusals[key], "time")}` : "";
  if (!limit) return figure(key, name, format(used), `no limit${refused}`);
  // A cache is meant to be full.
  const tight = key !== "cache" && used >= 0.9 * limit;
  return figure(tight ? `${key} tight` : key, name, format(used), `of ${format(limit)}${refused}`, bar(used / limit));
}

function bottleneck(job) {
  // A wait is counted only once it ends, so a job that delivers nothing seems never to wait.
  let detail = job.samples_per_second > 0 && `the client waits ${percent(job.waiting)} of the time`;
  if (job.plan.length === 0) detail = "it has not got past reading its source or trying its first samples";
  if (job.client_idle >= 2) detail = `it has asked for nothing for ${duration(job.client_idle)}`;
  return figure("slowest", "Bottleneck", job.client_bound ? "the client" : job.bottleneck || "–", detail);
}

const title = (job) => [
  html("h3", "", job.name || job.id),
  html("span", `tag ${{ running: "good", failed: "bad", disconnected: "warn" }[job.state] ?? ""}`, job.state),
  html("code", "id quiet", job.id),
];

const skipped = (job) =>
  job.skipped_keys.length > 0 &&
  html("details", "skipped",
    html("summary", "warn", `${plural(job.skipped, "sample")} skipped`),
    html("pre", "", job.skipped_keys.join("\n")));

function runningJob(job, now) {
  const lookups = job.cache_hits + job.cache_misses;
  return withId(`job-${job.id}`, html("article", "job",
    html("header", "", title(job),
      html("span", "quiet", `started ${duration(now - job.started)} ago`),
      html("button", "stop", "Stop")),
    html("div", "progress",
      html("dl", "",
        figure("cores", "CPU", `${job.cores.toFixed(2)} cores`),
        figure("held", "Memory", bytes(job.memory)),
        figure("workers", "Workers", `${job.active_workers} of ${job.workers}`),
        figure("rate", "Throughput", count(job.samples_per_second), `samples per second, ${count(job.samples)} in all`),
        figure("hits", "Cache hits", lookups ? percent(job.cache_hits / lookups) : "–", `of ${plural(lookups, "lookup")}`),
        bottleneck(job)),
      throughput(job.throughput, now)),
    job.plan.length > 0 && graph(job.plan),
    skipped(job),
    job.error && html("pre", "error", job.error)));
}

const endedJob = (job) =>
  withId(`ended-${job.id}`, html("article", "job ended",
    html("header", "", title(job),
      html("span", "quiet", `ended ${clock(job.ended)}, after ${duration(job.ended - job.started)} and ${plural(job.samples, "sample")}`)),
    job.error && html("details", "cause", html("summary", "", job.error.split("\n", 2).join(":")), html("pre", "error", job.error)),
    skipped(job)));

export const tenantCard = (tenant, now) =>
  withId(`tenant-${tenant.name}`, html("section", "tenant card",
    html("header", "", html("h2", "", tenant.name), html("span", "quiet", tenant.running ? "process running" : "no process")),
    html("dl", "quotas",
      figure("cpu", "CPU", `${tenant.cores.toFixed(2)} cores`, `weight ${tenant.weight}`),
      quota(tenant, "memory", "Memory", bytes),
      quota(tenant, "cache", "Cache", bytes),
      quota(tenant, "disk", "Disk", bytes),
      quota(tenant, "pipelines", "Pipelines", count)),
    tenant.jobs.map((job) => (job.state === "running" ? runningJob(job, now) : endedJob(job)))));
