// The drawings: a bar, throughput over time, and a plan's graph.

import { html, svg } from "./dom.js";
import { count, duration, percent } from "./format.js";

export const bar = (fraction) =>
  svg("svg", { class: "bar", "aria-hidden": true }, svg("rect", { width: percent(Math.min(fraction, 1)), height: "100%" }));

// The least round number that is at least n, and whose half is round too.
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * power >= n);
}

// Points are pairs of a time and a rate. The time axis ends now.
export function throughput(points, now) {
  if (points.length < 2) return html("p", "chart empty quiet", "Measuring throughput…");
  const span = Math.max(now - points[0][0], 1);
  const peak = Math.max(...points.map(([, rate]) => rate));
  const top = roundUp(Math.max(peak, 1));
  const xs = points.map(([time]) => (100 - (100 * (now - time)) / span).toFixed(2));
  const line = points.map(([, rate], i) => `${xs[i]},${(100 - (100 * rate) / top).toFixed(2)}`).join(" ");
  const label = `Samples per second over ${duration(span)}, at most ${count(peak)}`;
  return html("figure", "chart",
    html("div", "rates quiet", [top, top / 2, 0].map((rate) => html("span", "", count(rate)))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
      svg("polygon", { points: `${xs[0]},100 ${line} ${xs.at(-1)},100` }),
      svg("polyline", { points: line })),
    html("figcaption", "quiet",
      [`${duration(span)} ago`, "samples per second", "now"].map((text) => html("span", "", text))));
}

function kernel(k) {
  const measured = k.runs_in !== "index";
  return html("li", k.bottleneck ? "bottleneck" : "",
    html("div", "node",
      k.steps.map((step) => html("div", "line", html("span", "step", step), step === k.cached && html("span", "tag good", "cached"))),
      html("div", "quiet", [k.runs_in, k.steps.length > 1 && "fused", k.output].filter((part) => part).join(" · ")),
      measured && html("div", "share", bar(k.share), percent(k.share)),
      k.bottleneck && html("span", "tag warn", "bottleneck")));
}

export const graph = (plan) => html("ol", "graph", plan.map(kernel));
