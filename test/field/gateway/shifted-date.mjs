// Preloaded into one process, it shifts that process's wall clock by the milliseconds that a file holds at the moment.
import { readFileSync } from "node:fs";
import { env } from "node:process";

const now = Date.now;
Date.now = () => now() + Number(readFileSync(env.SHIFT_FILE, "utf8"));
globalThis.Date = new Proxy(Date, {
  construct: (Real, given) => (given.length > 0 ? new Real(...given) : new Real(Real.now())),
});
