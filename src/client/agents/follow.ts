import { randomBytes } from "node:crypto";
import type { Client, Subscription, WilcoEvent } from "../core/types.js";
import { News } from "./news.js";
import { listAgents, readState, reportOf } from "./states.js";
import type { AgentReport } from "./types.js";
import { hasEnded, isStatus, PRESENT, ROLL_CALL, STATE } from "./vocabulary.js";

export interface FollowOptions {
  /** Begin with the latest event of every agent in the picture, even one that has ended, in place of `agent.present`. */
  latest?: boolean;
  /** Also ask every agent that has a host to answer now. Without this, nothing is transmitted. */
  rollCall?: boolean;
  /** The name of its listener and of the roll call's source, which an application must be granted. Random by default. */
  listener?: string;
  signal?: AbortSignal;
}

const isPresent = (report: AgentReport): boolean =>
  !hasEnded(report) && report.state !== "moving" && !report.unconfirmed;

/** The lifecycle events of every agent in reach. The picture makes up for an agent's latest event if that is lost. */
export function followAgents(
  client: Client,
  { latest, rollCall, listener: given, signal }: FollowOptions = {},
): Subscription<AgentReport> {
  const name = given ?? `monitor-${randomBytes(6).toString("hex")}`;
  const listener = client.listen(name, { types: ["agent", STATE.type], current: true, signal });
  const news = new News();
  const opening = listener.ready.then(async () => {
    const known = await listAgents(client);
    for (const report of known) news.takeEvent(report);
    if (rollCall) await client.emit({ source: given ?? "monitor", type: ROLL_CALL, body: {} });
    return latest ? known : known.filter(isPresent).map((report) => ({ ...report, type: PRESENT }));
  });
  const ready = opening.then(() => undefined);
  // The loop throws the same error, so nobody has to await this.
  ready.catch(() => listener.close());
  return {
    ready,
    close: () => listener.close(),
    async *[Symbol.asyncIterator]() {
      try {
        yield* (await opening).splice(0);
        const events = listener[Symbol.asyncIterator]();
        for (let next = events.next(); ;) {
          const result = await orTimeout(next, news.waitMs);
          if (result?.done) return;
          if (result) next = events.next();
          // A failure of the listener is thrown when `next` is awaited, which may be after a yield.
          next.catch(() => undefined);
          yield* result ? reportsIn(result.value, news) : news.takeDue();
        }
      } finally {
        await listener.close();
      }
    },
  };
}

function reportsIn(event: WilcoEvent, news: News): AgentReport[] {
  const body: unknown = event.body;
  const state = event.type === STATE.type ? readState(event) : undefined;
  if (state) news.takeState(state);
  return !state && isStatus(body) ? news.takeEvent(reportOf(event, body)) : [];
}

function orTimeout<T>(promise: Promise<T>, waitMs: number | undefined): Promise<T | undefined> {
  if (waitMs === undefined) return promise;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), waitMs);
    void promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
