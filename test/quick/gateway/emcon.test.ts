import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { KnownDevice } from "../../../firmware-bridge/link/known-device.js";
import type { Link } from "../../../firmware-bridge/link/link.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { StreamLink } from "../../../firmware-bridge/stream/stream-link.js";
import { systemClock } from "../../../src/gateway/clock.js";
import { heldFile } from "../../../src/gateway/emcon-file.js";
import type { HeldEntry } from "../../../src/gateway/emcon-held.js";
import { Emcon, type EmconState } from "../../../src/gateway/emcon.js";
import { FakeCable } from "../../rigs/drivers/fake-cable.js";
import { createRadioLink } from "../../rigs/drivers/links.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

useVirtualTime();

/** Keeps what it is given for `holdMs`, or without that until the test clears `isFull`. */
class Device extends FakeCable {
  isFull = false;

  constructor(private readonly holdMs?: number) {
    super();
  }

  link(): Link {
    const { holdMs } = this;
    const traits = traitsOf(resolveSettings("transparent", {}));
    const createModem = () => {
      const modem = {
        splitter: { unfinishedBytes: 0 },
        holdMs,
        drainedAtMs: -Infinity,
        mayHold: holdMs === undefined ? false : undefined,
        hear: () => 0,
        send: () => {
          if (holdMs === undefined) modem.mayHold = this.isFull = true;
          else modem.drainedAtMs = performance.now() + holdMs;
        },
        close: () => clearInterval(asking),
      };
      const asking = setInterval(() => (modem.mayHold &&= this.isFull), 1000);
      return modem;
    };
    const link = new StreamLink(traits, new KnownDevice("fake", "tcp modem:1"), this.open, createModem, { warn() {} });
    onTestFinished(() => link.close());
    return Object.assign(link, { endpoint: "tcp modem:1" });
  }
}

function newDisk() {
  const disk = { state: { station: false, links: [] } as EmconState, entries: [] as HeldEntry[], writes: 0 };
  return Object.assign(disk, {
    emcon: { read: () => disk.state, write: (state: EmconState) => void (disk.state = state) },
    held: { read: () => disk.entries, write: (entries: HeldEntry[]) => void ((disk.entries = entries), disk.writes++) },
  });
}

/** The part of a gateway that keeps EMCON. */
async function gateway(first: Record<string, Link>, disk = newDisk()) {
  const links = new Map<string, Link>();
  const logged: string[] = [];
  const note = (_: object, text: string) => void logged.push(text);
  const emcon = new Emcon(
    { ...disk, clock: systemClock, log: { info: note, warn: note, error: note } },
    links,
    () => {},
  );
  const closeLinks = () => Promise.all([...links.values()].map((link) => link.close()));
  const load = async (next: Record<string, Link>) => {
    await closeLinks();
    links.clear();
    for (const [name, link] of Object.entries(next)) links.set(name, link);
    emcon.restore(links.keys());
    for (const link of links.values()) link.start(() => {});
    await pass(0);
  };
  await load(first);
  const kill = async () => (emcon.stop(), closeLinks());
  return {
    emcon,
    disk,
    logged,
    load,
    kill,
    stop: () => kill().then(() => emcon.linksClosed()),
    send(name = "hf") {
      const frames = [Buffer.alloc(50)];
      emcon.beforeSending(links.get(name)!, frames);
      links.get(name)!.transmit(frames);
    },
    /** The answer, and how many whole seconds it took. */
    async order(params: { on?: boolean; link?: string } = {}) {
      let answer: object | undefined;
      emcon.call({ on: true, announce: false, ...params }, (given) => (answer = given));
      let seconds = 0;
      for (await pass(0); !answer && seconds < 1000; seconds++) await pass(1000);
      return { ...answer, seconds };
    },
  };
}

const about = (least: number, most = least + 2) => expect.toSatisfy((value: number) => value >= least && value <= most);
const named = (link: string, words: string) => ({ link, reason: expect.stringContaining(words) });

