import { describe, expect, test, vi } from "vitest";
import { encodeKiss } from "../../../firmware-bridge/kiss/kiss-framing.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { encodeCobsFrame } from "../../../firmware-bridge/transparent/cobs-framing.js";
import { createRadioLink, watch } from "../../rigs/drivers/links.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { hex, unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();

/** A link on a fake port, in virtual time. */
async function radio(profile: string, overrides = {}, { silent = false } = {}) {
  const port = {
    name: "the fake",
    writes: [] as string[],
    stalled: false,
    closed: false,
    deliver: undefined as unknown as (data: Uint8Array) => void,
    write(data: Uint8Array, taken: () => void) {
      port.writes.push(hex(data));
      if (!port.stalled) queueMicrotask(taken);
    },
    onData: (hear: (data: Uint8Array) => void) => void (port.deliver = hear),
    close: async () => void (port.closed = true),
  };
  const link = createRadioLink(resolveSettings(profile, overrides), async () => port);
  if (silent) await link.silence(true);
  const watched = watch(link);
  await pass(0);
  const story = () => watched.events.slice(1).map((e) => (e.kind === "carrier" ? (e.busy ? "busy" : "clear") : e.kind));
  return { ...watched, port, story };
}

describe("kiss", () => {
  test("the modem gets its parameters first, then each burst in one write", async () => {
    const { link, port } = await radio("kiss");
    link.transmit([unhex("01"), unhex("c0")]);
    expect(port.writes).toEqual(["c0011ec0" + "c0023fc0" + "c00302c0", "c00001c0" + "c000dbdcc0"]);
  });

  test("frames are said to be sent only if the modem was given them", async () => {
    const { link } = await radio("kiss", {}, { silent: true });
    const sent: string[] = [];
    link.transmit([unhex("01")], undefined, () => sent.push("in silence"));
    await link.silence(false);
    link.transmit([unhex("02")], undefined, () => sent.push("up"));
    await link.close();
    link.transmit([unhex("03")], undefined, () => sent.push("down"));
    expect(sent).toEqual(["up"]);
  });

  test("parameters are escaped and capped like any byte, and a tail is sent only if set", async () => {
    const { port } = await radio("kiss", { keyUpMs: 4800, persistence: 1, slotMs: 1920, tailMs: 45 });
    expect(port.writes).toEqual(["c001ffc0" + "c002ffc0" + "c003dbdcc0" + "c00405c0"]);
  });

  test("silence keeps every byte from the port, goes on receiving, and sets the modem up when it ends", async () => {
    const { link, port, frames } = await radio("kiss", {}, { silent: true });
    link.transmit([unhex("01")]);
    port.deliver(unhex("c0 00 aa c0"));
    await pass(60_000);
    expect([port.writes, frames()]).toEqual([[], ["aa"]]);
    await link.silence(false);
    await link.silence(false);
    expect(port.writes).toEqual(["c0011ec0c0023fc0c00302c0"]);
  });

  test("silence waits longer while the modem is held back by another station", async () => {
    const { link, port } = await radio("kiss");
    link.transmit([Buffer.alloc(146)]);
    const quiet = vi.fn();
    void link.silence(true).then(quiet);
    for (let frame = 0; frame < 8; frame++) {
      await pass(1000);
      port.deliver(encodeKiss(0, Buffer.alloc(146)));
    }
    await pass(1300);
    expect(quiet).not.toHaveBeenCalled();
    await pass(3000);
    expect(quiet).toHaveBeenCalled();
  });
});

describe.each(["kiss", "transparent"])("%s", (profile) => {
  test("silence begins at once, and is confirmed when the last burst has left the air", async () => {
    const { link, port } = await radio(profile);
    link.transmit([Buffer.alloc(250, 1), Buffer.alloc(250, 2), Buffer.alloc(250, 3)]);
    const writes = port.writes.length;
    const quiet = vi.fn();
    void link.silence(true).then(quiet);
    link.transmit([unhex("01")]);
    await pass(5300);
    expect(quiet).not.toHaveBeenCalled();
    await pass(3000);
    expect(quiet).toHaveBeenCalled();
    expect(port.writes).toHaveLength(writes);
  });

  test("a stalled write is thrown away before silence is confirmed", async () => {
    const { link, port } = await radio(profile);
    port.stalled = true;
    link.transmit([unhex("01")]);
    const closedWhenQuiet = link.silence(true).then(() => port.closed);
    await pass(5000);
    expect(await closedWhenQuiet).toBe(true);
  });

  test("a stalled port is given a bounded amount, and is then reported", async () => {
    const { link, port, states } = await radio(profile, { bitRate: 1e6, baud: 1e6 });
    port.stalled = true;
    for (let burst = 0; burst < 10_000; burst++) link.transmit([Buffer.alloc(250, 1)]);
    expect(port.writes.join("").length / 2).toBeLessThan(70_000);
    await pass(11_000);
    expect(states().slice(0, 2)).toEqual(["up", expect.stringContaining("the fake stopped taking data")]);
    expect(port.closed).toBe(true);
  });
});

describe("transparent", () => {
  const frame = encodeCobsFrame(unhex("aa00bb"));

  test("the carrier starts with the first byte and ends after the frame", async () => {
    const { port, story, frames } = await radio("transparent");
    for (const byte of frame) {
      port.deliver(Uint8Array.of(byte));
      expect(story()[0]).toBe("busy");
      await pass(7);
    }
    await pass(100);
    expect([story(), frames()]).toEqual([["busy", "frame", "clear"], ["aa00bb"]]);
  });

  test("the pause between interleaver blocks is not the carrier's end", async () => {
    const { port, story } = await radio("transparent", { bitRate: 75, blockMs: 4800 });
    port.deliver(frame.subarray(0, 4));
    await pass(4800);
    port.deliver(frame.subarray(4));
    await pass(6000);
    expect(story()).toEqual(["busy", "frame", "clear"]);
  });

  test("endless noise frees the channel, and frames still come through it", async () => {
    const { port, story } = await radio("transparent");
    for (let tick = 0; tick < 3000; tick++) {
      port.deliver(tick % 200 === 199 ? frame : unhex("5a17"));
      await pass(10);
    }
    expect(story().filter((event) => event !== "frame")).toEqual(["busy", "clear"]);
    expect(story().filter((event) => event === "frame")).toHaveLength(15);
  });

  test("good frames back to back hold the channel for as long as they last", async () => {
    const { port, story } = await radio("transparent");
    const stream = Buffer.concat(Array.from({ length: 30 }, (_, n) => encodeCobsFrame(Buffer.alloc(200, n))));
    for (let at = 0; at < stream.length; at += 3) {
      port.deliver(stream.subarray(at, at + 3));
      await pass(20);
    }
    expect(story()).not.toContain("clear");
  });

  test("our own echo is neither a frame nor a carrier", async () => {
    const { link, port, story, frames } = await radio("transparent");
    link.transmit([unhex("0102"), unhex("0304")]);
    expect(port.writes).toHaveLength(1);
    port.deliver(unhex(port.writes[0]!));
    await pass(2000);
    expect(story()).toEqual([]);
    port.deliver(frame);
    expect(frames()).toEqual(["aa00bb"]);
  });
});
