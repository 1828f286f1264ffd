// It runs in the trial's copy of the shop. A failed assertion exits with 1.
const { equal } = require("node:assert/strict");
const { total } = require(`${process.cwd()}/cart.cjs`);

equal(total([{ cents: 250, quantity: 3 }, { cents: 99, quantity: 1 }]), 849);
equal(total([]), 0);
