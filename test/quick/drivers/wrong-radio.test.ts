import { describe, expect, test } from "vitest";
import { profileNames } from "../../../firmware-bridge/profiles/profiles.js";
import { SeededRandom } from "../../../src/sim/index.js";
import { FakeRNode } from "../../rigs/drivers/fake-rnode.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { wired } from "../../rigs/drivers/wired.js";
import { unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();

const NEEDS: Record<string, object> = {
  ardop: { callSign: "N0CALL" },
  "ardop-wide": { callSign: "N0CALL" },
  kiss: { startup: ["KISS ON"] },
  "kiss-ax25": { callSign: "N0CALL" },
  meshcore: { frequencyHz: 433_500_000 },
  rnode: { frequencyHz: 433_500_000 },
  stanag5066: { tcp: "127.0.0.1:5066" },
};
const STRANGER = { silent: true, known: false };

/** It transmits every byte that it is given, and passes on whatever is on the channel. */
async function transparentRadio(profile: string, options = {}) {
  const radio = { onAir: 0, toHost: (() => {}) as (bytes: Uint8Array) => void };
  const connect = (toHost: typeof radio.toHost) => {
    radio.toHost = toHost;
    return (data: Uint8Array) => void (radio.onAir += data.length);
  };
  const random = new SeededRandom(1);
  const listen = async (seconds: number) => {
    for (let second = 0; second < seconds; second++) {
      radio.toHost(random.bytes(1000));
      await pass(1000);
    }
  };
  return { radio, listen, ...(await wired(profile, NEEDS[profile] ?? {}, connect, options)) };
}

describe.each(profileNames().filter((name) => name !== "udp"))("%s on a transparent radio", (profile) => {
  test("writes nothing when it starts under EMCON", async () => {
    const { radio, listen } = await transparentRadio(profile, STRANGER);
    await listen(120);
    expect(radio.onAir).toBe(0);
  });

  test("writes nothing more once EMCON is ordered in the midst of its set-up", async () => {
    const { radio, listen, link } = await transparentRadio(profile);
    await listen(2);
    const before = radio.onAir;
    void link.silence(true);
    await listen(120);
    expect(radio.onAir).toBe(before);
  });
});

describe("an RNode that is not known under EMCON", () => {
  async function attach(device: string, options = {}) {
    const radio = new FakeRNode();
    const connect = (toHost: FakeRNode["toHost"]) => {
      radio.toHost = toHost;
      return (data: Uint8Array) => radio.fromHost(data);
    };
    return { radio, ...(await wired("rnode-eu869", { device }, connect, options)) };
  }

  test("is reported once, and set up when the silence ends", async () => {
    const { radio, link, states, port } = await attach("/dev/ttyUSB0", STRANGER);
    await pass(600_000);
    expect([radio.commands, port.opened]).toEqual([[], 1]);
    await link.silence(false);
    await pass(0);
    expect(states()).toEqual([expect.stringContaining("not known to be an RNode"), "up"]);
  });

  test.each([
    ["announces a restart", (radio: FakeRNode) => radio.restart()],
    ["is still tuned and hears a frame", (radio: FakeRNode) => ((radio.tuning.on = true), radio.hear(unhex("aa")))],
  ])("is set up if it %s", async (_what, act) => {
    const { radio, frames } = await attach("/dev/ttyUSB0", STRANGER);
    await pass(60_000);
    act(radio);
    await pass(1000);
    radio.hear(unhex("bb"));
    await pass(0);
    expect(frames()).toEqual(["bb"]);
  });

  test.each([
    ["/dev/ttyACM0", 0, "up"],
    ["/dev/ttyACM0", 600_000, "down"],
    ["/dev/serial/by-id/rnode", 600_000, "up"],
  ])("one that was known at %s and says nothing for %i ms is then %s", async (device, awayMs, kind) => {
    const { radio, link, state } = await attach(device);
    await link.silence(true);
    radio.restart({ announce: false });
    radio.booting = true;
    await pass(awayMs);
    radio.booting = false;
    await pass(60_000);
    expect(state()?.kind).toBe(kind);
    expect(link.known.proof).toBe(device.includes("by-id") ? `rnode ${device}` : undefined);
  });
});
