// Runs the engine of Perfetto's web UI outside a browser: node perfetto_relay.js FOLDER REQUESTS REPLIES
// Both files hold a TraceProcessorRpcStream.
"use strict";
const { readFileSync, writeFileSync } = require("node:fs");
const { basename, join } = require("node:path");
const { runInThisContext } = require("node:vm");

const [folder, requestsPath, repliesPath] = process.argv.slice(2);

// The engine is a web worker, which fetches its WebAssembly from beside itself.
class LocalRequest {
  open(method, url) {
    this.response = readFileSync(join(folder, basename(url)));
  }
  send() {}
}

Object.assign(globalThis, {
  self: globalThis,
  location: { href: "file:///" },
  importScripts() {},
  XMLHttpRequest: LocalRequest,
});
runInThisContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"));

// With nothing left to wait for, the engine has started.
process.once("beforeExit", () => {
  const replies = [];
  const channel = { postMessage: (reply) => replies.push(Buffer.from(reply)) };

  globalThis.onmessage({ data: channel });
  channel.onmessage({ data: readFileSync(requestsPath) });
  writeFileSync(repliesPath, Buffer.concat(replies));
});
