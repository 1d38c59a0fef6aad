// A tenant and its jobs, from the body of /api/status.

import { bar, graph, throughput } from "./charts.js";
import { html } from "./dom.js";
import { bytes, count, duration, percent, plural } from "./format.js";

// A client that waits for less of its time than this would gain nothing from a faster pipeline.
const SATISFIED = 0.05;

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

function bottleneck(job, live) {
  // A wait is counted only once it ends, so a job that delivers nothing seems never to wait.
  const measured = live && job.throughput.at(-1)?.[1] > 0;
  const waits = measured && `the client waits ${percent(job.waiting)} of the time`;
  if (measured && job.waiting < SATISFIED) {
    return figure("slowest", "Bottleneck", "the client", waits);
  }
  const steps = job.plan.find((k) => k.bottleneck)?.steps ?? [job.bottleneck || "–"];
  return figure("slowest", "Bottleneck", steps.length > 1 ? `${steps[0]} + ${steps.length - 1} fused` : steps[0], waits);
}

function jobCard(job, now) {
  const live = job.state === "running";
  const [last, rate] = job.throughput.at(-1) ?? [now, 0];
  const lookups = job.cache_hits + job.cache_misses;
  return html("article", "job",
    html("header", "",
      html("h3", "", job.name || job.id),
      html("span", `tag ${live ? "good" : job.state === "failed" ? "bad" : ""}`, job.state),
      html("span", "quiet", `${job.id} · started ${duration(now - job.started)} ago`)),
    job.error && html("pre", "error", job.error),
    (live || job.samples > 0) && html("div", "progress",
      html("dl", "",
        figure("rate", "Throughput", live ? count(rate) : "–", "samples per second"),
        bottleneck(job, live),
        figure("samples", "Samples", count(job.samples), `${count(job.skipped)} skipped`),
        figure("hits", "Cache hits", lookups ? percent(job.cache_hits / lookups) : "–", `of ${plural(lookups, "lookup")}`)),
      throughput(job.throughput, live ? now : last, live)),
    job.plan.length > 0 && graph(job.plan));
}

export const tenantCard = (tenant, now) =>
  html("section", "tenant card",
    html("header", "", html("h2", "", tenant.name), html("span", "quiet", tenant.running ? "process running" : "no process")),
    html("dl", "quotas",
      figure("cpu", "CPU", `${tenant.cores.toFixed(2)} cores`, `weight ${tenant.weight}`),
      quota(tenant, "memory", "Memory", bytes),
      quota(tenant, "cache", "Cache", bytes),
      quota(tenant, "disk", "Disk", bytes),
      quota(tenant, "pipelines", "Pipelines", count)),
    tenant.jobs.map((job) => jobCard(job, now)));
