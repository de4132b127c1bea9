import type { Contact } from "./cot.js";
import type { Journal, Table } from "./journal.js";

/** This station, whose name is not known until the gateway answers. */
export const HERE = "";
const MAX_NAMES = 8192;

const keyOf = ({ uid, callsign }: Contact): string => (uid ? `uid ${uid}` : `callsign ${callsign}`);

/** The station at which each contact was last seen. */
export class Contacts {
  private readonly stations: Table<string>;

  constructor(journal: Journal) {
    this.stations = journal.table("contacts", MAX_NAMES);
  }

  stationOf(contact: Contact): string | undefined {
    return this.stations.get(keyOf(contact));
  }

  /** True if that is news. */
  saw({ uid, callsign }: Contact, station: string): boolean {
    const names = [{ uid }, { callsign }].filter(
      (name) => (name.uid ?? name.callsign) && this.stationOf(name) !== station,
    );
    for (const name of names) this.stations.put(keyOf(name), station);
    return names.length > 0;
  }
}
