import { MINUTE, SECOND, SeededRandom, simulate, type SimulationOptions } from "../../../src/sim/index.js";

export interface Saturation {
  /** Payload that passed, as a share of the bit rate. */
  share: number;
  /** The least that any station got, as a share of the mean. */
  leastOfMean: number;
}

const OUTSTANDING_BYTES = 48 * 1024;

/** Every station always has incompressible messages waiting for the next one. All start in the same instant. */
export async function saturate(
  stations: number,
  size: number,
  options: SimulationOptions,
  minutes = 30,
  observe?: (sim: ReturnType<typeof simulate>) => void,
): Promise<Saturation> {
  const names = Array.from({ length: stations }, (_, at) => `unit${at + 1}`);
  const sim = simulate<string>(names, options);
  const random = new SeededRandom(options.seed ?? 1).fork("bodies");
  observe?.(sim);
  const passedBytes = names.map(() => 0);
  names.forEach((name, at) => {
    const station = sim.world.station(name);
    const to = [names[(at + 1) % stations]!];
    const send = (): void =>
      station.connection.request("send", { to, topic: "bench", body: { format: "bytes", bytes: random.bytes(size) } });
    station.consume({ topic: "bench", window: 64 });
    station.watch({
      onUpdate: ({ recipients }) => {
        if (recipients[0]!.status !== "pass") return;
        passedBytes[at]! += size;
        send();
      },
    });
    for (let bytes = 0; bytes < OUTSTANDING_BYTES; bytes += size) send();
  });
  await sim.time.runFor(minutes * MINUTE);
  const total = passedBytes.reduce((sum, bytes) => sum + bytes);
  const capacity = ((sim.air.traits.bitRate / 8) * minutes * MINUTE) / SECOND;
  return { share: total / capacity, leastOfMean: Math.min(...passedBytes) / (total / stations) };
}

/** Four stations each send ten short reports to a fifth, all at once. Returns the seconds until all have passed. */
export async function converge(
  options: SimulationOptions,
  observe?: (sim: ReturnType<typeof simulate>) => void,
): Promise<number> {
  const names = ["unit1", "unit2", "unit3", "unit4"];
  const sim = simulate<string>(["hq", ...names], options);
  const random = new SeededRandom(options.seed ?? 1).fork("bodies");
  observe?.(sim);
  sim.world.station("hq").consume({ window: 64 });
  const stations = names.map((name) => sim.world.station(name));
  const sent = stations.flatMap((station) =>
    Array.from({ length: 10 }, async () => station.settled(await station.send("hq", random.bytes(64)))),
  );
  await Promise.all(sent);
  return sim.time.nowMs() / SECOND;
}

/** The share of the channel spent on a switched-off recipient in each of some periods after the first minute. */
export async function absentShare(size: number, options: SimulationOptions, minutes: number[]): Promise<number[]> {
  const { hq, unit, air, time } = simulate(["hq", "unit"], options);
  unit.powerOff();
  await hq.send(unit, new SeededRandom(1).bytes(size));
  await time.runFor(MINUTE);
  const shares: number[] = [];
  for (const period of minutes) {
    const beforeMs = air.total().airtimeMs;
    await time.runFor(period * MINUTE);
    shares.push((air.total().airtimeMs - beforeMs) / (period * MINUTE));
  }
  return shares;
}

/** Seconds until a flash message is handed over, when it is sent `afterMs` into a 200 KB transfer from hq to unit. */
export async function flashDelay(
  from: "hq" | "unit" | "other",
  afterMs: number,
  options: SimulationOptions,
): Promise<number> {
  const sim = simulate(["hq", "unit", "other"], options);
  const to = from === "hq" ? sim.unit : sim.hq;
  sim.unit.consume({ topic: "bulk" });
  const consumer = to.consume({ topic: "alarm" });
  await sim.hq.send(sim.unit, new SeededRandom(1).bytes(200_000), { topic: "bulk" });
  await sim.time.runFor(afterMs);
  const sentAtMs = sim.time.nowMs();
  await sim[from].send(to, "contact, wait out", { topic: "alarm", precedence: "flash" });
  await sim.time.runUntil(() => consumer.seen.length > 0);
  return (sim.time.nowMs() - sentAtMs) / SECOND;
}
