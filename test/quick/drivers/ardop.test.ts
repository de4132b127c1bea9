import { describe, expect, test } from "vitest";
import { ArdopModem } from "../../../firmware-bridge/ardop/ardop-modem.js";
import type { ArdopSettings } from "../../../firmware-bridge/ardop/ardop-settings.js";
import { twoPorts } from "../../../firmware-bridge/ardop/two-ports.js";
import { traitsOf, whyNeverSilent } from "../../../firmware-bridge/families.js";
import { KnownDevice } from "../../../firmware-bridge/link/known-device.js";
import { LinkError } from "../../../firmware-bridge/link/link-error.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import type { OpenPort } from "../../../firmware-bridge/stream/port.js";
import { StreamLink } from "../../../firmware-bridge/stream/stream-link.js";
import { burstAirMs, frameAirMs } from "../../../protocol/airtime.js";
import { SeededRandom } from "../../../src/sim/index.js";
import { FakeArdop } from "../../rigs/drivers/fake-ardop.js";
import { watch } from "../../rigs/drivers/links.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { hex } from "../../rigs/protocol/hex.js";

useVirtualTime();

const BLOCK_MS = 4900;
const settingsWith = (overrides = {}) => resolveSettings("ardop", { callSign: "N0CALL", ...overrides });
const framesOf = (...sizes: number[]) => sizes.map((size, at) => new SeededRandom(size + at).bytes(size));

/** With `rig`, the port has the lines that rigctld would give it. */
async function attach(modem = new FakeArdop(), overrides = {}, { silent = false, isKnown = false } = {}) {
  const keyings: boolean[] = [];
  const cable = { lagMs: 1, cut: () => {} };
  const side =
    (to: "toCommandPort" | "toDataPort", from: "fromCommandPort" | "fromDataPort"): OpenPort =>
    async ({ lost }) => {
      cable.cut = () => lost(new LinkError("absent", "the fake is not there"));
      return {
        name: "The fake",
        write: (bytes, taken) => void setTimeout(() => (taken(), modem[from](bytes)), cable.lagMs),
        onData: (hear) => (modem[to] = (bytes) => void setTimeout(() => hear(bytes), cable.lagMs)),
        close: async () => void (modem[to] = () => {}),
      };
    };
  const ports = twoPorts(side("toCommandPort", "fromCommandPort"), side("toDataPort", "fromDataPort"));
  const lines = { key: async (on: boolean) => void keyings.push(on), cts: async () => false, dcd: async () => false };
  const open: OpenPort = async (...args) => ({ ...(await ports(...args)), ...("rig" in overrides && { lines }) });
  const settings = settingsWith(overrides) as ArdopSettings;
  const known = new KnownDevice("ardop", settings.tcp);
  const link = new StreamLink(traitsOf(settings), known, open, (host) => new ArdopModem(settings, host), {
    warn: () => {},
  });
  if (isKnown) known.assume();
  if (silent) await link.silence(true);
  const watched = watch(link);
  await pass(100);
  const { events } = watched;
  return {
    ...watched,
    link,
    modem,
    cable,
    keyings,
    story: () => events.flatMap((event) => (event.kind === "up" ? "up" : event.kind === "down" ? event.fault! : [])),
    carriers: () => events.flatMap((event) => (event.kind === "carrier" ? event.busy : [])),
    reports: () => events.filter((event) => event.kind === "sent"),
  };
}

async function pair(overrides = {}) {
  const air: FakeArdop[] = [];
  return [await attach(new FakeArdop(air), overrides), await attach(new FakeArdop(air), overrides)] as const;
}

