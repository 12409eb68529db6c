/* global data, byId, element, duration, moment, count, percent, sumOf, command, Lanes, Flames, showSlowest */

const windowNs = data.to_ns - data.from_ns;
const gapNs = sumOf(data.gaps, "total_ns");

function showHeader() {
  const traced = [data.traces_user && "user", data.traces_kernel && "kernel"].filter(Boolean).join(" and ");
  document.title = `${data.bundle} · flightpt report`;
  byId("bundle").textContent = data.bundle;
  byId("facts").textContent = [
    data.host,
    data.kernel && `Linux ${data.kernel}`,
    data.wall_time.replace(/T(.{12}).*/, " $1 UTC"),
    traced ? `${traced} trace` : "no Intel PT",
    !data.timed && "no time",
    data.picks_threads && "chosen threads only",
    data.source,
  ].filter(Boolean).join(" · ");
  const figures = [
    data.timed && ["window", duration(windowNs)],
    !data.per_thread && ["CPUs", count(data.lanes.length)],
    ["threads", count(data.threads.filter((thread) => !thread.idle).length)],
    ["instructions", count(data.instructions)],
    data.timed && ["in gaps", percent(gapNs, windowNs * data.lanes.length)],
  ];
  for (const [what, value] of figures.filter(Boolean)) {
    byId("figures").append(element("div", "", element("dt", "", what), element("dd", "", value)));
  }
}

function markBanner(mark) {
  const thread = mark.comm && !mark.text.includes(mark.comm) ? ` in ${mark.comm} ${mark.tid}` : "";
  const next = mark.signal ? command("crash") : command("stack", "--at", moment(mark.time_ns));
  return element(
    "div",
    "mark",
    element("strong", "", mark.text),
    element("span", "quiet", `at ${duration(mark.time_ns)}${thread}`),
    element("code", "command", next)
  );
}

function showMarks() {
  const earlier = data.mark_count - data.marks.length;
  byId("marks").append(...data.marks.map(markBanner).reverse());
  if (earlier) byId("marks").append(element("p", "quiet", `And ${count(earlier)} before these.`));
}

function showGaps() {
  const gaps = data.gaps.filter((gap) => gap.count).sort((a, b) => b.total_ns - a.total_ns);
  byId("gaps").hidden = !gaps.length;
  byId("gaps-status").textContent = gaps.length ? "Time for which the instructions are not known." : "None.";
  for (const gap of gaps) {
    byId("gaps").tBodies[0].insertRow().append(
      element("td", "", gap.cause),
      element("td", "number", count(gap.count)),
      element("td", "number", data.timed ? duration(gap.total_ns) : "–"),
      element("td", "number", data.timed ? percent(gap.total_ns, windowNs * data.lanes.length) : "–"),
      Object.assign(element("td", "name", gap.files.join(", ")), { title: gap.files.join("\n") })
    );
  }
}

showHeader();
showMarks();
showGaps();
byId("lanes-section").hidden = !data.timed;
byId("slowest-section").hidden = !data.slowest.length;
byId("flames-section").hidden = !data.flames.length;
if (data.timed) {
  const lanes = new Lanes();
  showSlowest((call) => lanes.showCall(call));
}
new Flames();
