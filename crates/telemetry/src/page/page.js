
const POLL_EVERY = 1000;
const GIVE_UP_AFTER = 5000;
const SEVERITIES = { ok: "All is well", warning: "Being absorbed", critical: "Needs action" };
const TONES = { calm: "green", hot_key: "amber", many_unique_keys: "blue", replica_duplication: "teal", expiry_wave: "violet" };

// Each line is a label, a column of the history and a tone. A rate's columns are counts, shown for a second.
const CHARTS = [
  { title: "Cache hits", unit: "a second", isRate: true, lines: [["Warm", "warm", "green"]] },
  {
    title: "Cold requests", unit: "a second", isRate: true,
    lines: [["Passed", "passed", "blue"], ["Coalesced", "coalesced", "teal"], ["Delayed", "delayed", "amber"],
      ["Stale", "stale", "violet"], ["Refused", "rejected", "red"]],
  },
  { title: "The gate", unit: "requests", lines: [["In a slot", "working", "blue"], ["Queued", "queued", "amber"]] },
  { title: "Followers", unit: "requests", lines: [["All", "waiters", "teal"], ["On one key", "max_waiters", "amber"]] },
  {
    title: "Origin and retries", unit: "a second", isRate: true,
    lines: [["Requests", "origin_requests", "blue"], ["Failed", "origin_failures", "red"],
      ["Own retries", "origin_retries", "amber"], ["Clients' retries", "client_retries", "violet"]],
  },
  {
    title: "Time", unit: "mean, in ms",
    lines: [["Wait", "wait_ms", "amber"], ["Fill", "fill_ms", "blue"], ["Transform", "transform_ms", "violet"]],
  },
];

const toneOf = (kind) => TONES[kind] ?? "red";
const byId = (id) => document.getElementById(id);
const sum = (counts) => Object.values(counts).reduce((all, count) => all + count, 0);
const percent = (part, whole) => (whole ? `${number((100 * part) / whole)}%` : "–");
const size = (bytes) => (bytes >= 2 ** 30 ? `${number(bytes / 2 ** 30)} GiB` : `${Math.round(bytes / 2 ** 20)} MiB`);

let report, earlier, chosenZone, isPaused = false;

