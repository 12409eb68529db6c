/* global data, byId, element, duration, moment, percent, sumOf, command, showTip, hideTip */
/* exported Lanes */

const PROCESS_COLORS = [
  "#4e79d9", "#f0932b", "#3aa876", "#a469d6", "#24b0c7",
  "#e070a8", "#9aab35", "#b07c57", "#7f8fe8", "#d9b52c",
];
const OTHER_COLOR = "#98a0b0";
const GUTTER = 64;
const AXIS = 22;
const NARROWEST_WINDOW_NS = 20;

// The processes that ran, busiest first. Each thread gets its process as `owner`.
function groupProcesses() {
  const byKey = new Map();
  for (const thread of data.threads.filter(({ idle }) => !idle)) {
    const name = `${thread.process} ${thread.pid}`;
    if (!byKey.has(name)) byKey.set(name, { name, ns: 0 });
    thread.owner = byKey.get(name);
    thread.owner.ns += thread.on_cpu_ns;
  }
  const processes = [...byKey.values()].sort((a, b) => b.ns - a.ns);
  processes.forEach((process, rank) => (process.color = PROCESS_COLORS[rank] || OTHER_COLOR));
  return processes;
}

// A band is [start, length, owner, count]. Those of a lane are in time order and do not overlap.
function bandsBetween(bands, from, to) {
  const firstWhere = (holds) => {
    let [low, high] = [0, bands.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (holds(bands[middle])) high = middle;
      else low = middle + 1;
    }
    return low;
  };
  return bands.slice(firstWhere(([start, length]) => start + length >= from), firstWhere(([start]) => start > to));
}

function hatching(pen, color) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const tilePen = tile.getContext("2d");
  tilePen.fillStyle = color;
  for (let i = 0; i < 6; i++) tilePen.fillRect(i, 5 - i, 1, 1);
  return pen.createPattern(tile, "repeat");
}

class Lanes {
  constructor() {
    this.canvas = byId("lanes");
    this.pen = this.canvas.getContext("2d");
    this.pitch = Math.max(13, Math.min(28, Math.floor(420 / data.lanes.length)));
    this.canvas.style.height = `${AXIS + this.pitch * data.lanes.length}px`;
    this.fillLegend(groupProcesses());
    this.listen();
    this.zoom(data.from_ns, data.to_ns);
  }

  fillLegend(processes) {
    const all = (data.to_ns - data.from_ns) * data.lanes.length;
    const share = (ns) => element("span", "quiet", percent(ns, all));
    const entry = (tag, kind, color, ...text) => {
      const key = element("span", `key ${kind}`);
      key.style.backgroundColor = color;
      return byId("legend").appendChild(element(tag, "", key, ...text));
    };
    const buttons = processes.slice(0, PROCESS_COLORS.length).map((process, rank) => {
      const button = entry("button", "", process.color, process.name, share(process.ns));
      button.onclick = () => {
        this.chosen = this.chosen === process ? null : process;
        buttons.forEach((other, i) => other.setAttribute("aria-pressed", i === rank && Boolean(this.chosen)));
        this.draw();
      };
      return button;
    });
    const others = processes.slice(PROCESS_COLORS.length);
    const idle = data.threads.filter((thread) => thread.idle);
    if (others.length) entry("span", "", OTHER_COLOR, `${others.length} more`, share(sumOf(others, "ns")));
    if (idle.length) entry("span", "idle", "", "idle", share(sumOf(idle, "on_cpu_ns")));
    if (data.gaps.some((gap) => gap.count)) entry("span", "gap", "", "gap");
  }

  listen() {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = [event.offsetX, event.offsetX];
    };
    canvas.onpointermove = (event) => {
      if (!this.drag) return this.describe(event);
      hideTip();
      this.drag[1] = event.offsetX;
      return this.draw();
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      const [left, right] = (this.drag || [0, 0]).sort((a, b) => a - b);
      this.drag = null;
      if (right - left > 3) this.zoom(this.timeAt(left), this.timeAt(right));
      else this.draw();
    };
    canvas.onpointerleave = hideTip;
    canvas.ondblclick = byId("lanes-reset").onclick = () => this.zoom(data.from_ns, data.to_ns);
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  zoom(from, to) {
    this.from = Math.max(data.from_ns, Math.floor(Math.min(from, data.to_ns - NARROWEST_WINDOW_NS)));
    this.to = Math.min(data.to_ns, Math.max(Math.ceil(to), this.from + NARROWEST_WINDOW_NS));
    const whole = this.from === data.from_ns && this.to === data.to_ns;
    byId("lanes-reset").disabled = byId("window-command").hidden = whole;
    byId("window-command").textContent = command("calls", "--from", moment(this.from), "--to", moment(this.to));
    this.draw();
  }

  showCall(call) {
    this.call = call;
    this.zoom(call.start_ns - call.duration_ns / 2, call.start_ns + call.duration_ns * 1.5);
    this.canvas.scrollIntoView({ block: "nearest" });
  }

  get pixelsPerNs() {
    return (this.canvas.clientWidth - GUTTER) / Math.max(this.to - this.from, 1);
  }

  timeAt(x) {
    return this.from + (x - GUTTER) / this.pixelsPerNs;
  }

