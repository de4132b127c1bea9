#!/usr/bin/env node
import { checkInvocation } from "./invocation.js";
import { createProgram } from "./program.js";
import { warn } from "../terminal/terminal.js";

// As in `wilco outbox | head`. Whoever needs to know that a write arrived waits for its callback.
process.stdout.on("error", () => undefined);
process.stderr.on("error", () => undefined);

try {
  checkInvocation();
  await createProgram().parseAsync();
} catch (error) {
  const { code, message } = error as NodeJS.ErrnoException;
  if (code !== "EPIPE") warn(message);
  process.exitCode = 1;
}
