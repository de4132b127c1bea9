import type { Station } from "../../../src/sim/index.js";

/** Exports page by page without moving time. If the power goes part way, the stick holds what was written by then. */
export function carryStick(station: Station, written: (records: string[]) => void): void {
  const records: string[] = [];
  const exportFrom = (after: string | undefined): void =>
    station.connection.request("export", { after }, ({ result }) => {
      records.push(...(result?.records ?? []));
      if (result?.next !== undefined && station.powered) exportFrom(result.next);
      else written(records);
    });
  if (station.powered) exportFrom(undefined);
}
