import { describe, expect, test } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { burstAirMs, frameAirMs } from "../../../protocol/airtime.js";
import type { LinkEvent } from "../../../protocol/link-event.js";
import { IpNetwork, type IpConditions } from "../../../src/sim/ip-network.js";
import type { Medium } from "../../../src/sim/medium.js";
import { RadioChannel, type RadioConditions } from "../../../src/sim/radio-channel.js";
import { SeededRandom } from "../../../src/sim/seeded-random.js";
import { VirtualTime } from "../../../src/sim/virtual-time.js";

// At 8000 bit/s a byte takes a millisecond, so with framing this frame takes 100.
const FRAME = Buffer.alloc(96, 1);
const KISS = traitsOf(resolveSettings("kiss", { bitRate: 8000, keyUpMs: 100, mtu: 200, baud: 115_200 }));
const TRANSPARENT = { ...KISS, carrierSense: false };

function attachThree(time: VirtualTime, medium: Medium) {
  const [a, b, c] = ["a", "b", "c"].map((label) => {
    const port = medium.attach(label);
    const events: (LinkEvent & { atMs: number })[] = [];
    port.start((event) => events.push({ ...event, atMs: Math.round(time.nowMs()) }));
    const frames = () => events.filter((event) => event.kind === "frame");
    return Object.assign(port, { events, frames, heardAt: () => frames().map(({ atMs }) => atMs) });
  });
  return { time, a: a!, b: b!, c: c! };
}

function radios(traits = KISS, conditions: RadioConditions = {}) {
  const time = new VirtualTime();
  const air = new RadioChannel(traits, { persist: 1, ...conditions }, time, new SeededRandom(1));
  return { air, ...attachThree(time, air) };
}

function hosts(conditions: IpConditions = {}) {
  const time = new VirtualTime();
  const lan = new IpNetwork(traitsOf(resolveSettings("udp")), conditions, time, new SeededRandom(1));
  return { lan, ...attachThree(time, lan) };
}