describe("set-up", () => {
  test("puts the modem into broadcast mode, deaf to calls and pings, and transmits nothing", async () => {
    const { modem, story, link } = await attach(undefined, { mode: "4psk.2000.100", callSign: "n0call-7" });
    await pass(600_000);
    expect(modem.settings).toMatchObject({
      PROTOCOLMODE: "FEC",
      FECMODE: "4PSK.2000.100",
      FECID: "FALSE",
      FECREPEATS: "0",
      LISTEN: "FALSE",
      ENABLEPINGACK: "FALSE",
      ARQBW: "2000MAX",
      MYCALL: "N0CALL-7",
    });
    expect([story(), modem.transmitted]).toEqual([["up"], []]);
    expect(link.device()).toMatchObject({ model: "ardopcf 1.0.4.1.3", bytesUnframed: 0 });
  });

  test("names a setting that the modem refuses", async () => {
    const { story, states } = await attach(Object.assign(new FakeArdop(), { refuses: "LEADER" }));
    expect([story(), states()]).toEqual([["refused"], [expect.stringContaining('answers "LEADER 240" with "FAULT')]]);
  });

  test.each([
    ["mute", ""],
    ["garbled", "RPRT -1\n"],
    ["garbled", "VERSION 4.8.7\r"],
  ])("finds a device %s that answers %j, and writes it only the question", async (fault, answer) => {
    const [other, written] = [new FakeArdop(), [] as string[]];
    other.fromCommandPort = other.fromDataPort = (bytes) => {
      written.push(Buffer.from(bytes).toString());
      if (answer) other.toCommandPort(Buffer.from(answer));
    };
    const { story } = await attach(other);
    await pass(60_000);
    expect([story(), new Set(written)]).toEqual([[fault], new Set(["VERSION\r"])]);
  });

  test("refuses to be keyed through rigctld if the modem keys the radio itself", async () => {
    const modem = Object.assign(new FakeArdop(), { keysItself: true });
    const { story, states } = await attach(modem, { rig: {} });
    await pass(21_000);
    expect([story(), states()]).toEqual([["refused"], [expect.stringContaining("keys the radio itself")]]);
  });

  test("finds that another program has taken the modem over", async () => {
    const { modem, story } = await attach();
    modem.takenOver = true;
    await pass(51_000);
    expect(story()).toEqual(["up", "stalled"]);
  });

  test.each([
    [{ callSign: "N" }, "2 to 7 letters"],
    [{ callSign: "N0CALL\rSENDID" }, "2 to 7 letters"],
    [{ mode: "4PSK.500" }, "one of: 4FSK.200.50S"],
    [{ leaderMs: 245 }, "a multiple of 10"],
    [{ tcp: "127.0.0.1:65535" }, "data is on the next one"],
  ])("refuses %j", (overrides, words) => expect(() => settingsWith(overrides)).toThrow(words));
});

describe("sending", () => {
  test("fills each modem frame, with frames that come late too, and reports once the last has ended", async () => {
    const [a, b] = await pair();
    const frames = framesOf(200, 30, 30, 100);
    a.link.transmit(frames.slice(0, 2));
    await pass(3000);
    a.link.transmit(frames.slice(2));
    await pass(3 * BLOCK_MS);
    expect([a.modem.transmitted, a.reports()]).toEqual([[128, 128, 128, 4], []]);
    await pass(BLOCK_MS);
    expect(b.frames()).toEqual(frames.map(hex));
    expect(a.reports()).toEqual([{ kind: "sent", frame: frames[3], keyedMs: 4 * 4460 }]);
    expect(a.modem.faults).toEqual([]);
  });

  test.each([
    ["4FSK.500.100", 240],
    ["4PSK.2000.100", 240],
    ["4FSK.2000.600S", 600],
  ])("in %s with a leader of %i ms, a burst takes as long as is reckoned", async (mode, leaderMs) => {
    const { link, reports } = await attach(undefined, { mode, leaderMs });
    const traits = traitsOf(settingsWith({ mode, leaderMs }));
    const reckonedMs = burstAirMs(traits, 3 * frameAirMs(traits, 500));
    link.transmit(framesOf(500, 500, 500));
    await pass(0.98 * reckonedMs);
    expect(reports()).toHaveLength(0);
    await pass(0.04 * reckonedMs);
    expect(reports()).toHaveLength(1);
  });

  test("sends a frame that crosses the news of the last burst's end", async () => {
    const [a, b] = await pair();
    const frames = framesOf(40, 50);
    a.cable.lagMs = 50;
    a.link.transmit([frames[0]!]);
    while (a.modem.transmitted.length === 0 || a.modem.isKeyed) await pass(20);
    a.link.transmit([frames[1]!]);
    await pass(2 * BLOCK_MS);
    expect([b.frames(), a.reports().map(({ frame }) => frame)]).toEqual([frames.map(hex), frames]);
  });

  test("waits for the end of another station's burst, which would have emptied the modem", async () => {
    const [a, b] = await pair();
    const [theirs, ours] = framesOf(300, 40);
    a.link.transmit([theirs!]);
    await pass(2000);
    b.link.transmit([ours!]);
    await pass(4 * BLOCK_MS);
    expect([a.frames(), b.frames(), b.carriers()]).toEqual([[hex(ours!)], [hex(theirs!)], [true, false]]);
  });

  test("passes on the orders to key, and unkeys by closing if the modem never does", async () => {
    const { link, modem, keyings, story } = await attach(undefined, { rig: {} });
    link.transmit(framesOf(200));
    await pass(3 * BLOCK_MS);
    expect(keyings).toEqual([true, false, true, false]);
    modem.say("PTT TRUE");
    await pass(20_100);
    expect(story()).toEqual(["up", "stalled"]);
  });

  test("charges the modem's own call sign to the next burst", async () => {
    const { link, modem, reports } = await attach();
    for (const frame of framesOf(40, 41)) {
      link.transmit([frame]);
      await pass(560_000);
    }
    expect(modem.transmitted).toEqual([47, "ID", 48, "ID"]);
    expect(reports()[1]!.keyedMs).toBeGreaterThanOrEqual(4460 + 1800);
  });
});

