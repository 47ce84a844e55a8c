
"use strict";

// Children that are strings become text nodes. Nothing on this page is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, classes, ...children) => fill(document.createElement(tag), classes ? { class: classes } : {}, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const number = (value) => (value == null ? "–" : compact.format(value < 100 ? Math.round(value * 10) / 10 : value));
const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

// The least of 2, 4, 6, 10, 20 and so on that holds the value. Half of each is a round number too.
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 10].map((step) => step * power).find((top) => top >= value);
}

// A plot as wide as `parent`, with the times from `from` to `to` written along its foot.
function frame(parent, { from, to }, height, left, label) {
  const width = parent.clientWidth;
  const x = (time) => left + ((width - left) * (time - from)) / (to - from);
  const plot = svg("svg", { viewBox: `0 0 ${width} ${height + 18}`, role: "img", "aria-label": label });
  for (const [time, anchor] of [[from, "start"], [(from + to) / 2, "middle"], [to, "end"]]) {
    plot.append(svg("text", { x: x(time), y: height + 14, "text-anchor": anchor }, clock(time)));
  }
  parent.replaceChildren(plot);
  return { plot, x, width };
}

// Draws `lines`, each { label, tone, values }. Returns the index of the sample under `pointer`, or else of the last.
function drawLines(parent, span, times, lines, label, pointer) {
  const [height, left, headroom] = [120, 36, 8];
  const { plot, x, width } = frame(parent, span, height, left, label);
  const top = ceiling(Math.max(0, ...lines.flatMap((line) => line.values)));
  const y = (value) => height - ((height - headroom) * value) / top;
  for (const value of [0, top / 2, top]) {
    plot.append(
      svg("line", { class: "rule", x1: left, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, number(value)),
    );
  }
  for (const { tone, values } of lines.filter((line) => line.values.some(Boolean))) {
    const points = values.map((value, at) => `${x(times[at]).toFixed(1)},${y(value ?? 0).toFixed(1)}`);
    // A second with nothing to average leaves a gap, and a lone value is a dash.
    const steps = points.map((point, at) => (values[at] == null ? "" : values[at - 1] == null ? `M${point}m-2,0h2` : `L${point}`));
    if (!values.includes(null)) {
      plot.append(svg("path", { class: `area ${tone}`, d: `M${x(times[0])},${height}L${points.join("L")}V${height}Z` }));
    }
    plot.append(svg("path", { class: `line ${tone}`, d: steps.join("") }));
  }
  if (pointer == null || !times.length) return times.length - 1;
  const at = Math.max(0, times.findLastIndex((time) => x(time) <= pointer));
  plot.append(svg("line", { class: "cursor", x1: x(times[at]), x2: x(times[at]), y1: 0, y2: height }));
  return at;
}

// Draws `bands`, each { from, to, tone, label }, side by side.
function drawBands(parent, span, bands, label) {
  const height = 20;
  const { plot, x } = frame(parent, span, height, 0, label);
  for (const { from, to, tone, label } of bands) {
    const shape = { class: `band ${tone}`, x: x(from), width: x(to) - x(from), height };
    plot.append(svg("rect", shape, svg("title", {}, `${label}, ${clock(from)} to ${clock(to)}`)));
  }
}
