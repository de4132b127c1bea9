import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { counted, size } from "../../../protocol/api/units.js";
import { WilcoError, type Client } from "../../client/index.js";
import { fileError } from "../../common/files.js";
import { withLiveLine } from "../../terminal/live-line.js";
import { print, printJson } from "../../terminal/terminal.js";
import { courierFileName, readCourierFile, writeCourierFile } from "../courier/courier-file.js";
import { withClient, type StationOptions } from "../support/station.js";

export function courierExport(path: string, options: StationOptions & { to?: string[] }): Promise<void> {
  return withClient(
    options,
    async (client) => {
      const isFolder = path.endsWith("/") || (existsSync(path) && statSync(path).isDirectory());
      const file = isFolder ? join(path, courierFileName(await client.info())) : path;
      const { records, bytes } = await exportTo(file, client, options.to).catch((error: unknown) => {
        if (error instanceof WilcoError) throw error;
        throw fileError(`Cannot write ${file}`, error, "Check the stick, or give another path.");
      });
      if (options.json) return printJson({ file, records, bytes });
      if (records === 0) return print(`There is nothing to carry, so ${file} holds no records.`);
      await print(
        `Wrote ${counted(records, "record")} (${size(bytes)}) to ${file}. At the other end: wilco courier import`,
      );
    },
    // The pages of one export belong to one run of the gateway.
    { admin: true, reconnectForMs: 0 },
  );
}

async function exportTo(file: string, client: Client, to?: string[]): Promise<{ records: number; bytes: number }> {
  const replaceable =
    !existsSync(file) || (statSync(file).isFile() && (await readCourierFile(file, async () => {})) !== "foreign");
  if (!replaceable) throw new Error("it exists and is not a courier file");
  let records = 0;
  async function* pages(show: (text: string) => void): AsyncIterable<Uint8Array[]> {
    let after: string | undefined;
    do {
      const page = await client.export({ to, after });
      yield page.records.map((record) => Buffer.from(record, "base64"));
      records += page.records.length;
      show(`Exporting: ${counted(records, "record")} so far`);
      after = page.next;
    } while (after !== undefined);
  }
  const bytes = await withLiveLine((show) => writeCourierFile(file, pages(show)));
  return { records, bytes };
}
