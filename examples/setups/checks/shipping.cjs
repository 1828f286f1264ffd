const { deepEqual } = require("node:assert/strict");
const { shipping } = require(`${process.cwd()}/cart.cjs`);

deepEqual([0, 4999, 5000].map((cents) => shipping(cents)), [0, 499, 0]);
