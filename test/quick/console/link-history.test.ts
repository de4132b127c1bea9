import { expect, test } from "vitest";
import type { Info } from "../../../src/client/index.js";
import { LinkHistory } from "../../../src/console/link-history.js";

const info = (uptimeMs: number, airtimeMs: number) =>
  ({
    uptimeMs,
    links: [{ name: "vhf", up: true, counters: { airtimeMs } }],
    neighbours: [
      { link: "vhf", loss: 0.1, answering: true },
      { link: "vhf", loss: 0.3, answering: true },
      { link: "vhf", loss: 0.5, answering: false },
      { link: "hf", loss: 0.9, answering: true },
    ],
  }) as Info;

test("a chart has airtime as a share, the worst loss, and a gap where the gateway was away", () => {
  const history = new LinkHistory();
  history.add(info(0, 0), 0);
  history.add(info(5000, 1000), 5000);
  history.add(info(1000, 1500), 25_000);
  history.add(info(6000, 4000), 30_000);
  expect(history.charts(40_000, 30_000)).toEqual([
    { link: "vhf", airtime: [0.2, null, null, 0.5], loss: [0.3, null, null, 0.3], now: { airtime: 0.5, loss: 0.3 } },
  ]);
  expect(history.charts(40_000, 50_000)[0]!.airtime).toEqual([null, 0.5, null, null]);
});
