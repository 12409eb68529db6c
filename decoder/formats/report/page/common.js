/* exported data, byId, element, duration, moment, count, percent, sumOf, command, showTip, hideTip */
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Names come from other people's processes. They enter the page only here, and only as text nodes.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function duration(ns) {
  const units = ["ns", "µs", "ms", "s"];
  let unit = 0;
  for (; ns >= 999.5 && unit < units.length - 1; unit++) ns /= 1000;
  return `${ns.toFixed(unit ? (ns < 9.995) + (ns < 99.95) : 0)} ${units[unit]}`;
}

// As --from, --to and --at take it.
const moment = (ns) => `${(ns / 1e9).toFixed(9)}s`;
const count = (number) => number.toLocaleString("en-US");
const sumOf = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);

function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.1 ? "<0.1%" : `${share.toFixed(share < 9.95 && share ? 1 : 0)}%`;
}

function command(name, ...words) {
  const path = data.bundle.startsWith("-") ? `./${data.bundle}` : data.bundle;
  const quoted = /^[\w./@%+,:-]+$/.test(path) ? path : `'${path.split("'").join("'\\''")}'`;
  return ["flightpt", name, quoted, ...words].join(" ");
}

function showTip(event, ...lines) {
  const tip = byId("tip");
  tip.replaceChildren(...lines.map((line) => element("div", "", line)));
  tip.hidden = false;
  tip.style.left = "0";
  const left = Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 8);
  const fitsBelow = event.clientY + 18 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(left, 0)}px`;
  tip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - 10 - tip.offsetHeight}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}