  xOf(ns) {
    return GUTTER + (Math.min(Math.max(ns, this.from), this.to) - this.from) * this.scale;
  }

  extentOf([start, length]) {
    return [this.xOf(start), this.xOf(start + length) - this.xOf(start)];
  }

  describe(event) {
    const lane = data.lanes[Math.floor((event.offsetY - AXIS) / this.pitch)];
    if (!lane || event.offsetX < GUTTER) return hideTip();
    const ns = this.timeAt(event.offsetX);
    const [turn] = bandsBetween(lane.turns, ns, ns);
    const [gap] = bandsBetween(lane.gaps, ns - 2 / this.scale, ns + 2 / this.scale);
    const extent = ([start, length, , number], what) =>
      `${number > 1 ? `the longest of ${number} ${what} in ` : ""}${duration(length)} from ${moment(start)}`;
    const lines = [];
    if (turn) {
      const thread = data.threads[turn[2]];
      lines.push(thread.idle ? "idle" : `${thread.comm} (tid ${thread.tid}, pid ${thread.pid})`, extent(turn, "turns"));
    }
    if (gap) lines.push(`gap: ${data.gaps[gap[2]].cause}`, extent(gap, "gaps"));
    return lines.length ? showTip(event, ...lines) : hideTip();
  }

  draw() {
    const { canvas, pen } = this;
    const style = getComputedStyle(canvas);
    this.color = (name) => style.getPropertyValue(`--${name}`);
    this.scale = this.pixelsPerNs;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    this.drawAxis();
    data.lanes.forEach((lane, row) => this.drawLane(lane, AXIS + row * this.pitch, this.pitch - 3));
    if (this.call) this.shade(this.xOf(this.call.start_ns), this.xOf(this.call.start_ns + this.call.duration_ns));
    if (this.drag) this.shade(...this.drag);
    for (const { time_ns: ns } of data.marks) if (ns >= this.from && ns <= this.to) this.drawMark(this.xOf(ns));
  }

  drawAxis() {
    const { pen } = this;
    const rough = Math.max(130 / this.scale, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.7);
    const [unit, unitNs] = this.to >= 2e9 ? ["s", 1e9] : this.to >= 2e6 ? ["ms", 1e6] : ["µs", 1e3];
    const decimals = Math.max(0, Math.ceil(Math.log10(unitNs / step) - 1e-9));
    pen.fillStyle = this.color("quiet");
    for (let ns = Math.ceil(this.from / step) * step; ns <= this.to; ns += step) {
      const [x, text] = [Math.round(this.xOf(ns)), `${(ns / unitNs).toFixed(decimals)} ${unit}`];
      pen.fillRect(x, 4, 1, AXIS - 7);
      if (x + 4 + pen.measureText(text).width < this.canvas.clientWidth) pen.fillText(text, x + 4, 9);
    }
  }

  drawLane(lane, top, height) {
    const { pen } = this;
    pen.fillStyle = this.color("quiet");
    pen.fillText(`${data.per_thread ? "Lane" : "CPU"} ${lane.number}`, 0, top + height / 2 + 1, GUTTER - 4);
    pen.fillStyle = this.color("well");
    pen.fillRect(GUTTER, top, this.canvas.clientWidth - GUTTER, height);
    const gaps = bandsBetween(lane.gaps, this.from, this.to).map((band) => this.extentOf(band));
    pen.fillStyle = hatching(pen, this.color("alarm"));
    for (const [left, width] of gaps) pen.fillRect(left, top, width, height);
    for (const turn of bandsBetween(lane.turns, this.from, this.to)) this.drawTurn(turn, top, height);
    pen.globalAlpha = 1;
    pen.fillStyle = this.color("alarm");
    for (const [left, width] of gaps) pen.fillRect(left, top + height - 3, Math.max(width, 1), 3);
  }

  drawTurn(turn, top, height) {
    const { pen } = this;
    const thread = data.threads[turn[2]];
    const [left, width] = this.extentOf(turn);
    if (thread.idle) return;
    pen.globalAlpha = this.chosen && this.chosen !== thread.owner ? 0.15 : 1;
    pen.fillStyle = thread.owner.color;
    pen.fillRect(left, top, width > 6 ? width - 0.7 : Math.max(width, 0.3), height);
    if (width < 30 || pen.measureText(thread.comm).width + 8 > width) return;
    pen.fillStyle = "#fff";
    pen.fillText(thread.comm, left + 4, top + height / 2 + 1);
  }

  shade(from, to) {
    const { pen } = this;
    const height = this.canvas.clientHeight;
    pen.fillStyle = this.color("text");
    for (const x of [from, to]) pen.fillRect(x - 0.5, AXIS - 4, 1, height);
    pen.fillRect(from, AXIS - 5, to - from, 2);
    pen.globalAlpha = 0.08;
    pen.fillRect(from, AXIS - 4, to - from, height);
    pen.globalAlpha = 1;
  }

  drawMark(x) {
    this.pen.fillStyle = this.color("alarm");
    this.pen.fillRect(Math.min(x - 1, this.canvas.clientWidth - 2), 12, 2, this.canvas.clientHeight);
    this.pen.fill(new Path2D(`M${x - 6} 11h12l-6 9z`));
  }
}
