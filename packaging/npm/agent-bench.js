#!/usr/bin/env node
// Runs the binary for this platform, with the same arguments, streams, signals and exit status.
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const platform = `${process.platform}-${process.arch}`;
const binaries = path.join(__dirname, "binaries");
const binary = path.join(binaries, platform, process.platform === "win32" ? "agent-bench.exe" : "agent-bench");

function fail(cause) {
  console.error(`error: ${cause}; build agent-bench from its source with Rust instead`);
  process.exit(1);
}

if (!fs.existsSync(binary)) {
  fail(`this package has no binary for ${platform}, only for ${fs.readdirSync(binaries).join(", ")}`);
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`the binary for ${platform} does not start here (${error.code})`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + os.constants.signals[signal]));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // On Windows the console tells the binary itself, and `kill` would give it no time to finish.
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
