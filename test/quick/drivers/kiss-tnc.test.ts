import fc from "fast-check";
import { expect, test } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { uiHeader } from "../../../firmware-bridge/kiss/ax25.js";
import { decodeKiss, encodeKiss, FEND } from "../../../firmware-bridge/kiss/kiss-framing.js";
import { pad, unpad } from "../../../firmware-bridge/kiss/padding.js";
import { checkStationOwn, resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { Splitter } from "../../../firmware-bridge/stream/splitter.js";
import { attach, FakeCable } from "../../rigs/drivers/fake-cable.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { hex, unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();

/** Drops short frames, cuts long ones, and forgets all when it restarts. */
class Tnc extends FakeCable {
  parameters: Record<number, number> = {};
  onAir: string[] = [];
  private inKiss: boolean;
  private typed = "";
  private readonly splitter = new Splitter(FEND, 10_000);

  constructor(private readonly startsInKiss = true) {
    super();
    this.inKiss = startsInKiss;
  }

  restart(banner = "") {
    [this.parameters, this.inKiss, this.typed] = [{}, this.startsInKiss, ""];
    if (banner) this.say(banner);
  }

  protected override receive(data: Uint8Array) {
    if (!this.inKiss) {
      const text = Buffer.from(data).toString("latin1");
      this.inKiss = (this.typed += text).endsWith("KISS ON\rRESTART\r");
      return this.say(this.inKiss ? "RESTART\r\n" : `${text.startsWith("KISS") ? "KISS was OFF" : "?EH"}\r\ncmd:`);
    }
    this.splitter.push(data, (piece) => {
      const { type, payload } = decodeKiss(piece.subarray(0, 2047)) ?? { type: -1, payload: unhex("") };
      if (type & 0x0f) this.parameters[type] = payload[0]!;
      else if (payload.length >= 15) this.onAir.push(hex(payload));
    });
  }
}

const sealed = Buffer.alloc(19, 0xab);
const STARTUP = { startup: ["KISS ON", "RESTART"] };
const AX25 = { callSign: "testa", destination: "DATA" };
const data = (...parts: Uint8Array[]) => encodeKiss(0, Buffer.concat(parts));

test("parameters and data go to the chosen radio port, whose type byte may need escaping", async () => {
  const tnc = new Tnc();
  const { link, frames } = await attach(tnc, "kiss", { radioPort: 12, fullDuplex: true });
  link.transmit([unhex("01")]);
  tnc.say(unhex("c0 00 aa c0 c0 dbdc bb c0"));
  await pass(0);
  expect(tnc.parameters).toEqual({ 0xc1: 30, 0xc2: 63, 0xc3: 2, 0xc5: 1 });
  expect(hex(tnc.written)).toMatch(/c0dbdc01c0$/);
  expect([frames(), link.device().bytesUnframed]).toEqual([["bb"], 0]);
});

test("a TNC that restarts without a sign has its parameters again with a later burst, and gets none while idle", async () => {
  const tnc = new Tnc();
  const { link } = await attach(tnc, "direwolf");
  tnc.restart();
  await pass(60_000);
  expect(tnc.parameters).toEqual({});
  link.transmit([sealed]);
  await pass(0);
  expect(tnc.parameters).toMatchObject({ 1: 30, 2: 63, 3: 10, 4: 10 });
});

test("start-up commands come before the link is up, and their answers are not noise", async () => {
  const tnc = new Tnc(false);
  const { link, story } = await attach(tnc, "kiss", STARTUP);
  await pass(1900);
  expect(story()).toEqual([]);
  await pass(5000);
  link.transmit([sealed]);
  await pass(0);
  expect([story(), tnc.onAir, link.device().bytesUnframed]).toEqual([["up"], [hex(sealed)], 0]);
});

test.each(["Packet TNC version 1.1\r\ncmd:", "\xff\xfeTNC version 1.1\r\n", ""])(
  "a TNC that falls back to command mode, printing %j, is put into KISS mode again",
  async (banner) => {
    const tnc = new Tnc(false);
    const { link, story } = await attach(tnc, "kiss", STARTUP);
    await pass(3000);
    tnc.restart(banner);
    link.transmit([unhex("01")]);
    await pass(5000);
    link.transmit([sealed]);
    await pass(0);
    expect([story(), tnc.onAir, tnc.parameters[1]]).toEqual([["up", "garbled", "up"], [hex(sealed)], 30]);
  },
);

test("text inside a frame is not taken for a restart", async () => {
  const tnc = new Tnc(false);
  const { story } = await attach(tnc, "kiss", STARTUP);
  await pass(3000);
  for (const type of [0x00, 0x20, 0xc0]) {
    const frame = encodeKiss(
      type,
      Buffer.concat([uiHeader("APRS", "N0CALL"), Buffer.from("type at the cmd: prompt\r")]),
    );
    for (const byte of frame) tnc.say(Uint8Array.of(byte));
  }
  await pass(3000);
  expect(story()).toEqual(["up"]);
});

test("EMCON between start-up commands stops them, and they start again after it", async () => {
  const tnc = new Tnc(false);
  const { link } = await attach(tnc, "kiss", STARTUP);
  void link.silence(true);
  await pass(10_000);
  expect(tnc.written.toString()).toBe("KISS ON\r");
  await link.silence(false);
  link.transmit([sealed]);
  await pass(3000);
  expect(tnc.onAir).toEqual([hex(sealed)]);
});

test("short frames are padded to the modem's minimum, and any receiver strips that", async () => {
  const [near, far] = [new Tnc(), new Tnc()];
  const [a, b] = [await attach(near, "direwolf"), await attach(far, "kiss")];
  const sent = Array.from({ length: 20 }, (_, n) => Buffer.alloc(n + 1, n % 2));
  a.link.transmit(sent);
  await pass(0);
  for (const frame of near.onAir) far.say(data(unhex(frame)));
  expect(b.frames()).toEqual(sent.map(hex));
  expect(near.onAir.at(-1)).toBe(hex(sent.at(-1)!));
  fc.assert(
    fc.property(fc.uint8Array({ minLength: 1, maxLength: 300, size: "max" }), fc.nat(255), (frame, least) => {
      expect(pad(frame, least).length).toBeGreaterThanOrEqual(least);
      expect(hex(unpad(pad(frame, least)))).toBe(hex(frame));
    }),
    { seed: 1 },
  );
});

test("the largest frame allowed survives the modem's limit even if every byte is escaped", async () => {
  const tnc = new Tnc();
  const { link } = await attach(tnc, "direwolf", { mtu: 1023 });
  link.transmit([Buffer.alloc(1023, FEND)]);
  await pass(0);
  expect(tnc.onAir).toEqual(["c0".repeat(1023)]);
});

test("the AX.25 header is the one that Dire Wolf decodes, and counts as airtime", async () => {
  const tnc = new Tnc();
  const { link } = await attach(tnc, "kiss-ax25", AX25);
  link.transmit([Buffer.from("hi")]);
  expect(tnc.written.subarray(12)).toEqual(unhex("C0 00 88 82 A8 82 40 40 E0 A8 8A A6 A8 82 40 61 03 F0 68 69 C0"));
  expect(traitsOf(resolveSettings("kiss-ax25", AX25)).framingBytes).toBe(20);
});

test("AX.25 is received through repeaters and with any top bits; other traffic is neither a frame nor noise", async () => {
  const tnc = new Tnc();
  const { link, frames } = await attach(tnc, "kiss-ax25", AX25);
  const [to, us, them, repeater] = ["8882a8824040", "a88aa6a88240", "a88aa6a88440", "ae92888a6240"];
  for (const frame of [
    `${to}e0 ${them}7f 03f0 01`,
    `${to}00 ${them}e0 ${`${repeater}e2`.repeat(7)} ${repeater}e3 13f0 02`,
    `${to}e2 ${them}61 03f0 aa`, // to another SSID
    `${them}e0 ${repeater}61 03f0 bb`,
    `${to}e0 ${them}61 3f`, // a connection request
    `${to}e0 ${them}61 03cc cc`, // IP
    `${to}e0 ${us}60 ${repeater}e3 03f0 dd`, // our own, repeated
  ]) {
    tnc.say(data(unhex(frame)));
  }
  expect([frames(), link.device().bytesUnframed]).toEqual([["01", "02"], 0]);
  tnc.say(data(sealed));
  expect([frames().length, link.device().bytesUnframed]).toEqual([2, 21]);
});

test("without the header, foreign AX.25 is ignored, and a neighbour that uses the header is named once", async () => {
  const tnc = new Tnc();
  const { link, frames, warnings } = await attach(tnc, "kiss");
  tnc.say(data(uiHeader("APRS", "N0CALL"), sealed));
  expect(link.device().bytesUnframed).toBe(0);
  for (let n = 0; n < 2; n++) tnc.say(data(uiHeader("WILCO", "N0CALL-15"), sealed));
  expect([frames(), warnings]).toEqual([[], [expect.stringMatching(/^N0CALL-15 sends with an AX.25 header/)]]);
});

test("an AX.25 link without a call sign never transmits", async () => {
  const tnc = new Tnc();
  const { link, states } = await attach(tnc, "kiss-ax25");
  link.transmit([sealed]);
  expect([states(), tnc.written.length]).toEqual([[expect.stringContaining("Add callSign")], 0]);
});

test.each([
  ["direwolf", { mtu: 1024 }, /2046 bytes after escaping.*Lower mtu to 1023/],
  ["direwolf", { mtu: 1023, ax25: true, callSign: "N0CALL" }, /Lower mtu to 1007/],
  ["kiss", { mtu: 64, minFrameBytes: 64 }, /Lower minFrameBytes/],
  ["kiss", { callSign: "N0CALL" }, /Add ax25: true/],
  ["kiss-ax25", { device: "/dev/ttyUSB0" }, /Add callSign/],
  ["kiss", { startup: ["a\rb"] }, /one line/],
  ...["N0CALL-16", "TOOLONG", "N0 CALL", "N0CALL-", ""].map((callSign) => [
    "kiss-ax25",
    { callSign },
    /SSID from 0 to 15/,
  ]),
] as [string, object, RegExp][])("%s with %o says why it cannot work", (profile, overrides, sentence) => {
  expect(() => checkStationOwn(resolveSettings(profile, overrides))).toThrow(sentence);
});