describe("receiving", () => {
  test.each(["missed", "damaged"] as const)("a %s modem frame costs only the frames in it", async (fate) => {
    const [a, b] = await pair();
    const frames = framesOf(100, 100, 100, 100, 100);
    b.modem.fates.push("good", fate);
    a.link.transmit(frames);
    await pass(6 * BLOCK_MS);
    expect(b.frames()).toEqual([0, 3, 4].map((at) => hex(frames[at]!)));
    expect(b.carriers().at(-1)).toBe(false);
  });

  test.each(["BUSY TRUE", "NEWSTATE FECRCV "])("a %j that never ends does not block the link", async (line) => {
    const { modem, carriers, link } = await attach();
    modem.say(line);
    link.transmit(framesOf(40));
    await pass(13_000);
    expect([carriers(), modem.transmitted]).toEqual([[true, false], [47]]);
  });
});

describe("EMCON", () => {
  test.each([0, 5, 200, 2000, 5000])("ordered %i ms into a burst, it waits for one modem frame at most", async (ms) => {
    const { link, modem, story } = await attach();
    link.transmit(framesOf(500, 500));
    await pass(ms);
    let confirmed: { isKeyed: boolean; frames: number } | undefined;
    void link.silence(true).then(() => (confirmed = { isKeyed: modem.isKeyed, frames: modem.transmitted.length }));
    await pass(BLOCK_MS + 100);
    expect(confirmed?.isKeyed).toBe(false);
    await link.silence(false);
    await pass(60_000);
    expect([modem.transmitted.length, story(), link.notSilent()]).toEqual([confirmed!.frames, ["up"], undefined]);
  });

  test("empties a modem that went on sending without its host", async () => {
    const { link, modem, cable, story } = await attach();
    link.transmit(framesOf(500, 500));
    await pass(1000);
    cable.cut();
    void link.silence(true);
    await pass(120_000);
    expect([modem.transmitted, story(), link.notSilent()]).toEqual([[128], ["up", "absent", "up"], undefined]);
  });

  test("writes nothing to a modem that is not known, and sets up one that is", async () => {
    const stranger = await attach(undefined, {}, { silent: true });
    const known = await attach(undefined, {}, { silent: true, isKnown: true });
    await pass(60_000);
    expect([stranger.story(), stranger.modem.commands, known.story()]).toEqual([["emcon"], [], ["up"]]);
  });

  test("can silence the modem's own call sign only where rigctld keys the radio", () => {
    const reasons = [{}, { rig: { keying: false } }, { rig: {} }].map((each) => whyNeverSilent(settingsWith(each)));
    expect(reasons).toEqual([expect.stringContaining("call sign"), expect.stringContaining("call sign"), undefined]);
  });
});
