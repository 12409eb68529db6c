/* global data, byId, element, duration, moment, count, command */
/* exported showSlowest */

const FIRST_ROWS = 6;

// A call is unusual if it took several times as long as its function's habit, and is no trifle beside the worst.
function unusualFirst(calls) {
  const outliers = calls.filter((call) => call.calls >= 5 && call.duration_ns >= 3 * call.others_ns);
  const unusual = outliers.filter((call) => call.duration_ns >= outliers[0].duration_ns / 1000);
  return [...new Set([...unusual, ...calls])];
}

// One delay makes a whole chain of calls slow. Those that fill most of an earlier one join it, as `inner`.
function joinChains(calls, limit) {
  const chains = [];
  for (const call of calls) {
    const outer = chains.find(
      ({ tid, start_ns: start, duration_ns: length }) =>
        tid === call.tid &&
        start <= call.start_ns &&
        call.start_ns + call.duration_ns <= start + length &&
        call.duration_ns >= 0.8 * length
    );
    if (outer) outer.inner.push(call);
    else if (chains.length < limit) chains.push({ ...call, inner: [] });
  }
  return chains;
}

function nameCell(call) {
  const inner = call.inner.map((callee) => ` › ${callee.function}`);
  const cell = element("td", "name", call.function, element("span", "quiet", ...inner));
  cell.title = cell.textContent;
  return cell;
}

function timeSplit(call, longestNs) {
  const onCpu = Math.min(call.on_cpu_ns, call.duration_ns);
  const split = element("div", "split");
  split.title = `${duration(onCpu)} on a CPU, ${duration(call.duration_ns - onCpu)} off`;
  for (const [kind, ns] of [["running", onCpu], ["waiting", call.duration_ns - onCpu]]) {
    split.appendChild(element("span", kind)).style.width = `${(100 * ns) / longestNs}%`;
  }
  return split;
}

function callRow(call, longestNs, choose) {
  const row = element(
    "tr",
    "",
    nameCell(call),
    element("td", "", `${call.comm} ${call.tid}`),
    Object.assign(element("td", "number", element("strong", "", duration(call.duration_ns))), {
      title: `from ${moment(call.start_ns)}`,
    }),
    element("td", "", timeSplit(call, longestNs)),
    element("td", "number", call.calls > 1 ? duration(call.others_ns) : "–"),
    element("td", "number", count(call.calls)),
    element("td", "", element("code", "command", command("why", call.id)))
  );
  row.tabIndex = 0;
  row.onkeydown = (event) => event.key === "Enter" && row.click();
  row.onclick = (event) => {
    if (event.target.matches(".command")) return;
    for (const other of row.parentNode.children) other.classList.toggle("chosen", other === row);
    choose(call);
  };
  return row;
}

function showSlowest(choose) {
  const [order, kernel, search] = ["order", "kernel", "search"].map((name) => byId(`slowest-${name}`));
  let limit = FIRST_ROWS;

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const calls = data.slowest
      .filter((call) => kernel.checked || !call.kernel)
      .filter((call) => `${call.function} ${call.comm} ${call.tid}`.toLowerCase().includes(wanted));
    const chains = joinChains(order.value === "unusual" ? unusualFirst(calls) : calls, limit + 1);
    const shown = chains.slice(0, limit);
    const longestNs = Math.max(1, ...shown.map((call) => call.duration_ns));
    byId("slowest").tBodies[0].replaceChildren(...shown.map((call) => callRow(call, longestNs, choose)));
    byId("slowest-empty").hidden = calls.length > 0;
    byId("slowest-more").hidden = chains.length <= limit;
  }

  kernel.checked = data.slowest.every((call) => call.kernel);
  order.onchange = kernel.onchange = search.oninput = draw;
  byId("slowest-more").onclick = () => {
    limit *= 4;
    draw();
  };
  draw();
}
