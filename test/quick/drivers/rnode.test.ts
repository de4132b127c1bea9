import { describe, expect, test, vi } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { rnodeFrameMs } from "../../../firmware-bridge/rnode/rnode-airtime.js";
import type { RNodeSettings } from "../../../firmware-bridge/rnode/rnode-settings.js";
import { frameAirMs } from "../../../protocol/airtime.js";
import { attach as attachCable, FakeCable } from "../../rigs/drivers/fake-cable.js";
import { FakeRNode } from "../../rigs/drivers/fake-rnode.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { wired } from "../../rigs/drivers/wired.js";
import { hex, unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();

async function attach(quirks: Partial<FakeRNode> = {}, overrides = {}, options = {}) {
  const radio = Object.assign(new FakeRNode(), quirks);
  const connect = (toHost: FakeRNode["toHost"]) => {
    radio.toHost = toHost;
    return (data: Uint8Array) => radio.fromHost(data);
  };
  return { radio, ...(await wired("rnode-eu869", overrides, connect, options)) };
}

const UP = { kind: "up" };
const down = (fault: string, words: string) => ({ kind: "down", fault, reason: expect.stringContaining(words) });

describe("set-up", () => {
  test("tunes the radio, lifts an earlier host's airtime limit, and carries every byte value", async () => {
    const { radio, link, state, frames } = await attach({ airtimeLimit: 100 });
    expect(state()).toMatchObject({ kind: "up", traits: { mtu: 254, carrierSense: true, dutyCycle: { share: 0.1 } } });
    expect(radio.tuning).toMatchObject({ bandwidth: 125_000, power: 17, spreading: 8, coding: 5, on: true });
    expect(Math.abs(radio.tuning.frequency - 869_525_000)).toBeLessThan(62);
    const all = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    link.transmit([all.subarray(0, 128), all.subarray(128)]);
    radio.hear(Buffer.alloc(508, 0xc0));
    await pass(2000);
    expect(Buffer.concat(radio.transmitted)).toEqual(all);
    expect(frames()).toEqual(["c0".repeat(508)]);
  });

  test("a frequency whose bytes need escaping is set and read back", async () => {
    const { radio, state } = await attach({}, { frequencyHz: 0x33d3c0db });
    expect([state()?.kind, radio.tuning.frequency >> 8]).toEqual(["up", 0x33d3c0]);
  });

  test("waits for a board that resets when its port opens", async () => {
    const { radio, states } = await attach({ booting: true });
    await pass(3000);
    radio.booting = false;
    radio.restart();
    await pass(500);
    expect(states()).toEqual(["up"]);
  });

  test.each([
    [{ version: [1, 51] }, {}, "firmware 1.51. Update it to 1.52"],
    [{}, { powerDbm: 22 }, "given powerDbm 22, and took 17. Set powerDbm to 17 or less."],
    [{ gain: 13 }, { powerDbm: 3 }, "given powerDbm 3, and took 13. Set powerDbm to 4 or more"],
    [{ gain: 20 }, {}, "given powerDbm 17, and took 20. Set powerDbm to 20 or more"],
    [{ startError: 1 }, {}, "could not start its radio"],
  ])("%j with %j is refused, and the radio stays off", async (quirks, overrides, words) => {
    const { radio, state, states, port } = await attach(quirks, overrides);
    await pass(600_000);
    expect([state(), states().length, radio.tuning.on]).toEqual([down("refused", words), 1, false]);
    expect(port.opened).toBeLessThan(30);
  });

  test.each([11, 13])("a Heltec V4 that reports at least %i dBm works at the default power", async (gain) => {
    const { radio, state } = await attach(
      { gain },
      { powerDbm: resolveSettings("rnode", { frequencyHz: 433e6 }).powerDbm },
    );
    expect([state(), radio.tuning]).toMatchObject([UP, { power: 10, on: true }]);
  });

  test("a later major version is taken", async () => {
    expect((await attach({ version: [2, 0] })).state()).toMatchObject(UP);
  });

  test("a radio that reports another frequency once it is on is not used", async () => {
    const radio = new FakeRNode();
    const { state } = await wired("rnode-eu869", {}, (toHost) => (data) => {
      radio.toHost = toHost;
      if (radio.tuning.on) radio.tuning.frequency = 915_000_000;
      radio.fromHost(data);
    });
    expect(state()).toEqual(down("refused", "frequencyHz 869525000, and took 915000000"));
  });

  test.each([
    ["mute", ""],
    ["garbled", "f8 80 c0 78 1e 80 c0 fe 06"],
  ])("a device that is no RNode is %s, and is sent nothing that would retune a TNC", async (fault, answer) => {
    const written = new Set<string>();
    const { state } = await wired("rnode-eu869", {}, (toHost) => (data) => {
      written.add(hex(data));
      toHost(unhex(answer));
    });
    await pass(10_000);
    expect([state(), [...written]]).toEqual([down(fault, "an RNode"), ["c00873c0"]]);
  });
});

describe("once up", () => {
  test("reports the signal, and passes over commands that it does not know", async () => {
    const { radio, link, frames } = await attach();
    radio.say(0x27, 1, 80);
    radio.hear(unhex("aa"), -121, -16);
    link.transmit([unhex("01")]);
    await pass(1000);
    const facts = { model: "RNode 1.86", rssiDbm: -121, snrDb: -16, noiseDbm: -112, bytesUnframed: 0 };
    expect([link.device(), frames()]).toMatchObject([facts, ["aa"]]);
  });

  test.each([true, false])("tunes the radio again after a restart (announced: %s)", async (announce) => {
    const { radio, link, states } = await attach();
    radio.restart({ announce });
    await pass(announce ? 600 : 6000);
    expect(states()).toEqual(["up", expect.stringContaining("restarted"), "up"]);
    link.transmit([unhex("01")]);
    await pass(1000);
    expect(radio.transmitted.map(hex)).toEqual(["01"]);
  });

  test("a board that hangs takes the link down, but not one that is only busy transmitting", async () => {
    const { radio, states, state } = await attach();
    radio.booting = true;
    await pass(20_000);
    radio.booting = false;
    await pass(20_000);
    expect(states()).toEqual(["up"]);
    radio.booting = true;
    await pass(120_000);
    expect([states()[1], state()]).toMatchObject([expect.stringContaining("stopped answering"), { fault: "mute" }]);
  });

  test.each([
    [2, "could not transmit"],
    [6, "LoRa chip stopped answering"],
  ])("error %i takes the link down until the radio is set up again", async (code, words) => {
    const { radio, states } = await attach();
    radio.say(0x90, code);
    await pass(1000);
    expect(states()).toEqual(["up", expect.stringContaining(words), "up"]);
  });

  test.each([
    [3, "EEPROM is locked"],
    [5, "low on memory"],
    [77, "error 77"],
  ])("error %i is a warning", async (code, words) => {
    const { radio, states, warnings } = await attach();
    radio.say(0x90, code);
    await pass(1000);
    expect([states(), warnings]).toEqual([["up"], [expect.stringContaining(words)]]);
  });

  test("while a busy channel keeps the queue full, frames wait rather than vanish", async () => {
    const { radio, link, warnings } = await attach({ channelBusy: true });
    const sent = Array.from({ length: 60 }, (_, at) => Buffer.alloc(40, at));
    for (const frame of sent) {
      link.transmit([frame]);
      await pass(150);
    }
    expect(warnings).toEqual([expect.stringContaining("queue is full")]);
    radio.channelBusy = false;
    await pass(30_000);
    expect([radio.overflowed, radio.transmitted]).toEqual([0, sent]);
  });
});

describe("under EMCON", () => {
  test("it is tuned, receives, and comes back from a restart, with nothing on air", async () => {
    const { radio, link, frames, state } = await attach({ airtimeLimit: 100 }, {}, { silent: true });
    link.transmit([unhex("01")]);
    radio.restart();
    await pass(60_000);
    radio.hear(unhex("aa"));
    await pass(0);
    expect([state(), frames(), radio.airtimeLimit]).toMatchObject([UP, ["aa"], 100]);
    expect(radio.commands).not.toContain(0);
    await link.silence(false);
    link.transmit([unhex("02")]);
    await pass(1000);
    expect(radio.transmitted.map(hex)).toEqual(["02"]);
  });

  test.each([1, 24])(
    "%i frames that a jammed channel kept in the queue do not go out when it clears",
    async (count) => {
      const { radio, link, state } = await attach({ channelBusy: true });
      link.transmit(Array.from({ length: count }, () => Buffer.alloc(40)));
      await pass(100);
      const quiet = vi.fn();
      void link.silence(true).then(quiet);
      await vi.waitFor(() => pass(500).then(() => expect(quiet).toHaveBeenCalled()), { timeout: 60_000, interval: 1 });
      radio.channelBusy = false;
      await pass(60_000);
      expect([radio.transmitted, state()]).toMatchObject([[], UP]);
    },
  );

  test("a board that does not announce its restart is called silent after a long burst too", async () => {
    const { link } = await attach({ announces: false }, { spreadingFactor: 10 });
    link.transmit(Array.from({ length: 10 }, () => Buffer.alloc(250)));
    const whyNot = link.silence(true).then(() => link.notSilent());
    await pass(60_000);
    expect(await whyNot).toBeUndefined();
  });

  /** A board with its own power, whose cable is pulled while a jammed channel keeps a frame in its queue. */
  async function unplugged(announces: boolean) {
    const radio = Object.assign(new FakeRNode(), { channelBusy: true, announces });
    const cable = new (class extends FakeCable {
      protected override receive = (data: Uint8Array) => radio.fromHost(data);
    })();
    radio.toHost = (bytes) => cable.say(bytes);
    const attached = await attachCable(cable, "rnode-eu869");
    attached.link.transmit([Buffer.alloc(40)]);
    await pass(100);
    cable.unplug();
    await pass(10_000);
    return { radio, cable, ...attached };
  }

  test.each([
    ["before", true],
    ["before", false],
    ["after", true],
    ["after", false],
  ])("a board that is back %s the order is emptied (restart announced: %s)", async (when, announces) => {
    const { radio, cable, link, story } = await unplugged(announces);
    cable.pluggedIn = when === "before";
    await pass(2000);
    const quiet = link.silence(true).then(() => {
      radio.channelBusy = false;
      return link.notSilent();
    });
    await pass(2000);
    cable.pluggedIn = true;
    await pass(60_000);
    expect([await quiet, radio.transmitted, story().at(-1)]).toEqual([undefined, [], "up"]);
    expect(radio.commands.filter((command) => command === 0x55)).toHaveLength(1);
  });

  test("a board that is out of reach with frames is not called silent, until it shows that it has restarted", async () => {
    const { radio, cable, link } = await unplugged(false);
    const quiet = link.silence(true);
    await pass(30_000);
    await quiet;
    expect(link.notSilent()).toContain("may still hold frames");
    radio.restart();
    cable.pluggedIn = true;
    await pass(2000);
    expect(link.notSilent()).toBeUndefined();
    expect(radio.commands).not.toContain(0x55);
  });

  test("on a clear channel the last frames go out first", async () => {
    const { radio, link, state } = await attach();
    link.transmit([Buffer.alloc(200, 1), Buffer.alloc(200, 2)]);
    const sentWhenQuiet = link.silence(true).then(() => radio.transmitted.length);
    await pass(60_000);
    expect([await sentWhenQuiet, state()]).toMatchObject([2, UP]);
  });
});

describe("settings", () => {
  test.each([
    ["rnode", {}, /frequencyHz is missing.*may use where you are/],
    ["rnode", { frequencyHz: 869.525 }, /written as 869525000/],
    ["rnode-eu869", { bandwidthHz: 125 }, /one of 7800, .*125000/],
    ["rnode-eu869", { bandwidthHz: 7800, spreadingFactor: 12 }, /carries 15 bits a second, and a link needs 75/],
    ["rnode-eu869", { frequencyHz: 868_100_000 }, /limits are for 869.4 to 869.65 MHz/],
    ["rnode-eu868", { bandwidthHz: 250_000 }, /runs from 867.975 to 868.225 MHz/],
    ["rnode-eu868", { powerDbm: 17 }, /allows 14 dBm, not 17/],
    ["rnode-eu868", { mtu: 508 }, /from 64 to 507/],
    ["rnode-eu868", { spreadingFactor: 12, dutyCycle: { percent: 0.1 } }, /allows 3600 ms on air/],
  ])("%s with %j says why it cannot work", (profile, overrides, why) => {
    expect(() => resolveSettings(profile, overrides)).toThrow(why);
  });

  test.each(["rnode-eu868", "rnode-eu869"])("%s charges a full frame its airtime, and under 3%% more", (profile) => {
    const settings = resolveSettings(profile) as RNodeSettings;
    const ratio = frameAirMs(traitsOf(settings), settings.mtu) / rnodeFrameMs(settings, settings.mtu);
    expect(ratio).toBeGreaterThanOrEqual(1);
    expect(ratio).toBeLessThan(1.03);
  });
});
