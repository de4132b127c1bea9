import { createHash } from "node:crypto";
import type { Method } from "../../../protocol/api/methods.js";
import type { Given } from "../../../src/sim/calls.js";
import type { Reply } from "../../../src/sim/connection.js";
import { lineOf, SeededRandom, type Connection, type Station } from "../../../src/sim/index.js";
import { Exercise, type Orders } from "../exercise/exercise.js";

/** One moment at one box, at which extra calls are made. */
export interface Visit {
  exercise: Exercise;
  station: Station;
  random: SeededRandom;
  /** Gives the answer if it has come when the box is next idle. A box that is off is not called. */
  call: <M extends Method>(method: M, params: Given<M>) => Promise<Reply<M>>;
}

export interface Trial {
  orders: Orders;
  /** They come at random moments of the busy spell, and of half as long again. */
  visits: number;
  visit: (visit: Visit) => Promise<unknown>;
  /** Says which of the first run's extra calls the second run goes without. */
  leavesOut: (method: Method, reply: Reply<Method>, tookMs: number) => boolean;
  /** A step that does more than read may do work a little before its alarm. With this, both runs take a step for each call, made or not. */
  keepsSteps?: boolean;
}

/** A call that needs more steps than this has written, and waits for the disk. */
const MAX_FREE_STEPS = 4;

const digestOf = (bytes: Uint8Array) => createHash("sha1").update(bytes).digest("base64");

/** Runs a seed with extra calls, and again without some of them. Gives the first difference that followed. */
export async function compare(trial: Trial): Promise<string[]> {
  const leftOut = new Map<string, Reply<Method>>();
  const [first, second] = [await run(trial, leftOut, true), await run(trial, leftOut, false)];
  const shared = first.filter(({ isLeftOut }) => !isLeftOut);
  const parting = [...shared, undefined].findIndex((line, at) => line?.text !== second[at]?.text);
  if (parting < 0) return [];
  const before = parting < shared.length ? first.slice(0, first.indexOf(shared[parting]!)) : first;
  return [
    `with the calls: ${shared[parting]?.text}`,
    `without them:   ${second[parting]?.text}`,
    `the last one:   ${before.findLast(({ isLeftOut }) => isLeftOut)?.text}`,
  ];
}

/** Gives a line for each frame, for all that the crews saw, for each extra call and for each record left in a store. */
async function run(trial: Trial, leftOut: Map<string, Reply<Method>>, isFirst: boolean) {
  const exercise = new Exercise(trial.orders);
  const { time, world } = exercise.sim;
  const lines: { text: string; isLeftOut?: boolean }[] = [];
  const note = (text: string, isLeftOut?: boolean) => lines.push({ text: `${time.nowMs()} ms ${text}`, isLeftOut });
  // The log may say that a call was refused.
  world.observe((entry) => entry.kind === "log" || note(lineOf(entry)));
  for (const medium of exercise.media) medium.capture(({ from, bytes }) => note(`${from} sends ${digestOf(bytes)}`));

  const connections = new Map<Station, Connection>();
  const connectionTo = (station: Station) => {
    if (!connections.get(station)?.open) connections.set(station, station.connectUnrecorded());
    return connections.get(station)!;
  };
  const idle = async (station: Station) => {
    for (let turns = 0; station.powered && !station.isIdle; turns++)
      await new Promise<void>((resume) => time.after(turns < MAX_FREE_STEPS ? 0 : 1, resume));
  };

  const schedule = new SeededRandom(`visits ${trial.orders.seed}`);
  for (let number = 0; number < trial.visits; number++) {
    const random = schedule.fork(`${number}`);
    time.after(exercise.warmUpMs + random.between(0, 1.5 * exercise.busyMs), () => {
      const station = random.pick(exercise.live().slice(0, random.pick([1, Infinity])));
      let calls = 0;
      const call: Visit["call"] = async (method, params) => {
        const key = `${number} ${calls++}`;
        while (station.powered && !station.isIdle) await idle(station);
        if (!station.powered) return {};
        const calledMs = time.nowMs();
        const connection = connectionTo(station);
        let reply = leftOut.get(key) as Reply<typeof method> | undefined;
        if (!reply) connection.request(method, params, (given) => (reply = given));
        if (trial.keepsSteps) station.takeEmptyStep();
        await idle(station);
        reply ??= {};
        if (isFirst && trial.leavesOut(method, reply, time.nowMs() - calledMs)) leftOut.set(key, reply);
        if (isFirst || !leftOut.has(key))
          note(`${station.label} ${method} ${reply.refusal?.message ?? ""}`, leftOut.has(key));
        return reply;
      };
      trial.visit({ exercise, station, random, call }).catch((error: Error) => time.abort(error));
    });
  }

  await exercise.work();
  await time.runFor(exercise.busyMs);
  for (const { label, store } of exercise.live())
    for (const [key, value] of [...store.snapshot()].sort(([a], [b]) => (a < b ? -1 : 1)))
      note(`${label} stores ${key} ${digestOf(value)}`);
  return lines;
}
