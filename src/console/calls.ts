import { z } from "zod";
import { JsonText, type Client } from "../client/index.js";
import type { BodyFormat } from "./api.js";
import { badRequest, HttpError } from "./http-error.js";
import { KEPT_MS, SAMPLE_MS } from "./link-history.js";
import { answerTo, readyForOrder } from "./orders.js";
import type { Station } from "./station.js";

type Act<Params, Answer> = (station: Station, params: Params, gone: AbortSignal) => Answer | Promise<Answer>;

/** Only the shape is checked here. The gateway judges the values. */
function taking<Shape extends z.ZodRawShape, Answer>(
  shape: Shape,
  act: Act<z.output<z.ZodObject<Shape>>, Answer>,
): typeof act {
  const schema = z.object(shape);
  return (station, params, gone) => {
    const { data, error } = schema.safeParse(params);
    if (error) throw badRequest(z.prettifyError(error));
    return act(station, data, gone);
  };
}

const text = z.string();
const maybe = text.optional();
const target = { id: text, to: z.array(text).optional() };
const change = { link: text, profile: text, settings: z.record(text, text), revision: maybe };
const body = z.object({ format: z.enum(["text", "json", "bytes"]), text });
const action = z.enum(["pause", "resume", "suspend", "stop", "quiet", "vocal", "retask"]);
const outcome = z.enum(["pending", "pass", "fail", "cancelled"]);

/** What the page asks of the server, as POST /api/NAME with JSON. */
const CALLS = {
  info: taking({}, (station) => station.info()),
  outbox: taking(
    { status: outcome.optional(), topic: maybe, to: maybe, oldestFirst: z.boolean().optional(), page: maybe },
    ({ client, listings }, query) => listings.outbox(client, query),
  ),
  status: taking({ id: text }, async ({ client, listings }, { id }) => listings.shown(client, await client.status(id))),
  resend: taking({ ...target, body: body.optional() }, (station, { id, to, body }, gone) =>
    give(station, gone, (client) => client.resend(id, { to, ...(body && { body: bodyOf(body.format, body.text) }) })),
  ),
  cancel: taking(target, (station, { id, to }, gone) => give(station, gone, (client) => client.cancel(id, { to }))),
  inbox: taking({ topic: maybe, page: maybe }, ({ client, listings }, query) => listings.inbox(client, query)),
  charts: taking({ spanMs: z.int().min(SAMPLE_MS).max(KEPT_MS) }, ({ history }, { spanMs }) =>
    history.charts(spanMs, performance.now()),
  ),
  agents: taking({ filter: text }, ({ client, agents }, { filter }) => agents.list(client, filter)),
  order: taking({ agent: text, action, params: maybe }, async (station, { agent, action, params }, gone) => {
    if (action === "retask" && !checkedJson(params ?? "").startsWith("{"))
      throw badRequest('The parameters must be a JSON object, such as {"threshold": 5}.');
    await give(station, gone, (client) => station.agents.order(client, agent, action, params));
    return {};
  }),
  // The answers come after the request has ended, so the connection outlasts it.
  rollCall: taking({}, async (station, _, gone) => {
    const client = await station.connect();
    try {
      await readyForOrder(client);
      gone.throwIfAborted();
      await answerTo(station.agents.roll.call(client));
      return {};
    } catch (error) {
      void client.close();
      throw error;
    }
  }),
  serialPorts: taking({}, ({ client }) => client.serialPorts()),
  profiles: taking({}, ({ client }) => client.profiles()),
  linkSettings: taking({ link: text }, ({ client }, { link }) => client.linkSettings(link)),
  checkLink: taking(change, ({ client }, params) => client.checkLink(params)),
  saveLink: taking(change, (station, params, gone) => give(station, gone, (client) => client.saveLink(params))),
  removeLink: taking({ link: text }, (station, { link }, gone) =>
    give(station, gone, (client) => client.removeLink(link)),
  ),
  // A test ends with its connection, so one that nobody waits for stops using airtime.
  testLink: taking({ link: text, to: maybe, forMs: z.int().optional() }, async (station, params, gone) =>
    (await readyClient(station, gone)).testLink(params),
  ),
  // An order for silence is safe however late it comes, so it waits for a gateway that hangs, and for the modems.
  emcon: taking({ on: z.boolean(), link: maybe, announce: z.boolean().optional() }, async (station, params, gone) =>
    params.on ? (await ownClient(station, gone)).emcon(params) : give(station, gone, (client) => client.emcon(params)),
  ),
};

/** Each call's parameters and its answer. */
export type Api = { [Name in keyof typeof CALLS]: (typeof CALLS)[Name] extends Act<infer P, infer A> ? [P, A] : never };

/** A connection that ends with the request. */
async function ownClient(station: Station, gone: AbortSignal): Promise<Client> {
  const client = await station.connect();
  gone.addEventListener("abort", () => void client.close());
  if (gone.aborted) await client.close();
  return client;
}

async function readyClient(station: Station, gone: AbortSignal): Promise<Client> {
  const client = await ownClient(station, gone);
  await readyForOrder(client);
  return client;
}

/** Gives an order that takes effect now or never. */
const give = async <T>(station: Station, gone: AbortSignal, order: (client: Client) => Promise<T>): Promise<T> =>
  answerTo(order(await readyClient(station, gone)));

/** `gone` aborts when the request is over, answered or not. */
export async function answerCall(station: Station, name: string, params: unknown, gone: AbortSignal): Promise<unknown> {
  if (!Object.hasOwn(CALLS, name)) throw new HttpError(404, "not_found", "There is no such call.");
  const answer: unknown = CALLS[name as keyof Api](station, params as never, gone);
  return await answer;
}

function bodyOf(format: BodyFormat, text: string): unknown {
  if (format === "json") return new JsonText(checkedJson(text));
  return format === "bytes" ? Buffer.from(text) : text;
}

/** As it was written, so that no number is rounded. */
function checkedJson(text: string): string {
  try {
    JSON.parse(text);
    return text.trim();
  } catch (error) {
    throw badRequest(`That is not JSON: ${(error as Error).message}`);
  }
}
