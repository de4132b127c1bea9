import { formatBody } from "../../../protocol/api/body.js";
import { size, span } from "../../../protocol/api/units.js";
import { LIMITS, type Client, type CurrentValue, type PictureQuery } from "../../client/index.js";
import { pause } from "../../common/retry.js";
import { liveLines } from "../../terminal/live-lines.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { table } from "../../terminal/table.js";
import { print, printJson, printJsonText } from "../../terminal/terminal.js";
import { withClient, withLastingClient, type StationOptions } from "../support/station.js";

type Options = StationOptions & Pick<PictureQuery, "types" | "sources"> & { watch?: boolean };

const HEADINGS = ["STATION", "SOURCE", "KEY", "TYPE", "AGE", "SIGNED", "BODY"];
const POLL_MS = 1000;
const MAX_BODY_CHARACTERS = 120;

export function picture(options: Options): Promise<void> {
  if (options.watch) return withLastingClient(options, (client) => watch(client, options));
  return withClient(options, async (client) => show(await read(client, options), options));
}

export async function retract(replaces: string, options: StationOptions & { source: string }): Promise<void> {
  const { source, json } = options;
  await withClient(options, (client) => client.retract({ source, replaces }));
  await (json ? printJson({}) : print(`This station now has no value "${replaces}" from ${source}.`));
}

/** It polls, since no notification tells of a value that has been retracted or has expired. */
async function watch(client: Client, options: Options): Promise<void> {
  const signal = stopSignal();
  // Closing ends a call that is waiting for the gateway to come back.
  signal.addEventListener("abort", () => void client.close());
  const draw = process.stdout.isTTY && !options.json ? liveLines() : undefined;
  let shown: string | undefined;
  try {
    for (; !signal.aborted; await pause(POLL_MS, signal)) {
      const values = await read(client, options);
      const version = JSON.stringify(values.map(({ id, signed }) => [id, signed]));
      if (draw) await draw((height) => linesOf(values, options, height));
      else if (version !== shown) await show(values, options);
      shown = version;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

async function read(client: Client, { types, sources }: Options): Promise<CurrentValue[]> {
  const values: CurrentValue[] = [];
  for await (const value of client.listPicture({ types, sources, limit: LIMITS.page })) values.push(value);
  return values.sort(
    (a, b) =>
      a.station.localeCompare(b.station) || a.source.localeCompare(b.source) || a.replaces.localeCompare(b.replaces),
  );
}

function show(values: CurrentValue[], options: Options): Promise<void> {
  if (options.json) return printJsonText(`{"values":[${values.map(asJson).join(",")}]}`);
  return print(...linesOf(values, options));
}

function linesOf(values: CurrentValue[], { types, sources }: Options, height = Infinity): string[] {
  if (values.length === 0 && (types || sources)) return ["No current value matches."];
  if (values.length === 0) return ['There are no current values. Make one with "wilco emit TYPE --replaces KEY".'];
  const shown = values.length < height ? values : values.slice(0, Math.max(height - 2, 0));
  const more = shown.length < values.length ? [`and ${values.length - shown.length} more`] : [];
  return [...table([HEADINGS, ...shown.map(cellsOf)]), ...more];
}

function cellsOf(value: CurrentValue): string[] {
  const { station, source, replaces, type, ageMs, signed } = value;
  return [station, source, replaces, type, span(ageMs), signed ? "yes" : "no", bodyCell(value)];
}

function bodyCell({ format, bytes }: CurrentValue): string {
  if (format === "bytes") return `(${size(bytes.length)}, binary)`;
  const text = Buffer.from(bytes).toString();
  return text.length > MAX_BODY_CHARACTERS ? `${text.slice(0, MAX_BODY_CHARACTERS).toWellFormed()}...` : text;
}

function asJson({ body: _parsed, format, bytes, ...head }: CurrentValue): string {
  return `${JSON.stringify(head).slice(0, -1)},${formatBody({ format, bytes })}}`;
}
