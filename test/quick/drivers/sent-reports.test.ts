import { expect, test, vi } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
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
  private readonly splitter = new Splitter(FEND, 10_000);

  sendAll() {
    for (const { tag } of this.queue.splice(0)) if (tag) this.say(encodeKiss(12, tag));
  }

  protected override receive(data: Uint8Array) {
    this.splitter.push(data, (piece) => {
      const { type, payload } = decodeKiss(piece)!;
      if (type === 0) this.queue.push({ frame: Buffer.from(payload) });
      if (type === 12) this.queue.push({ frame: Buffer.from(payload.subarray(2)), tag: payload.subarray(0, 2) });
      const counted = this.queue.filter(({ frame }) => frame.findIndex((byte) => byte & 1) === 13);
      if (type === 6)
        this.say(encodeKiss(6, Buffer.from(`TXBUF:${counted.reduce((sum, { frame }) => sum + frame.length, 0)}`)));
    });
  }
}

const FRAMES = [1, 2, 3].map((byte) => Buffer.alloc(100, byte));
const AX25 = { ax25: true, callSign: "N0CALL" };

async function given(profile: string, overrides = {}) {
  const tnc = new Tnc();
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

test("silence waits out Dire Wolf's minute, since it does not count frames without a header", async () => {
  const { quiet, order } = await given("direwolf");
  order();
  await pass(62_500);
  expect(quiet).not.toHaveBeenCalled();
  await pass(2000);
  expect(quiet.mock.calls).toEqual([[undefined]]);
});

test.each([1000, 100_000])(
  "with a header, silence follows Dire Wolf's queue, which empties after %i ms",
  async (ms) => {
    const { tnc, quiet, order } = await given("direwolf", AX25);
    await pass(600);
    order();
    await pass(ms);
    tnc.sendAll();
    // The frames are still on air.
    await pass(2800);
    expect(quiet).not.toHaveBeenCalled();
    await pass(3000);
    expect(quiet.mock.calls).toEqual([[undefined]]);
  },
);

test("a Dire Wolf that still holds frames after a disconnection is asked again under EMCON", async () => {
  const { tnc, link, quiet, order } = await given("direwolf", AX25);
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
