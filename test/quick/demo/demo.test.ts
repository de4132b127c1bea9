import { test } from "vitest";
import { expectCleanInterruptAt } from "../../rigs/demo/demo.js";

test.each(["Three gateways share"])("Ctrl-C at %j leaves nothing behind", (line) => expectCleanInterruptAt(line));