// Leaves alone what has not changed, so that a key can be selected and a button keeps the focus.
function show(parent, ...children) {
  children.forEach((child, at) => {
    const old = parent.children[at];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (child.matches("tr, .finding, li.dot") && old.className === child.className) show(old, ...child.children);
    else old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

function findingCard({ kind, severity, title, evidence, action }, at) {
  const advice = action.split("`").map((part, at) => (at % 2 ? html("code", "", part) : part));
  return html("article", `card finding ${severity} is-${kind}`,
    html("h2", "", html("span", "title", title), html("span", "badge", at ? "Also" : SEVERITIES[severity])),
    html("div", "", html("h3", "", `In the last ${report.window_seconds} seconds`),
      html("ul", "", ...evidence.map((sentence) => html("li", "", sentence)))),
    html("div", "", html("h3", "", "Do this first"), html("p", "", ...advice)));
}

function tiles({ gate, window: recent, waiters, max_waiters }) {
  const { memory, host, window_seconds: seconds } = report;
  const [all, refused] = [sum(recent.requests), recent.requests.rejected];
  const [now, before] = [host.throttling, earlier?.host.throttling];
  const throttled = now?.periods && before ? [now.throttled_periods - before.throttled_periods, now.periods - before.periods] : [];
  return [
    ["Hit ratio", percent(recent.requests.warm, all), `${number(all)} requests in ${seconds} s`],
    ["Refused", percent(refused, all), `${number(refused)} in ${seconds} s`, refused && "red"],
    ["Slots", `${gate.working} / ${gate.slots}`, `keys in flight: ${gate.keys_in_flight}`, gate.working && gate.working >= gate.slots && "amber"],
    ["Queue", `${gate.queued} / ${gate.queue}`, "waiting for a slot", gate.queued && "amber"],
    ["Followers", number(waiters), `at most ${number(max_waiters)} on one key`],
    ["Origin failures", percent(Math.min(recent.origin_failures, recent.origin_requests), recent.origin_requests),
      `${number(recent.origin_requests)} requests in ${seconds} s`, 20 * recent.origin_failures > recent.origin_requests && "red"],
    ["Resident memory", host.resident_bytes ? size(host.resident_bytes) : "–",
      memory.budget_bytes ? `${size(memory.reserved_bytes)} of ${size(memory.budget_bytes)} reserved` : `in ${host.workers} workers`],
    ["CPU throttled", percent(...throttled), now?.periods ? "of the quota's periods" : "no CPU quota", throttled[0] && "amber"],
  ].map(([label, value, note, tone]) =>
    html("div", `card tile ${tone || ""}`, html("h2", "", label), html("b", "", value), html("small", "", note)));
}

// Each row is a name, its cold requests, and perhaps more numbers.
function showTable(table, heads, rows, total, nothing) {
  if (!rows.length) return show(table, html("tr", "none", html("td", "empty", nothing)));
  show(table, html("tr", "head", ...heads.map((head) => html("th", "", head))), ...rows.map(([name, count, ...rest]) =>
    html("tr", "", html("td", "name", name), ...[number(count), percent(count, total), ...rest].map((cell) => html("td", "", cell)))));
}

// The stretches of the history that had one diagnosis.
function episodes({ time, millis, diagnosis }) {
  const found = [];
  diagnosis.forEach((kind, at) => {
    if (found.at(-1)?.kind !== kind) {
      found.push({ kind, from: time[at] - millis[at], tone: toneOf(kind), label: report.titles[kind] });
    }
    found.at(-1).to = time[at];
  });
  return found;
}

function incidentLine({ kind, from, to, evidence }) {
  const day = report.time - from > 12 * 3600e3 ? `${new Date(from).toLocaleDateString()} ` : "";
  return html("li", `dot ${toneOf(kind)}`,
    html("b", "", report.titles[kind]), html("span", "", ` ${day}${clock(from)} to ${clock(to)}. `), html("small", "", evidence.join(" ")));
}

const currentZone = () => report.zones.find((zone) => zone.name === (chosenZone ?? report.diagnosis.zone)) ?? report.zones[0];

// At least a minute, so that a young history is not stretched.
function timeSpan({ time, millis }) {
  const to = time.at(-1) ?? report.time;
  return { from: Math.min(to - 60000, time.length ? time[0] - millis[0] : to), to };
}

function drawChart(chart) {
  const { history } = currentZone();
  const lines = chart.lines.map(([label, column, tone]) => ({
    label, tone, values: history[column].map((value, at) => (chart.isRate ? (1000 * value) / history.millis[at] : value)),
  }));
  const at = drawLines(chart.plot, timeSpan(history), history.time, lines, chart.title, chart.pointer);
  chart.note.textContent = chart.pointer == null || at < 0 ? chart.unit : `${chart.unit}, at ${clock(history.time[at])}`;
  show(chart.legend, ...lines.map(({ label, tone, values }) => html("span", `dot ${tone}`, `${label} `, html("b", "", number(values[at])))));
}

function zoneButton(zone) {
  const button = html("button", `dot ${zone.findings[0].severity}`, zone.name || "(no gate)");
  button.onclick = () => { chosenZone = zone.name; draw(); };
  return fill(button, { type: "button", "aria-pressed": zone === currentZone() }, []);
}

function draw() {
  if (!report) return;
  byId("about").textContent = `coldgate ${report.version} · ${report.host.workers} workers ·`;
  if (!report.zones.length) return show(byId("findings"), html("p", "card", "This nginx has no limit_cold_zone."));
  const zone = currentZone();
  document.title = `${report.diagnosis.title} · coldgate`;
  show(byId("zones"), ...(report.zones.length > 1 ? report.zones.map(zoneButton) : []));
  show(byId("findings"), ...zone.findings.map(findingCard));
  show(byId("tiles"), ...tiles(zone));

  drawBands(byId("timeline"), timeSpan(zone.history), episodes(zone.history), "Diagnosis over time");
  show(byId("incidents"), ...zone.incidents.map(incidentLine));

  const total = zone.cold_requests_last_minute;
  const keys = zone.hottest_keys.map((it) => [it.key, it.cold_requests, number(it.waiters)]);
  const tenants = zone.hottest_tenants.map((it) => [it.tenant || "(none)", it.cold_requests]);
  showTable(byId("keys"), ["Key", "Cold", "Share", "Waiting"], keys, total, "Nothing has been cold.");
  showTable(byId("tenants"), ["Tenant", "Cold", "Share"], tenants, total, "Nothing has been cold.");
  CHARTS.forEach(drawChart);
}

async function poll() {
  if (!isPaused && !document.hidden) {
    try {
      // An address with a user and password in it may not be fetched, so this one is made without them.
      const response = await fetch(location.origin + location.pathname + location.search, {
        headers: { Accept: "application/json" }, signal: AbortSignal.timeout(GIVE_UP_AFTER),
      });
      if (!response.ok) throw new Error(`status ${response.status}`);
      [earlier, report] = [report, await response.json()];
      byId("link").textContent = "Live";
      document.body.classList.remove("lost");
      draw();
    } catch (error) {
      byId("link").textContent = `No answer${report ? ` since ${clock(report.time)}` : ""}: ${error.message}`;
      document.title = "No answer · coldgate";
      document.body.classList.add("lost");
    }
  }
  setTimeout(poll, POLL_EVERY);
}

for (const chart of CHARTS) {
  Object.assign(chart, { note: html("small", ""), plot: html("div", ""), legend: html("p", "legend") });
  byId("charts").append(html("div", "card", html("h2", "", `${chart.title} `, chart.note), chart.plot, chart.legend));
  const point = (pointer) => { chart.pointer = pointer; if (report?.zones.length) drawChart(chart); };
  chart.plot.onpointermove = (event) => point(event.clientX - chart.plot.getBoundingClientRect().left);
  chart.plot.onpointerleave = () => point(null);
}
byId("server").textContent = location.host;
byId("pause").onclick = () => {
  byId("pause").setAttribute("aria-pressed", (isPaused = !isPaused));
  byId("link").textContent = isPaused ? "Paused" : "Live";
};
addEventListener("resize", draw);
poll();
