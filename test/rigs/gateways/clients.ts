import type { Client, ConsumeOptions, Listener, Message, WilcoEvent } from "../../../src/client/index.js";
import { startNet } from "./gateways.js";

export function reader(client: Client, topic: string, options?: ConsumeOptions) {
  const messages = client.consume(topic, options);
  const iterator = messages[Symbol.asyncIterator]();
  return Object.assign(async (): Promise<Message> => (await iterator.next()).value, { close: () => messages.close() });
}

export async function pair() {
  const net = await startNet(["hq", "alpha"]);
  const [hq, alpha] = [await net.hq.connect(), await net.alpha.connect()];
  const send = async (body: unknown, options = {}) => (await hq.send({ to: "alpha", topic: "t", body, ...options })).id;
  const row = async (id: string) => (await hq.status(id)).recipients[0]!;
  const verdict = async (id: string) => (await hq.settled(id)).recipients[0]!;
  return { net, hq, alpha, send, row, verdict };
}

export const refusal = (call: Promise<unknown>) => call.then(String, (error) => error.code);

export const next = async (listener: Listener): Promise<WilcoEvent> =>
  (await listener[Symbol.asyncIterator]().next()).value;
