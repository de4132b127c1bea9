import { randomBytes } from "node:crypto";
import { formatBody } from "../../../protocol/api/body.js";
import { counted, span } from "../../../protocol/api/units.js";
import type { ListenOptions, WilcoEvent } from "../../client/index.js";
import { indented } from "../../terminal/indented.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print, printJsonText, warn, writeOut } from "../../terminal/terminal.js";
import { ownName } from "../support/own-name.js";
import { withLastingClient, type StationOptions } from "../support/station.js";

type Options = StationOptions & ListenOptions & { name?: string; count?: number };

export async function listen(options: Options): Promise<void> {
  const { sources, unicastFrom, takeover, standby, current } = options;
  if (options.name === undefined && (unicastFrom || takeover)) {
    throw new Error(`${unicastFrom ? "--unicast-from" : "--takeover"} needs the listener's name. Add --name.`);
  }
  if (standby && !unicastFrom)
    throw new Error("--standby is for a listener of unicast events. Add --name and --unicast-from.");
  const types = options.types ?? (sources || unicastFrom ? [] : ["*"]);
  const signal = stopSignal();
  await withLastingClient(options, async (client) => {
    const name = options.name ?? (await ownName(client, options, `listen-${randomBytes(6).toString("hex")}`));
    const events = client.listen(name, { types, sources, unicastFrom, takeover, standby, current, signal });
    await events.ready;
    if (process.stderr.isTTY) warn(`Listening as ${name}. Press Ctrl-C to stop.`);
    let remaining = options.count ?? Infinity;
    for await (const event of events) {
      if (event.withdrawn) {
        await event.fail(`it was ${event.withdrawn} before a verdict was given`);
        warn(`Skipped "${event.type}" from ${event.source}, which was ${event.withdrawn}.`);
        continue;
      }
      await (options.json ? printJsonText(asJson(event)) : show(event));
      // Leaving first keeps the next event from being handed over to nobody, and so marked redelivered.
      if (--remaining === 0) await events.close();
      await event.pass();
    }
    if (events.movingTo !== undefined) warn(`${name} is moving to ${events.movingTo}. Listen there.`);
  });
}

async function show(event: WilcoEvent): Promise<void> {
  const { id, type, source, station, unicast, redelivered, dropped, replaces, ageMs = 0, signed } = event;
  if (dropped) warn(`Fell behind, and lost ${counted(dropped, "event")}.`);
  const marks = unicast ? ` (unicast ${id}${redelivered ? ", redelivered" : ""})` : "";
  const value = replaces === undefined ? "" : ` (key ${replaces}, ${span(ageMs)} old${signed ? "" : ", unsigned"})`;
  await print(`Event ${type} from ${source} at ${station}${marks}${value}`);
  await writeOut(indented(event));
}

function asJson(event: WilcoEvent): string {
  const { id, listener, source, station, type, seq, unicast, redelivered, dropped } = event;
  const value = { replaces: event.replaces, ageMs: event.ageMs, signed: event.signed };
  const stream = unicast ? event.stream : undefined;
  const head = JSON.stringify({
    id,
    listener,
    source,
    station,
    type,
    seq,
    unicast,
    redelivered,
    dropped,
    stream,
    ...value,
  });
  return `${head.slice(0, -1)},${formatBody(event)}}`;
}