describe("a device that keeps frames for a minute", () => {
  async function given() {
    const device = new Device(60_000);
    const station = await gateway({ hf: device.link() });
    station.send();
    await pass(10_000);
    return { device, station };
  }

  test("is waited for while its cable is out, and info and the log say so", async () => {
    const { device, station } = await given();
    device.unplug();
    station.emcon.call({ on: true, announce: false }, () => {});
    await pass(20_000);
    expect(station.emcon.doubts().notSilent).toEqual([{ ...named("hf", "may still send"), waitMs: 30_000 }]);
    expect(await station.order()).toEqual({ result: { silent: ["hf"] }, seconds: about(30) });
    expect(station.emcon.doubts().notSilent).toBeUndefined();
    expect(station.logged).toEqual([expect.stringContaining("not yet silent"), "link is silent under EMCON"]);
  });

  test.each([["hf"], ["renamed"], []])("is waited for after a reload that leaves the links %j", async (...names) => {
    const { device, station } = await given();
    await station.load(Object.fromEntries(names.map((name) => [name, device.link()])));
    expect(await station.order()).toEqual({ result: { silent: names }, seconds: about(50) });
    await station.kill();
    expect(vi.getTimerCount()).toBe(0);
  });

  test("is waited for after a reload in the middle of the wait", async () => {
    const { device, station } = await given();
    setTimeout(() => void station.load({ hf: device.link() }), 5000);
    let answeredAtMs = 0;
    const orderedAtMs = performance.now();
    station.emcon.call({ on: true, announce: false }, () => (answeredAtMs = performance.now()));
    await pass(100_000);
    expect(answeredAtMs - orderedAtMs).toEqual(about(50_000, 52_000));
  });

  test.each([
    ["stop", about(50)],
    ["kill", about(60, 77)],
  ] as const)("is waited for after a %s, with its link or without, and then no more", async (end, seconds) => {
    for (const names of [["hf"], []]) {
      const { device, station } = await given();
      await station[end]();
      const start = () => gateway(Object.fromEntries(names.map((name) => [name, device.link()])), station.disk);
      const next = await start();
      expect(await next.order()).toEqual({ result: { silent: names }, seconds });
      await next.kill();
      expect(await (await start()).order()).toEqual({ result: { silent: names }, seconds: 0 });
    }
  });

  test.each([
    ["damaged", (path: string) => writeFileSync(path, "[{")],
    [
      "not written",
      (path: string) => {
        const file = heldFile(path, () => {});
        file.write([]);
        file.write([{ forMs: 1n } as never]);
      },
    ],
  ])("is waited for as long as any modem if the record was %s, and only once", async (_, spoil) => {
    const path = join(tempDir(), "emcon.held");
    spoil(path);
    const disk = { ...newDisk(), held: heldFile(path, () => {}) };
    for (const seconds of [about(660), 0]) {
      const station = await gateway({ hf: new Device(60_000).link() }, disk as never);
      expect(await station.order()).toEqual({ result: { silent: ["hf"] }, seconds });
      await station.kill();
    }
  });

  test("costs one write to disk, however many bursts it is given", async () => {
    const { station } = await given();
    for (let burst = 0; burst < 100; burst++) await pass(3000).then(() => station.send());
    expect(station.disk.writes).toBe(1);
  });

  test("is not called silent if the order is lifted or the gateway stops meanwhile", async () => {
    const { station } = await given();
    setTimeout(() => station.emcon.call({ on: false, announce: false }, () => {}), 5000);
    expect(await station.order()).toMatchObject({ result: { silent: [], notSilent: [named("hf", "lifted")] } });
    setTimeout(() => void station.stop(), 5000);
    expect(await station.order()).toEqual({ seconds: 1000 });
  });
});

describe("a device that keeps frames until the channel clears", () => {
  async function given() {
    const device = new Device();
    const station = await gateway({ hf: device.link() });
    station.send();
    return { device, station };
  }

  test("is silent once it is empty", async () => {
    const { device, station } = await given();
    setTimeout(() => (device.isFull = false), 90_000);
    expect(await station.order()).toEqual({ result: { silent: ["hf"] }, seconds: about(90) });
  });

  test("is named if that takes too long, and only until it is empty", async () => {
    const { device, station } = await given();
    const notSilent = [named("hf", "still holds frames")];
    expect(await station.order()).toEqual({ result: { silent: [], notSilent }, seconds: about(150) });
    await pass(3_600_000);
    expect(station.emcon.doubts().notSilent).toEqual(notSilent);
    device.isFull = false;
    await pass(2000);
    expect([station.emcon.doubts().notSilent, station.logged.at(-1)]).toEqual([
      undefined,
      "link is silent under EMCON",
    ]);
  });

  test.each(["unplugged", "removed"])("is named for ten minutes after it is %s", async (how) => {
    const { device, station } = await given();
    if (how === "removed") await station.load({});
    else device.unplug();
    const notSilent = [named("hf", "Switch")];
    expect(await station.order()).toEqual({ result: { silent: [], notSilent }, seconds: about(0, 17) });
    await pass(570_000);
    expect(station.emcon.doubts().notSilent).toEqual(notSilent);
    await pass(31_000);
    expect(station.emcon.doubts()).toEqual(how === "removed" ? {} : { unproven: [named("hf", "out of reach")] });
  });

  test("is asked again by the next gateway", async () => {
    const { device, station } = await given();
    await station.kill();
    const next = await gateway({ hf: device.link() }, station.disk);
    setTimeout(() => (device.isFull = false), 40_000);
    expect(await next.order()).toEqual({ result: { silent: ["hf"] }, seconds: about(40) });
  });
});

describe("a KISS modem", () => {
  const kiss = (settings = {}) =>
    Object.assign(
      createRadioLink(resolveSettings("kiss", settings), new FakeCable().open, () => {}),
      { endpoint: "/dev/tnc" },
    );

  test("that cannot say whether it is empty is waited out, and named as unproven", async () => {
    const station = await gateway({ hf: kiss(), other: new Device(0).link() });
    station.send();
    const result = { silent: ["hf", "other"], unproven: [named("hf", "has not said")] };
    expect(await station.order()).toEqual({ result, seconds: about(3) });
    expect(station.logged.at(-1)).toContain("not proven silent");
    expect(await station.order({ on: false })).toEqual({ result: { silent: [] }, seconds: 0 });
    await station.kill();
  });

  test.each(["stop", "kill"] as const)("that owes a report is not called silent after a %s", async (end) => {
    const station = await gateway({ hf: kiss({ ackMode: true }) });
    station.send();
    await station[end]();
    const next = await gateway({ hf: kiss({ ackMode: true }) }, station.disk);
    expect(await next.order()).toMatchObject({ result: { silent: [], notSilent: [named("hf", "holds frames")] } });
    await next.kill();
  });
});

test("a device that transmits by itself is named, and does not hide the links that are silent", async () => {
  const beaconing = Object.assign(new Device(0).link(), { endpoint: "/dev/sik", transmitsByItself: "Switch it off." });
  const station = await gateway({ hf: new Device(0).link(), sik: beaconing });
  expect(await station.order({ link: "hf" })).toEqual({ result: { silent: ["hf"] }, seconds: 0 });
  const notSilent = [{ link: "sik", reason: "Switch it off." }];
  expect(await station.order()).toEqual({ result: { silent: ["hf"], notSilent }, seconds: 0 });
  expect(await station.order({ on: false })).toEqual({ result: { silent: [] }, seconds: 0 });
});
