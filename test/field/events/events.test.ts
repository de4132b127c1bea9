import { expect, test } from "vitest";
import { tourUnderTraffic } from "../../rigs/gateways/tour-story.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { kissChannel } from "../../rigs/drivers/kiss-relay.js";

test("at 10% loss a listener moves three times, and sees each event once, in order, with its state", async () => {
  const { hq, alpha, bravo } = await createStations(["hq", "alpha", "bravo"]);
  const channel = await kissChannel(3, 0.1, 5);
  const starts = [hq, alpha, bravo].map((station, index) => {
    const { device } = channel.modems[index]!;
    station.links.vhf = { profile: "kiss", device, baud: 115200, bitRate: 19200, keyUpMs: 20, mtu: 250 };
    return station.start();
  });
  await Promise.all(starts);
  await tourUnderTraffic(hq, [alpha, bravo, hq, alpha], 300);
  expect(channel.framesLost).toBeGreaterThan(0);
});
