import type { Method } from "../../../protocol/api/methods.js";
import { bodyOf, SECOND, type Connection, type SendOptions, type Station } from "../../../src/sim/index.js";
import type { Content, Given } from "../../../src/sim/calls.js";

/** Two applications, each with topics and sources under its own name. Both may send on `shared`. */
export const TWO = {
  fires: { topics: { send: ["fires*", "shared"], consume: ["fires*", "shared"] }, events: ["fires/*"] },
  maps: { topics: { send: ["maps*", "shared"], consume: ["maps*"] }, events: ["maps/*"] },
};

/** Reloads the stations with these applications. */
export async function grant(applications: Record<string, object>, ...stations: Station[]) {
  for (const station of stations) station.grant(applications);
  await stations[0]!.time.runFor(SECOND);
}

/** One application on a station, or a program on its wilco.sock. It connects again after a restart. */
export function programOn(station: Station, application: string | undefined, topic = application ?? "shared") {
  let connection: Connection | undefined;
  const connected = () => (connection?.open ? connection : (connection = station.connect(application)));
  const call = <M extends Method>(method: M, params: Given<M>) => connected().call(method, params);
  const paramsOf = (to: Station, content: Content, options: SendOptions) => {
    return { topic, ...options, to: [to.name], body: bodyOf(content) };
  };
  const send = async (to: Station, content: Content, options: SendOptions = {}) =>
    (await call("send", paramsOf(to, content, options))).id;
  return {
    call,
    send,
    /** Sends many at once, and waits for no answer. */
    pour(to: Station, count: number, make: (at: number) => [Content, SendOptions?]) {
      for (let at = 0; at < count; at++) {
        const [content, options = {}] = make(at);
        connected().request("send", paramsOf(to, content, options));
      }
    },
    /** Sends until it is refused, and gives the ids and the refusal. */
    async fill(...args: Parameters<typeof send>) {
      const ids: string[] = [];
      for (;;) {
        const result = await send(...args).catch((error) => error);
        if (typeof result !== "string") return { ids, refusal: result };
        ids.push(result);
      }
    },
    listed: async () => (await call("outbox", { limit: 1000 })).messages.map(({ id }) => id),
  };
}

export const shareOf = async (station: Station, name: string) =>
  (await station.call("info", {})).store.shares!.find(({ application }) => application === name)!;
