import { writeFileSync } from "node:fs";
import type { SimulationOptions } from "../../src/sim/index.js";
import { chart, type Bars } from "./chart.js";
import { CASES, race, randomLoads } from "../../test/rigs/radio/race.js";
import { CHANNELS, roundTrips } from "../../test/rigs/radio/round-trip.js";
import { absentShare, converge, flashDelay, saturate } from "../../test/rigs/radio/shared-channel.js";
import { reports, statements } from "../../test/rigs/radio/traffic.js";

const CHART = new URL("../../docs/airtime.svg", import.meta.url);
const SEEDS = Array.from({ length: 41 }, (_, at) => at + 1);
const TRANSPARENT = { profile: "transparent" };

/** The best of four peers in each case. docs/performance.md has them all, and how they were measured. */
const BEST_PEER = {
  burst: { name: "Mosquitto", value: 4.6 },
  "burst-lossy": { name: "Mosquitto", value: 8.6 },
  bulk: { name: "ZMODEM", value: 18.6 },
  "bulk-lossy": { name: "NORM", value: 27.2 },
  group: { name: "NORM", value: 8.8 },
  single: { name: "Mosquitto", value: 207 },
};

async function sorted(seeds: number[], measure: (seed: number) => Promise<number>): Promise<number[]> {
  const values: number[] = [];
  for (const seed of seeds) values.push(await measure(seed));
  return values.sort((a, b) => a - b);
}

const median = (values: number[]): number => values[values.length >> 1]!;
const spread = (values: number[]): string =>
  `${median(values).toFixed(1)} (${values[0]!.toFixed(1)} to ${values.at(-1)!.toFixed(1)})`;
const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

async function againstPeers(): Promise<void> {
  console.log(`Simulated KISS channel, 9600 bit/s, 100 ms key-up, MTU 500: median (range) of ${SEEDS.length} seeds`);
  const bars: Bars[] = [];
  for (const [title, spec] of Object.entries(CASES)) {
    const unit = title === "single" ? "B" : "s";
    const values = await sorted(SEEDS, async (seed) => {
      const { seconds, airBytes } = await race(randomLoads(spec, seed), spec.recipients, {
        seed,
        radio: { loss: spec.loss },
      });
      return unit === "s" ? seconds : airBytes;
    });
    const payload = spec.messages * spec.size;
    const limit = unit === "s" ? (payload * 8) / 9600 / (1 - spec.loss) : payload;
    const peer = BEST_PEER[title as keyof typeof CASES];
    bars.push({ title, unit, limit, wilco: median(values), peer });
    console.log(`  ${title}: ${spread(values)} ${unit}; limit ${limit.toFixed(2)}; ${peer.name} ${peer.value}`);
  }
  writeFileSync(CHART, chart(bars));
}

async function compression(): Promise<void> {
  for (const [name, loads] of Object.entries({ reports: reports(50, 1), statements: statements(50, 1) })) {
    const bytes = loads.reduce((sum, { body, subject = "" }) => sum + body.length + subject.length, 0);
    console.log(`  50 ${name} of ${bytes} B with their subjects: ${(await race(loads, 1, {})).airBytes} B on air`);
  }
}

async function sharing(): Promise<void> {
  for (const from of ["hq", "unit", "other"] as const) {
    const delays = await sorted(SEEDS.slice(0, 25), (seed) => flashDelay(from, 2000 + seed * 870, { seed }));
    const who = { hq: "its sender", unit: "its recipient", other: "a third station" }[from];
    console.log(`  flash during a 200 KB transfer, from ${who}: ${spread(delays)} s`);
  }
  for (const [count, radio] of [
    [30, {}],
    [8, TRANSPARENT],
  ] as const) {
    const { share, leastOfMean } = await saturate(count, 1024, { radio });
    const kind = radio === TRANSPARENT ? "transparent" : "KISS";
    console.log(
      `  ${count} saturated ${kind} stations: payload ${percent(share)} of the bit rate; least served ${percent(leastOfMean)} of the mean`,
    );
  }
  const seconds = await sorted(SEEDS, (seed) => converge({ seed, radio: { ...TRANSPARENT, bitErrorRate: 2e-5 } }));
  console.log(`  4 transparent stations, 10 messages each to a fifth, bit error rate 2e-5: ${spread(seconds)} s`);
  const shares = await absentShare(
    200_000,
    {},
    Array.from({ length: 30 }, () => 1),
  );
  const mean = shares.reduce((sum, share) => sum + share) / shares.length;
  console.log(
    `  200 KB for a station that is off, minutes 2 to 31: ${percent(mean)} of the channel, ${percent(Math.max(...shares))} in the worst minute`,
  );
}

async function otherChannels(): Promise<void> {
  const hf = { blockMs: 4800, keyUpMs: 4800 };
  const channels: Record<string, SimulationOptions["radio"]> = {
    "75 bit/s, 4.8 s interleaver": { ...TRANSPARENT, settings: { bitRate: 75, ...hf } },
    "300 bit/s, 4.8 s interleaver": { ...TRANSPARENT, settings: { bitRate: 300, ...hf } },
    "1200 bit/s, 300 ms key-up, MTU 256": { settings: { bitRate: 1200, keyUpMs: 300, mtu: 256 } },
    "MTU 64": { settings: { mtu: 64 } },
    "50% loss": { loss: 0.5 },
    "bit error rate 1e-3": { bitErrorRate: 1e-3 },
  };
  console.log("Other channels: burst, bulk (median of 5 seeds), and the most slices sent again");
  for (const [name, radio] of Object.entries(channels)) {
    let repairs = 0;
    const times: string[] = [];
    for (const spec of [CASES.burst, CASES.bulk]) {
      const seconds = await sorted(SEEDS.slice(0, 5), async (seed) => {
        const result = await race(randomLoads(spec, seed), 1, { seed, radio });
        repairs = Math.max(repairs, result.repairs);
        return result.seconds;
      });
      times.push(`${median(seconds).toFixed(1)} s`);
    }
    console.log(`  ${name}: ${times.join(", ")}, ${repairs}`);
  }
}

/** The longest that both applications may think, in steps of 10 ms, with every exchange still in three key-ups. */
async function promptMs(radio: SimulationOptions["radio"]): Promise<number> {
  let [good, bad] = [0, 3000];
  while (bad - good > 10) {
    const middle = Math.round((good + bad) / 20) * 10;
    const trips = await roundTrips(3, middle, { seed: 1, radio });
    if (trips.every(({ keyUps }) => keyUps <= 3)) good = middle;
    else bad = middle;
  }
  return good;
}

async function requests(): Promise<void> {
  console.log("A request and its reply of 64 B each: median of 9 exchanges");
  for (const [name, radio] of Object.entries(CHANNELS)) {
    const trips = await roundTrips(9, 0, { seed: 1, radio });
    const [keyUps, bytes, seconds] = (["keyUps", "airBytes", "seconds"] as const).map((what) =>
      median(trips.map((trip) => trip[what]).sort((a, b) => a - b)),
    );
    const limit = `answer within ${await promptMs(radio)} ms`;
    console.log(`  ${name}: ${keyUps} key-ups, ${bytes} B, reply after ${seconds!.toFixed(1)} s; ${limit}`);
  }
}

export async function benchRadio(): Promise<void> {
  await againstPeers();
  await compression();
  await requests();
  await sharing();
  await otherChannels();
}
