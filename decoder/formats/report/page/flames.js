/* global data, byId, element, duration, count, percent, showTip, hideTip */
/* exported Flames */

const FLAME_PITCH = 18;
const NARROWEST_FLAME = 1.5;

const weight = (amount) => (data.timed ? duration(amount) : `${count(amount)} instructions`);

// A row is [depth, name, self, kernel], and follows its caller. A name can be the index of the row that has it.
function growTree(withIdle) {
  const root = { name: "all", depth: 0, self: 0, total: 0, callees: [] };
  const path = [root];
  const nodes = [];
  for (const [depth, name, self, kernel] of data.flames) {
    const text = typeof name === "string" ? name : data.flames[name][1];
    const caller = depth === 0 && text === "[idle]" && !withIdle ? { callees: [] } : path[depth];
    const node = { name: text, depth: depth + 1, self, total: self, kernel, caller, callees: [] };
    caller.callees.push(node);
    nodes.push((path[depth + 1] = node));
  }
  for (const node of nodes.reverse()) {
    node.caller.total += node.total;
    node.callees.sort((a, b) => b.total - a.total);
  }
  root.callees.sort((a, b) => b.total - a.total);
  return root;
}

// Warm for user code and cool for the kernel. A name has the same shade wherever it is.
function flameColor({ name, depth, kernel }) {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 40); i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
  if (depth < 2 || name.startsWith("[")) return `hsl(222 14% ${depth < 2 ? 82 : 76}%)`;
  if (kernel) return `hsl(${190 + (hash % 34)} 66% ${73 + (hash % 7)}%)`;
  return `hsl(${18 + (hash % 28)} 92% ${67 + (hash % 9)}%)`;
}

// The weight of the stacks that hold a matching frame, each counted once.
function matchingWeight(top, matches) {
  let sum = 0;
  for (const work = [top]; work.length; ) {
    const node = work.pop();
    if (matches(node)) sum += node.total;
    else node.callees.forEach((callee) => work.push(callee));
  }
  return sum;
}

class Flames {
  constructor() {
    this.area = byId("flames");
    this.area.onclick = ({ target }) => target.flame && this.focus(target.flame);
    this.area.onpointermove = (event) => (event.target.flame ? this.describe(event, event.target.flame) : hideTip());
    this.area.onpointerleave = hideTip;
    byId("flames-search").oninput = () => this.draw();
    byId("flames-idle").onchange = () => this.grow();
    byId("flames-idle").parentNode.hidden = !data.flames.some(([, name]) => name === "[idle]");
    addEventListener("resize", () => this.draw());
    this.grow();
  }

  grow() {
    this.root = growTree(byId("flames-idle").checked);
    this.focus(this.root);
  }

  focus(node) {
    this.top = node;
    hideTip();
    this.draw();
  }

  describe(event, node) {
    const share = percent(node.total, this.root.total);
    showTip(event, node.name, `${weight(node.total)}, ${share} of all`, `${weight(node.self)} in itself`);
  }

  // Each box is [node, left, width], in shares of the graph's width.
  layOut() {
    const narrowest = NARROWEST_FLAME / Math.max(this.area.clientWidth, 1);
    const boxes = [[this.top, 0, 1]];
    for (const [node, start] of boxes) {
      let left = start;
      for (const callee of node.callees) {
        const width = callee.total / (this.top.total || 1);
        if (width >= narrowest) boxes.push([callee, left, width]);
        left += width;
      }
    }
    for (let node = this.top.caller; node; node = node.caller) boxes.push([node, 0, 1]);
    return boxes;
  }

  draw() {
    const wanted = byId("flames-search").value.trim().toLowerCase();
    const matches = (node) => node !== this.root && node.name.toLowerCase().includes(wanted);
    const pixels = this.area.clientWidth;
    const boxes = document.createDocumentFragment();
    let deepest = 0;
    for (const [node, left, width] of this.layOut()) {
      const box = boxes.appendChild(element("div", "", width * pixels > 24 ? node.name : ""));
      box.classList.toggle("above", node.depth < this.top.depth);
      box.classList.toggle("match", Boolean(wanted) && matches(node));
      box.flame = node;
      Object.assign(box.style, {
        left: `${100 * left}%`,
        width: `${100 * width}%`,
        top: `${node.depth * FLAME_PITCH}px`,
        background: flameColor(node),
      });
      deepest = Math.max(deepest, node.depth);
    }
    this.area.replaceChildren(boxes);
    this.area.style.height = `${(deepest + 1) * FLAME_PITCH}px`;
    this.area.classList.toggle("searching", Boolean(wanted));
    byId("flames-status").textContent = wanted
      ? `${percent(matchingWeight(this.top, matches), this.top.total)} of what is shown matches.`
      : `${weight(this.top.total)}${data.timed ? " on CPUs" : ""}, from every call. Click a frame to zoom.`;
  }
}
