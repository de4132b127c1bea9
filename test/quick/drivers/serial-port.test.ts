import { EventEmitter } from "node:events";
import { beforeEach, expect, test, vi } from "vitest";
import { linkFor, watch } from "../../rigs/drivers/links.js";
import { unhex } from "../../rigs/protocol/hex.js";
import { eventually } from "../../rigs/system/waiting.js";

// A pty has no control lines, so the library is replaced here to see what it is asked.
const library = vi.hoisted(() => ({
  calls: [] as unknown[],
  written: false,
  openError: undefined as Error | undefined,
}));
type Done = (error?: Error) => void;
vi.mock("serialport", () => ({
  SerialPort: class extends EventEmitter {
    open = (done: Done) => (library.calls.push("open"), done(library.openError));
    close = (done: Done) => (library.calls.push("close"), done());
    set = (flags: object, done: Done) => (library.calls.push(flags), done());
    write = (_: Uint8Array, done: Done) => ((library.written = true), done());
  },
}));
beforeEach(() => void Object.assign(library, { calls: [], written: false, openError: undefined }));

const device = "/dev/null";
const [KEYED, UNKEYED] = [true, false].map((rts) => ({ rts, dtr: true }));

test("RTS is lowered after opening and before closing, always with both flags", async () => {
  const { link, until } = watch(linkFor("vhf-rts", { device, keyUpMs: 20_000 }));
  await until(/^up$/);
  link.transmit([unhex("01")]);
  await eventually(() => expect(library.calls).toContainEqual(KEYED));
  await link.close();
  expect(library.calls).toEqual(["open", UNKEYED, KEYED, UNKEYED, "close"]);
});

test("under EMCON a port that keys the radio is opened only when that ends, or if the link allows it", async () => {
  const link = linkFor("vhf-rts", { device });
  await link.silence(true);
  const { until } = watch(link);
  await until(/stays closed during radio silence/);
  expect(library.calls).toEqual([]);
  await link.silence(false);
  await until(/^up$/);

  const allowed = linkFor("vhf-rts", { device, openUnderEmcon: true });
  await allowed.silence(true);
  await watch(allowed).until(/^up$/);
});

test.each([
  ["Error: Permission denied, cannot open /dev/null", "denied"],
  ["Error Resource temporarily unavailable Cannot lock port", "busy"],
  ["Error: No such device or address, cannot open /dev/null", "absent"],
  ["Error: Invalid argument setting custom baud rate of 111", "refused"],
])("%s is %s", async (message, fault) => {
  library.openError = new Error(message);
  const { events, until } = watch(linkFor("kiss", { device }));
  await until(/./);
  expect(events).toMatchObject([{ kind: "down", fault }]);
});

const LORA = { frequencyHz: 869_525_000 };

test.each<[string, object, object[]]>([
  ["kiss", {}, [UNKEYED]],
  ["transparent", {}, [UNKEYED]],
  ["sik", {}, [UNKEYED]],
  ["kiss", { rts: "high" }, []],
  ["sik", { rts: "high" }, []],
  ["rnode", LORA, []],
  ["meshcore", LORA, []],
])("%s with %j leaves RTS high only if it needs that", async (profile, settings, changes) => {
  const link = linkFor(profile, { device, ...settings });
  watch(link);
  await eventually(() => expect(library.written).toBe(profile !== "transparent"));
  await eventually(() => expect(library.calls).toEqual(["open", ...changes]));
});

test("under EMCON an unknown board has both lines low, until it is spoken to", async () => {
  const link = linkFor("rnode", { device, ...LORA });
  await link.silence(true);
  watch(link);
  await eventually(() => expect(library.calls).toEqual(["open", { rts: false, dtr: false }]));
  await link.silence(false);
  await eventually(() => expect(library.written).toBe(true));
  expect(library.calls.slice(2)).toEqual([KEYED]);
});
