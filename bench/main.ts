import { benchAbsent } from "./absent.js";
import { benchBacklog } from "./backlog.js";
import { benchCompany } from "./company.js";
import { benchContacts } from "./contacts.js";
import { benchEvents } from "./events.js";
import { benchFormation } from "./formation.js";
import { benchHidden } from "./hidden.js";
import { benchIp } from "./ip.js";
import { benchJournal } from "./journal.js";
import { benchRadio } from "./radio/index.js";
import { benchRelays } from "./relays.js";
import { benchSql } from "./sql.js";
import { benchThroughput } from "./throughput.js";
import { benchYear } from "./year.js";

const PARTS: Record<string, () => Promise<void>> = {
  udp: benchThroughput,
  ip: benchIp,
  backlog: benchBacklog,
  journal: benchJournal,
  absent: benchAbsent,
  radio: benchRadio,
  relays: benchRelays,
  company: benchCompany,
  hidden: benchHidden,
  contacts: benchContacts,
  formation: benchFormation,
  events: benchEvents,
  sql: benchSql,
  year: benchYear,
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
const unknown = names.find((name) => !Object.hasOwn(PARTS, name));
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(PARTS).join(", ")}.`);
  process.exit(1);
}
for (const name of names) await PARTS[name]!();
