import { bodyOf, MINUTE, SECOND, SeededRandom, simulate, type Station } from "../../../src/sim/index.js";

const POSITION_BYTES = 20;
const CHAT = { bytes: 40, everyMs: 20 * SECOND };
const MOVE_EVERY_MS = 10 * SECOND;
const [WARM_MS, TIMED_MS, DRAIN_MS] = [MINUTE, 150 * SECOND, 35 * SECOND];

export interface Company {
  vehicles: number;
  periodMs: number;
  bitRate: number;
  /** How many places along the column a radio carries. Without it, all hear each other. */
  reach?: number;
  isMoving?: boolean;
  profile?: string;
}

export const COMPANIES = {
  slow: { vehicles: 12, periodMs: 15 * SECOND, bitRate: 1200 },
  crowd: { vehicles: 24, periodMs: 10 * SECOND, bitRate: 9600 },
  column: { vehicles: 12, periodMs: 15 * SECOND, bitRate: 9600, reach: 3 },
  moving: { vehicles: 12, periodMs: 15 * SECOND, bitRate: 9600, reach: 3, isMoving: true },
} satisfies Record<string, Company>;

const percentile95 = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(0.95 * (values.length - 1))]!;

/**
 * Every vehicle reports its position to all, and every 20 s one of them sends a certified line of chat to all. 5% of
 * frames are lost. After a minute, 150 s are measured. `onStart` lets a caller watch the channel.
 */
export async function runCompany(company: Company, seed: number, onStart?: (net: ReturnType<typeof simulate>) => void) {
  const { vehicles, periodMs, bitRate, reach, isMoving, profile } = company;
  const names = Array.from({ length: vehicles }, (_, at) => `v${at}`);
  const settings = { bitRate, mtu: bitRate < 2400 ? 256 : 500 };
  const net = simulate(names, { seed, radio: { profile, settings, loss: 0.05 } });
  const { world, time, air } = net;
  const dice = new SeededRandom(seed).fork("company");
  const stations = [...world.stations.values()];
  const order = stations.map((station) => ({ station, at: dice.fraction() })).sort((a, b) => a.at - b.at);
  const column = order.map(({ station }) => station);
  const place = () =>
    air.setRange(
      column.flatMap((a, at) => column.slice(at + 1, at + 1 + (reach ?? vehicles)).map((b) => [a, b] as const)),
    );
  place();
  onStart?.(net);

  const sentAtMs = new Map<string, number>();
  const bodyNow = (size: number) => {
    const bytes = Buffer.from(dice.bytes(size));
    sentAtMs.set(bytes.toString("hex"), time.nowMs());
    return bodyOf(bytes);
  };
  const newest = new Map<string, number>();
  const chatsMs: number[] = [];
  for (const station of stations) {
    const { connection } = station;
    connection.onNotification = ({ method, params }) => {
      if (method !== "event" && method !== "message") return;
      const atMs = sentAtMs.get(Buffer.from(params.body.bytes).toString("hex"))!;
      if (method === "event") return void newest.set(`${station.name} ${params.station}`, atMs);
      chatsMs.push(time.nowMs() - atMs);
      connection.request("pass", { id: params.id });
    };
    connection.request("listen", { listener: "map", types: ["position"] });
    connection.request("consume", { topic: "chat" });
  }

  const beganMs = time.nowMs();
  const endMs = WARM_MS + TIMED_MS;
  const every = (gapMs: number, firstMs: number, lastMs: number, act: () => void) => {
    for (let atMs = firstMs; atMs < lastMs; atMs += gapMs) time.after(atMs, act);
  };
  const report = (station: Station) => () =>
    station.connection.request("emit", {
      source: "gps",
      type: "position",
      replaces: "own",
      body: bodyNow(POSITION_BYTES),
    });
  for (const station of stations)
    every(periodMs * (0.98 + 0.04 * dice.fraction()), dice.fraction() * periodMs, endMs + DRAIN_MS, report(station));
  let copies = 0;
  every(CHAT.everyMs, WARM_MS, endMs, () => {
    copies += vehicles - 1;
    const chat = { to: ["all"], topic: "chat", ordered: false, precedence: "priority" as const };
    dice.pick(stations).connection.request("send", { ...chat, body: bodyNow(CHAT.bytes) });
  });
  const agesMs: number[] = [];
  every(SECOND, WARM_MS, endMs, () => {
    for (const a of names)
      for (const b of names) if (a !== b) agesMs.push(time.nowMs() - (newest.get(`${a} ${b}`) ?? beganMs));
  });
  if (isMoving)
    every(MOVE_EVERY_MS, WARM_MS, endMs, () => {
      const at = dice.integer(0, vehicles - 1);
      column.splice(Math.max(at + dice.pick([-3, -2, 2, 3]), 0), 0, ...column.splice(at, 1));
      place();
    });

  await time.runFor(WARM_MS);
  const beforeMs = air.total().airtimeMs;
  await time.runFor(TIMED_MS);
  const use = (air.total().airtimeMs - beforeMs) / TIMED_MS;
  await time.runFor(DRAIN_MS);
  const pages = await Promise.all(stations.map((station) => station.call("outbox", { topic: "chat" })));
  const rows = pages.flatMap(({ messages }) => messages.flatMap(({ recipients }) => recipients));
  return {
    meanAgeMs: agesMs.reduce((sum, age) => sum + age, 0) / agesMs.length,
    age95Ms: percentile95(agesMs),
    chat95Ms: percentile95([...chatsMs, ...Array<number>(copies - chatsMs.length).fill(Infinity)]),
    missing: copies - chatsMs.length,
    unconfirmed: rows.filter(({ status }) => status !== "pass").length,
    use,
  };
}
