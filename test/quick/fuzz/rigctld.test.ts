import assert from "node:assert/strict";
import { Duplex } from "node:stream";
import { vi } from "vitest";
import { LinkError } from "../../../firmware-bridge/link/link-error.js";
import { Rigctld } from "../../../firmware-bridge/rig/rigctld.js";
import { Tuner } from "../../../firmware-bridge/rig/tuner.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { fuzz } from "../../rigs/fuzz/fuzz.js";
import { mutateBytes } from "../../rigs/fuzz/mutate.js";

const far = vi.hoisted(() => ({ socket: undefined as unknown }));
vi.mock("../../../firmware-bridge/link/dial.js", () => ({ dial: async () => far.socket }));

useVirtualTime();

const SETTINGS = { address: "127.0.0.1:4532", frequencyHz: 7_100_000, mode: "pktusb", passbandHz: 2700 } as const;
const ANSWERS: Record<string, string> = { "\\chk_vfo": "0\n", f: "7100000\n", m: "PKTUSB\n2700\n" };
const STRAYS = ["RPRT 0\n", "RPRT -11\n", "RPRT -5\n", "CHKVFO 1\n", `${"9".repeat(400)}\n`, `${"A".repeat(400)}\n0\n`];
const COMMAND = /^(\\chk_vfo|(f|m|F|M|T)( currVFO)?( 7100000| PKTUSB 2700| 0)?)\n$/;

fuzz("rigctld's answers", 20, (random) => ({
  async feed() {
    const written: string[] = [];
    const socket = (far.socket = new Duplex({
      read() {},
      write(line, _, taken) {
        written.push(String(line));
        let bytes: Uint8Array = Buffer.from(ANSWERS[String(line).split(/\s/)[0]!] ?? "RPRT 0\n");
        if (random.chance(0.1)) bytes = Buffer.from(random.pick(STRAYS));
        if (random.chance(0.1)) bytes = mutateBytes(random, [bytes]);
        const cut = random.integer(0, bytes.length);
        for (const chunk of [bytes.subarray(0, cut), bytes.subarray(cut)]) {
          queueMicrotask(() => socket.emit("data", Buffer.from(chunk)));
        }
        taken();
      },
    }));
    const server = await Rigctld.connect(SETTINGS.address, new AbortController().signal, () => {});
    const dialogue = async () => {
      await server.greet();
      await server.order("unkey the radio", "T", 0);
      return new Tuner(server, SETTINGS).tune();
    };
    const outcome = dialogue().catch((error: unknown) => error);
    await pass(60_000);
    const result = await outcome;
    for (const line of written) assert.match(line, COMMAND);
    if (!(result instanceof Error)) return true;
    assert(result instanceof LinkError, result);
    assert.match(result.message, /^[ -~]{1,400}$/);
    assert.doesNotMatch(result.message, /undefined|NaN|Infinity/);
    return false;
  },
}));