describe("a radio channel", () => {
  test("keys up once for all that is queued, and each frame is heard at its end", async () => {
    const { time, air, a, b } = radios({ ...KISS, tailMs: 30 });
    a.transmit([FRAME, FRAME, Buffer.alloc(201)]);
    time.after(250, () => a.transmit([FRAME]));
    await time.runFor(1000);
    expect([b.heardAt(), a.heardAt()]).toEqual([[200, 300, 400], []]);
    expect(air.total()).toMatchObject({ bursts: 1, airBytes: 300, airtimeMs: 430, oversize: 1, received: 6 });
  });

  test.each([
    [19, [], 2],
    [21, [200, 401], 0],
  ])("takes one slot to show a carrier: a second TNC starts %d ms later", async (laterMs, heard, collisions) => {
    const { time, a, b, c } = radios();
    a.transmit([FRAME]);
    time.after(laterMs, () => b.transmit([FRAME]));
    await time.runFor(1000);
    expect(c.heardAt()).toEqual(heard);
    expect(c.counters.collisions).toBe(collisions);
    expect(a.frames().length + b.frames().length).toBe(heard.length);
  });

  test("makes a TNC wait on average what its traits say", async () => {
    const { time, a, b } = radios(KISS, { persist: 0.25 });
    for (let burst = 0; burst < 1000; burst++) time.after(burst * 2000, () => a.transmit([FRAME]));
    await time.runFor(2_000_000);
    const meanMs = b.heardAt().reduce((sum, atMs) => sum + (atMs % 2000) - 200, 0) / 1000;
    expect(Math.abs(meanMs - KISS.accessMs)).toBeLessThan(8);
  });

  test("lets hidden stations collide at the one between them", async () => {
    const { time, air, a, b, c } = radios();
    air.setRange([
      [a, b],
      [b, c],
    ]);
    a.transmit([FRAME]);
    time.after(150, () => c.transmit([FRAME]));
    await time.runFor(1000);
    expect([b.heardAt(), b.counters.collisions, a.heardAt()]).toEqual([[350], 1, []]);
  });

  test("shows a transparent radio a carrier from the first byte to the end, and does not hold it back", async () => {
    const { time, a, b, c } = radios(TRANSPARENT);
    a.transmit([FRAME, FRAME]);
    await time.runFor(1000);
    expect(b.events.filter(({ kind }) => kind === "carrier")).toMatchObject([
      { busy: true, atMs: 101 },
      { busy: false, atMs: 300 },
    ]);
    a.transmit([FRAME, FRAME]);
    time.after(210, () => b.transmit([FRAME]));
    await time.runFor(1000);
    expect(c.heardAt()).toEqual([200, 300, 1200, 1410]);
  });

  test("pads a burst to whole interleaver blocks, and frames are heard as their block ends", async () => {
    const traits = { ...TRANSPARENT, blockMs: 250 };
    const { time, a, b } = radios(traits);
    a.transmit([FRAME, FRAME, FRAME]);
    await time.runFor(1000);
    expect(b.heardAt()).toEqual([350, 350, 600]);
    expect(a.counters.airtimeMs).toBe(burstAirMs(traits, 3 * frameAirMs(traits, FRAME.length)));
  });

  test("can count the cable at both ends", async () => {
    const { time, a, b } = radios({ ...KISS, mtu: 96, cableMs: 40 }, { cable: true });
    a.transmit([FRAME]);
    await time.runFor(1000);
    expect(b.heardAt()).toEqual([280]);
  });

  test.each([
    ["loss", { loss: 0.2 }, 0.8, false],
    ["bit errors", { bitErrorRate: 1e-3 }, (1 - 1e-3) ** 800, false],
    ["fading", { fading: { clearMs: 4000, fadeMs: 1000 } }, 0.78, true],
  ])("loses the expected share to %s", async (_, conditions, share, inRuns) => {
    const { time, a, b } = radios(KISS, conditions);
    for (let frame = 0; frame < 10_000; frame++) time.after(frame * 100, () => a.transmit([FRAME]));
    await time.runFor(1_100_000);
    const heard = b.heardAt();
    expect(Math.abs(heard.length / 10_000 - share)).toBeLessThan(0.04);
    expect(heard.some((atMs, index) => atMs - heard[index - 1]! > 3000)).toBe(inRuns);
  });

  test("is silent once what the radio held has left, and goes on receiving", async () => {
    const { time, a, b } = radios();
    let quietMs = 0;
    a.transmit([FRAME]);
    void a.silence(true).then(() => (quietMs = time.nowMs()));
    a.transmit([FRAME]);
    time.after(500, () => b.transmit([FRAME]));
    await time.runFor(1000);
    expect([quietMs, b.heardAt(), a.heardAt()]).toEqual([200, [200], [700]]);
  });

  test("carries nothing across a partition until it is mended, and drops what a story picks", async () => {
    const { time, air, a, b, c } = radios();
    air.partition([a, b]);
    a.transmit([FRAME]);
    await time.runFor(1000);
    air.mend();
    air.dropNext({ from: a });
    a.transmit([FRAME, FRAME]);
    await time.runFor(1000);
    expect([b.heardAt(), c.heardAt(), air.dropped.length]).toEqual([[200, 1300], [1300], 1]);
  });
});

describe("an IP network", () => {
  test("sends to the configured peers, or to an address that was heard", async () => {
    const { time, a, b, c } = hosts({ delayMs: 30, peers: { a: ["b"] } });
    a.transmit([FRAME]);
    await time.runFor(100);
    expect([b.frames(), c.frames()]).toMatchObject([[{ from: "a", atMs: 30 }], []]);
    a.transmit([FRAME], "c");
    await time.runFor(100);
    expect([b.heardAt(), c.heardAt()]).toEqual([[30], [130]]);
  });

  test("paces datagrams at its rate and drops those that overflow its buffer", async () => {
    const { time, a, b } = hosts({ delayMs: 0, pathBitRate: 8000, bufferMs: 250 });
    a.transmit(Array(5).fill(Buffer.alloc(72)), "b");
    await time.runFor(1000);
    expect([b.heardAt(), b.counters.lost]).toEqual([[100, 200, 300], 2]);
  });

  test.each([
    ["reordering", (heard: string[], sent: string[]) => heard.join() !== sent.join() && heard.length === 100],
    ["duplication", (heard: string[]) => heard.some((frame, index) => frame === heard[index - 1])],
    ["replay", (heard: string[]) => heard.length > 100 && new Set(heard).size === 100],
    ["damage", (heard: string[], sent: string[]) => heard.some((frame) => !sent.includes(frame))],
  ])("can be given %s", async (impairment, shows) => {
    const { time, a, b } = hosts({ [impairment]: 0.2 });
    const sent = Array.from({ length: 100 }, (_, serial) => `frame ${serial}`);
    for (const text of sent) a.transmit([Buffer.from(text)], "b");
    await time.runFor(1000);
    const heard = b.frames().map(({ bytes }) => bytes.toString());
    expect(shows(heard, sent)).toBe(true);
  });
});
