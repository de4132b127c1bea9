import { describe, expect, test } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { frameAirMs } from "../../../protocol/airtime.js";
import { channelOf } from "../../../src/engine/neighbours/index.js";
import { FakeMeshCore } from "../../rigs/drivers/fake-meshcore.js";
import { FakeRNode } from "../../rigs/drivers/fake-rnode.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { wired } from "../../rigs/drivers/wired.js";
import { unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();

const cableTo = (radio: FakeMeshCore | FakeRNode) => (toHost: FakeMeshCore["toHost"]) => {
  radio.toHost = toHost;
  return (data: Uint8Array) => radio.fromHost(data);
};

async function attach(quirks: Partial<FakeMeshCore> = {}, overrides = {}, options = {}) {
  const radio = Object.assign(new FakeMeshCore(), quirks);
  return { radio, ...(await wired("meshcore-eu869", overrides, cableTo(radio), options)) };
}

const down = (fault: string, words: string) => ({ kind: "down", fault, reason: expect.stringContaining(words) });
const burst = (count: number, bytes = 255) => Array.from({ length: count }, (_, at) => Buffer.alloc(bytes, at));

describe("set-up", () => {
  test("tunes the radio, undoes what an earlier host set, and carries every byte value", async () => {
    const kiss = { txDelay: 50, persistence: 0, slotTime: 200, fullDuplex: 1 };
    const { radio, link, state, frames } = await attach({ kiss, signalReports: false });
    expect(state()).toMatchObject({ kind: "up", traits: { mtu: 255, carrierSense: true, dutyCycle: { share: 0.1 } } });
    expect(radio.chip).toEqual({ frequency: 869_525_000, bandwidth: 125_000, spreading: 8, coding: 5, power: 17 });
    expect(radio).toMatchObject({ kiss: { txDelay: 0, slotTime: 2, fullDuplex: 0 }, signalReports: true });
    const all = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    link.transmit([all.subarray(0, 128), all.subarray(128)]);
    radio.hear(Buffer.alloc(255, 0xc0));
    await pass(3000);
    expect(Buffer.concat(radio.transmitted.map(({ frame }) => frame))).toEqual(all);
    expect(frames()).toEqual(["c0".repeat(255)]);
    expect(link.device()).toMatchObject({ model: "MeshCore on Heltec V3", bytesUnframed: 0 });
  });

  test("waits for a board that is starting, and asks again for answers that it drops", async () => {
    const { radio, states, warnings } = await attach({ booting: true });
    await pass(3000);
    radio.booting = false;
    await pass(500);
    radio.dropsAnswers = 3;
    await pass(60_000);
    expect([states(), warnings]).toEqual([["up"], []]);
  });

  test.each([
    [{ leastBandwidth: 62_500 }, { bandwidthHz: 41_700 }, "chip did not take bandwidthHz 41700"],
    [{ lacks: [0x0a] }, {}, "refused command 10 with error 5"],
    [{ name: "Heltec V4.3 OLED" }, {}, "Set amplifierDb"],
  ])("%j with %j is refused, and sends nothing", async (quirks, overrides, words) => {
    const { radio, link, state, states } = await attach(quirks, overrides);
    link.transmit(burst(1));
    await pass(120_000);
    expect([state(), states().length, radio.transmitted]).toEqual([down("refused", words), 1, []]);
  });

  test("the chip is set below the power by the amplifier's gain", async () => {
    const { radio, state } = await attach({ name: "Station G2" }, { amplifierDb: 20 });
    expect([state()?.kind, radio.chip.power]).toEqual(["up", -3]);
  });

  test.each([
    ["meshcore-eu869", { powerDbm: 23 }, "gives -9 to 22 dBm, not 23"],
    ["meshcore-eu869", { powerDbm: 5, amplifierDb: 20 }, "gives 11 to 42 dBm, not 5"],
    ["meshcore-eu868", { powerDbm: 15 }, "This band allows 14 dBm"],
    ["meshcore-eu868", { frequencyHz: 869_525_000 }, "868 to 868.6 MHz"],
    ["meshcore", { frequencyHz: 144_800_000 }, "150 to 960 MHz"],
    ["meshcore", { frequencyHz: 433_500_000, mtu: 256 }, "255"],
  ])("%s with %j is a wrong setting", (profile, overrides, words) => {
    expect(() => resolveSettings(profile, overrides)).toThrow(words);
  });

  test("an RNode is named as another kind, and is neither tuned nor keyed", async () => {
    const radio = new FakeRNode();
    const { state } = await wired("meshcore-eu869", {}, cableTo(radio));
    await pass(10_000);
    expect(state()).toEqual(down("garbled", "not those of a MeshCore KISS modem"));
    expect([radio.tuning.frequency, radio.transmitted]).toEqual([0, []]);
  });

  test("a board that says nothing is asked about its firmware", async () => {
    const { state } = await attach({ booting: true });
    await pass(10_000);
    expect(state()).toEqual(down("mute", "not a companion's or a repeater's"));
  });
});

describe("sending", () => {
  test("a burst goes one frame at a time with none refused, and only its first frame waits for a slot", async () => {
    const { radio, link, events } = await attach({}, { persistence: 0.05 });
    link.transmit(burst(12));
    await pass(30_000);
    const { transmitted } = radio;
    expect([transmitted.map(({ frame }) => frame), radio.refused]).toEqual([burst(12), 0]);
    expect(transmitted[0]!.fromMs).toBeGreaterThanOrEqual(20);
    expect(Math.max(...transmitted.slice(1).map(({ fromMs }, at) => fromMs - transmitted[at]!.toMs))).toBeLessThan(3);
    const charges = events.flatMap((event) => (event.kind === "sent" ? event.keyedMs! - radio.airMs(255) : []));
    expect(charges).toEqual(burst(12).map(() => expect.closeTo(1, 1)));
  });

  test("a frame waits for a busy channel, and the link stays up", async () => {
    const { radio, link, states } = await attach({ channelBusy: true, waitsForEver: true });
    link.transmit(burst(2));
    await pass(15_000);
    expect(radio.transmitted).toEqual([]);
    radio.channelBusy = false;
    await pass(5000);
    expect([radio.transmitted.length, radio.refused, states()]).toEqual([2, 0, ["up"]]);
  });

  test("a radio that cannot transmit is a fault", async () => {
    const { link, events } = await attach({ failsToTransmit: true });
    link.transmit(burst(3));
    await pass(3000);
    expect(events).toMatchObject([{ kind: "up" }, down("other", "could not transmit"), { kind: "up" }]);
  });

  test.each([7800, 10_400, 41_700, 62_500, 125_000, 250_000, 500_000])(
    "at %i Hz every modulation is taken, and no frame is reckoned below its airtime, whatever the preamble",
    async (bandwidthHz) => {
      for (const spreadingFactor of bandwidthHz < 62_500 ? [7, 8] : [7, 8, 9, 10, 11, 12]) {
        for (const [codingRate, preamble] of [[5, 16] as const, [6, 48] as const]) {
          const radio = Object.assign(new FakeMeshCore(), { preamble: () => preamble });
          const tuning = { frequencyHz: 915_000_000, bandwidthHz, spreadingFactor, codingRate };
          const { events, link } = await wired("meshcore", tuning, cableTo(radio));
          const [up] = events;
          if (up?.kind !== "up") expect.fail(JSON.stringify([tuning, up]));
          const spareMs = Array.from({ length: 255 }, (_, at) => frameAirMs(up.traits, at + 1) - radio.airMs(at + 1));
          expect(Math.min(...spareMs)).toBeGreaterThan(0);
          await link.close();
        }
      }
    },
  );

  test("a burst lasts longer as frames do, unless it is limited", () => {
    const seconds = (overrides: object) =>
      Math.round(channelOf(traitsOf(resolveSettings("meshcore-eu869", overrides))).burstMs / 1000);
    expect([7, 8, 9].map((spreadingFactor) => seconds({ spreadingFactor }))).toEqual([11, 19, 20]);
    expect(seconds({ spreadingFactor: 12 })).toBeGreaterThan(60);
    expect(seconds({ maxBurstMs: 5000 })).toBe(5);
  });

  test("a full frame is reckoned with its time on the cable, and little more", async () => {
    const { radio } = await attach();
    const reckonedMs = frameAirMs(traitsOf(resolveSettings("meshcore-eu869", {})), 255);
    expect(reckonedMs - radio.airMs(255)).toSatisfy((ms: number) => ms > 22 && ms < 45);
  });
});

test("signal reports and the noise floor are kept, with a strength below -128 dBm", async () => {
  const { radio, link } = await attach();
  radio.hear(unhex("aa"), -131, -15.5);
  await pass(5000);
  radio.noiseFloor = 0;
  await pass(5000);
  expect(link.device()).toMatchObject({ rssiDbm: -131, snrDb: -15.5, noiseDbm: -112 });
});

describe("a restart, which the modem does not announce", () => {
  test("is noticed while the link is idle, and the radio is tuned again", async () => {
    const { radio, states } = await attach();
    radio.restart();
    await pass(7000);
    expect(states()).toEqual(["up", expect.stringContaining("restarted by itself"), "up"]);
    expect(radio.chip.frequency).toBe(869_525_000);
  });

  test.each([0, 100, 1000, 1700, 4000])("%i ms before a burst puts no frame on another frequency", async (beforeMs) => {
    const { radio, link } = await attach();
    radio.restart();
    await pass(beforeMs);
    link.transmit(burst(3));
    await pass(20_000);
    link.transmit(burst(1));
    await pass(5000);
    expect(radio.transmitted.map(({ frequency }) => frequency)).toEqual([869_525_000]);
  });

  test("in the middle of a burst ends that burst, and is not followed by another restart", async () => {
    const { radio, link, state } = await attach({}, { persistence: 1 });
    link.transmit(burst(5));
    await pass(1000);
    radio.restart();
    await pass(20_000);
    expect([radio.transmitted.length, radio.restarts, state()?.kind]).toEqual([2, 1, "up"]);
  });
});

describe("under EMCON", () => {
  test("silence is confirmed once the modem's one frame has gone, and the rest are dropped", async () => {
    const { radio, link, frames } = await attach({ channelBusy: true });
    link.transmit(burst(5));
    await pass(100);
    let silentAtMs = Infinity;
    void link.silence(true).then(() => (silentAtMs = performance.now()));
    await pass(60_000);
    radio.hear(unhex("aa"));
    await pass(0);
    expect([radio.transmitted.length, frames()]).toEqual([1, ["aa"]]);
    expect(silentAtMs - radio.transmitted[0]!.toMs).toSatisfy((ms: number) => ms >= 0 && ms < 200);
  });

  test("a frame that waits for the check of the tuning is dropped", async () => {
    const { radio, link, states } = await attach();
    link.transmit(burst(2));
    void link.silence(true);
    await pass(200_000);
    expect([radio.transmitted, states()]).toEqual([[], ["up"]]);
  });

  test("a modem that keeps its frame is restarted before silence is confirmed, and then receives", async () => {
    const { radio, link, state } = await attach({ channelBusy: true, waitsForEver: true });
    link.transmit(burst(1));
    await pass(100);
    const confirmed = link.silence(true).then(() => [link.notSilent(), radio.restarts]);
    await pass(60_000);
    expect(await confirmed).toEqual([undefined, 1]);
    radio.channelBusy = false;
    await pass(60_000);
    expect([radio.transmitted, state()?.kind]).toEqual([[], "up"]);
  });

  test("a modem that is not known is not written to, until it reports a signal", async () => {
    const { radio, state } = await attach({}, { device: "/dev/ttyACM0" }, { silent: true, known: false });
    await pass(60_000);
    expect([radio.bytesFromHost, state()]).toEqual([0, down("emcon", "not known to be a MeshCore KISS modem")]);
    radio.hear(unhex("aa"));
    await pass(0);
    expect([state()?.kind, radio.transmitted]).toEqual(["up", []]);
  });
});
