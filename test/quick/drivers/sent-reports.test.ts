import { describe, expect, test, vi } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { decodeAx25 } from "../../../firmware-bridge/kiss/ax25.js";
import { decodeKiss, encodeKiss, FEND } from "../../../firmware-bridge/kiss/kiss-framing.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { Splitter } from "../../../firmware-bridge/stream/splitter.js";
import { Transmitter } from "../../../src/engine/link/radio/transmitter.js";
import { channelOf } from "../../../src/engine/neighbours/channel.js";
import { attach, FakeCable } from "../../rigs/drivers/fake-cable.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";

useVirtualTime();

/** A modem that keeps its frames until `sendAll`. It has ACKMODE, and Dire Wolf's count of the frames with a header. */
class Tnc extends FakeCable {
  queue: { frame: Buffer; tag?: Uint8Array }[] = [];
  version = "DIREWOLF 1.6";
  private readonly splitter = new Splitter(FEND, 10_000);

  sendAll() {
    for (const { tag } of this.queue.splice(0)) if (tag) this.say(encodeKiss(12, tag));
  }

  protected override receive(data: Uint8Array) {
    this.splitter.push(data, (piece) => {
      const { type, payload } = decodeKiss(piece)!;
      if (type === 0) this.queue.push({ frame: Buffer.from(payload) });
      if (type === 12) this.queue.push({ frame: Buffer.from(payload.subarray(2)), tag: payload.subarray(0, 2) });
      if (type !== 6) return;
      const counted = this.queue.filter(({ frame }) => frame.findIndex((byte) => byte & 1) === 13);
      const count = `TXBUF:${counted.reduce((sum, { frame }) => sum + frame.length, 0)}`;
      this.say(encodeKiss(6, Buffer.from(Buffer.from(payload).toString() === "TNC:" ? this.version : count)));
    });
  }
}

const FRAMES = [1, 2, 3].map((byte) => Buffer.alloc(100, byte));
const AX25 = { ax25: true, callSign: "N0CALL" };

async function given(profile: string, overrides = {}, tnc = new Tnc()) {
  const attached = await attach(tnc, profile, overrides);
  attached.link.transmit(FRAMES);
  await pass(0);
  const quiet = vi.fn();
  const order = () => void attached.link.silence(true).then(() => quiet(attached.link.notSilent()));
  const reported = () => attached.events.flatMap((event) => (event.kind === "sent" ? [event.frame] : []));
  return { tnc, quiet, order, reported, ...attached };
}

test("ACKMODE reports each frame, passes over a stray tag, and makes up for a lost report", async () => {
  const { tnc, reported, link } = await given("kiss", { ackMode: true });
  expect(tnc.queue.map(({ frame }) => frame)).toEqual(FRAMES);
  const [high, low] = tnc.queue[0]!.tag!;
  tnc.say(encodeKiss(12, Uint8Array.of(high! ^ 0x80, low!)));
  expect(reported()).toEqual([]);
  tnc.queue.splice(1, 1);
  tnc.sendAll();
  expect([reported(), link.device().bytesUnframed]).toEqual([[FRAMES[0], FRAMES[2]], 0]);
});

test("with ACKMODE, silence waits as long as the modem does, and no longer", async () => {
  const { tnc, quiet, order, story } = await given("kiss", { ackMode: true });
  order();
  await pass(90_000);
  expect(quiet).not.toHaveBeenCalled();
  tnc.sendAll();
  await pass(100);
  expect([quiet.mock.calls, story()]).toEqual([[[undefined]], ["up"]]);
});

test("a modem that never reports is named as stalled and as not silent, and its link starts again", async () => {
  const { tnc, link, quiet, order, story, states, reported } = await given("kiss", { ackMode: true });
  order();
  await pass(160_000);
  expect([story(), states()[1]]).toEqual([["up", "stalled", "up"], expect.stringContaining("did not say")]);
  expect(quiet.mock.calls).toEqual([[expect.stringContaining("hold")]]);
  await link.silence(false);
  link.transmit([FRAMES[1]!]);
  await pass(0);
  tnc.sendAll();
  expect(reported()).toEqual([FRAMES[1]]);
});

test("ACKMODE is refused for Dire Wolf", () => {
  expect(() => resolveSettings("direwolf", { ackMode: true })).toThrow("Dire Wolf has no ACKMODE");
});

describe.each([{}, AX25])("Dire Wolf with %j", (settings) => {
  test("is silent only once a marker behind its frames has gone, however many it drops first", async () => {
    const { tnc, link, quiet, order } = await given("direwolf", settings);
    await pass(600);
    expect(tnc.queue).toHaveLength(3);
    order();
    for (let minute = 0; minute < 3; minute++) await pass(60_000).then(() => tnc.queue.shift());
    await pass(1000);
    expect(tnc.queue.map(({ frame }) => decodeAx25(frame)?.destination)).toEqual(["SPEECH"]);
    expect([quiet.mock.calls, link.notSilent()]).toEqual([[[expect.stringContaining("holds")]], expect.any(String)]);
    tnc.sendAll();
    await pass(1000);
    expect(link.notSilent()).toBeUndefined();
  });

  test("is silent within a second on a clear channel, and then gets no more", async () => {
    const { tnc, quiet, order } = await given("direwolf", settings);
    await pass(10_000);
    order();
    await pass(100).then(() => tnc.sendAll());
    await pass(900);
    expect(quiet.mock.calls).toEqual([[undefined]]);
    const { written } = tnc;
    await pass(600_000);
    expect(tnc.written).toEqual(written);
  });
});

test("a marker that has gone says nothing of frames that were given after it", async () => {
  const { tnc, link, quiet, order } = await given("direwolf");
  void link.silence(true);
  await pass(100);
  await link.silence(false);
  link.transmit(FRAMES);
  order();
  tnc.queue.splice(0, 4);
  await pass(60_000);
  expect(quiet).not.toHaveBeenCalled();
});

test("another modem under Dire Wolf's profile gets no marker, which it would transmit, and is named", async () => {
  const { tnc, quiet, order } = await given("direwolf", {}, Object.assign(new Tnc(), { version: "" }));
  tnc.sendAll();
  order();
  await pass(160_000);
  expect([tnc.queue, quiet.mock.calls]).toEqual([[], [[expect.stringContaining("set direWolf to false")]]]);
});

test("a Dire Wolf that still holds frames after a disconnection is asked again under EMCON", async () => {
  const { tnc, link, quiet, order } = await given("direwolf");
  await pass(600);
  tnc.unplug();
  order();
  tnc.pluggedIn = true;
  await pass(160_000);
  expect(quiet.mock.calls).toEqual([[expect.stringContaining("still holds frames")]]);
  tnc.sendAll();
  await pass(60_000);
  expect(link.notSilent()).toBeUndefined();
});

test.each([
  ["kiss", 500, 0],
  ["direwolf", 0, 0],
  ["direwolf", 500, 400],
])("a frame that %s is given %i ms into a burst counts %i ms more for a key-up", (profile, atMs, keyUpMs) => {
  const timers = { nowMs: 0 };
  const channel = channelOf(traitsOf(resolveSettings(profile)));
  const transmitter = new Transmitter({ timers, channel } as never, undefined);
  transmitter["book"](200);
  timers.nowMs = atMs;
  expect(transmitter["book"](200).addedMs).toBeCloseTo(channel.airMs(200) + keyUpMs);
});
