import { join } from "node:path";
import type { Info, RoomLimit } from "../../protocol/api/types.js";
import { counted, size } from "../../protocol/api/units.js";
import type { Fill } from "../../protocol/fill.js";
import { readConfig, type Config } from "../config/config.js";
import { readFill, stationName } from "../home/fill-file.js";
import { homePaths } from "../home/home.js";
import { readDamage } from "../store/damage-report.js";
import { StoreReader } from "../store/store-reader.js";
import { hasIdentity, hasUnfinishedChecks } from "../store/verify-store.js";
import { accountOf, may, READ, statOf, WRITE, type Account } from "./accounts.js";
import { command, fault, ok, type Finding, type WilcoCommand } from "./finding.js";

/** With less, the store can hardly grow, and a new fill or an order for EMCON may not be saved. */
const MIN_FREE_BYTES = 16 * 1024 ** 2;
const STORE_FULL_SHARE = 0.9;

export interface HomeCheck {
  findings: Finding[];
  gatewayUser: Account;
  fill?: Fill;
  config?: Config;
}

/** The files of a home that exists. */
export function checkHome(home: string, wilco: WilcoCommand): HomeCheck {
  const paths = homePaths(home);
  // Only the gateway's user can read the fill.
  const gatewayUser = accountOf((statOf(paths.fill) ?? statOf(home))!.uid);
  const check: HomeCheck = { findings: [], gatewayUser };
  const { findings } = check;
  const isOurs = [0, gatewayUser.uid].includes(process.getuid!());
  try {
    const fill = (check.fill = readFill(paths.fill));
    const { version, members } = fill.roster;
    const text = `This is ${stationName(fill)}, with roster ${version} of ${counted(members.length, "station")}.`;
    findings.push(ok("fill", text));
  } catch (error) {
    findings.push(fault("fill", (error as Error).message, ...(isOurs ? [] : [asUser(gatewayUser, wilco)])));
  }
  if ((statOf(paths.fill)?.mode ?? 0) & 0o077)
    findings.push(
      fault("fill_mode", "Other users can get at this station's keys.", command("chmod", "600", paths.fill)),
    );
  try {
    const { links } = (check.config = readConfig(paths.config));
    findings.push(
      links.size > 0
        ? ok("config", `wilco.yaml has ${counted(links.size, "link")}.`)
        : fault("no_links", "wilco.yaml has no links, so no station can be reached.", wilco("link", "add")),
    );
  } catch (error) {
    findings.push(fault("config", (error as Error).message));
  }
  const barred = [
    ...[home, paths.store, join(paths.store, "data.mdb")].filter((path) => !may(gatewayUser, path, READ | WRITE)),
    ...[paths.config, paths.emcon].filter((path) => !may(gatewayUser, path, READ)),
  ];
  if (barred.length > 0) {
    const text = `The gateway's user, ${gatewayUser.name}, may not use ${barred.join(", ")}.`;
    const mend = [
      command("sudo", "chown", "-R", gatewayUser.name, home),
      command("sudo", "chmod", "-R", "u+rwX", home),
    ];
    findings.push(fault("ownership", text, ...mend));
  }
  if (check.fill) findings.push(...checkStore(paths.store, check.fill, wilco));
  return check;
}

/** Only what is quick to see. `wilco store check` reads it all. */
function checkStore(path: string, fill: Fill, wilco: WilcoCommand): Finding[] {
  const advice = ["Tell those who send from here. Then, to list what was lost:", wilco("store", "acknowledge")];
  const findings = readDamage(path).map(({ at, text }) => fault("store_recovered", `${at}: ${text}`, ...advice));
  const isSound = (reader: StoreReader): boolean => hasIdentity(reader, path, fill) && reader.file.headersAgree;
  try {
    if (!StoreReader.with(join(path, "data.mdb"), fill, isSound) || hasUnfinishedChecks(path)) {
      const text = "The store may be damaged. The gateway recovers it, if the disk has room for a copy.";
      findings.push(fault("store", text, wilco("store", "check")));
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    // No store yet, or one whose owner is wrong, which is found above.
    if (code !== "ENOENT" && code !== "EACCES") findings.push(fault("store", message));
  }
  return findings;
}

export const asUser = ({ name }: Account, wilco: WilcoCommand): string =>
  `${command("sudo", "-u", name)}${wilco("doctor").slice(1)}`;

/** The figures of one limit, and the commands that show what fills it. */
function roomAdvice(limit: RoomLimit, store: Info["store"], wilco: WilcoCommand, queues?: Info["queues"]): string[] {
  const use = `The store holds ${size(store.usedBytes)} of its ${size(store.maxBytes)}.`;
  const share = `a share of the store's ${size(store.maxBytes)}`;
  const count = (queue: "inbox" | "relayed", noun: string): string =>
    queues ? counted(queues[queue], noun) : `${noun}s`;
  switch (limit) {
    case "outbox":
      return [`${use} To see what waits to be sent:`, wilco("outbox")];
    case "store":
      return [`${use} To see what waits:`, wilco("inbox"), wilco("outbox")];
    case "inbox":
      return [`The inbox has ${share}, and holds ${count("inbox", "message")}. To see what waits:`, wilco("inbox")];
    case "relay":
      return [
        `Relaying has ${share}, and holds ${count("relayed", "parcel")}. To see which stations are in reach:`,
        wilco("info"),
      ];
    case "transfer":
      return [`Unfinished transfers have ${share}. To see how the links fare:`, wilco("info")];
  }
}

/** `store` and `queues` are known only from a running gateway. */
export function checkRoom(
  free: number,
  store: Info["store"] | undefined,
  wilco: WilcoCommand,
  queues?: Info["queues"],
): Finding {
  if (free < MIN_FREE_BYTES)
    return fault("disk", `The disk has only ${size(free)} free.`, "Delete logs or other files, never store/.");
  if (store?.refusals) {
    const text = store.refusals.map((refusal) => refusal.text).join(" ");
    const limits = [...new Set(store.refusals.map(({ limit }) => limit))];
    return fault("no_room", text, ...limits.flatMap((limit) => roomAdvice(limit, store, wilco, queues)));
  }
  if (store && store.usedBytes > STORE_FULL_SHARE * store.maxBytes) {
    const text = `The store holds ${size(store.usedBytes)} of its ${size(store.maxBytes)}.`;
    return fault("disk", text, "Raise store.maxBytes in wilco.yaml, or see what waits:", wilco("outbox"));
  }
  return ok("disk", `The disk has ${size(free)} free.`);
}

export function checkUnapproved({ unapproved = {} }: Info["queues"], wilco: WilcoCommand): Finding[] {
  return Object.entries(unapproved).map(([name, count]) =>
    fault(
      "unapproved",
      `The inbox holds back ${counted(count, "message")} from a box of ${name} that was removed or replaced.`,
      "List them. Approve them if that box was in your own hands when they were sent, and otherwise discard them:",
      wilco("inbox"),
      wilco("approve", "--from", name),
      wilco("discard", "--from", name),
    ),
  );
}
