import { existsSync } from "node:fs";
import { deviceOf } from "../../firmware-bridge/families.js";
import { counted, span } from "../../protocol/api/units.js";
import type { Client } from "../client/index.js";
import { freeBytes } from "../common/files.js";
import { unknownLink } from "../engine/link/index.js";
import { emconFile } from "../gateway/emcon-file.js";
import { homeInMemory } from "../home/home-in-memory.js";
import { homePaths } from "../home/home.js";
import { withTimerLine } from "../terminal/live-line.js";
import { stopSignal } from "../terminal/stop-signal.js";
import { print, printJson } from "../terminal/terminal.js";
import { accountOf, statOf } from "./accounts.js";
import { checkApplications } from "./application-checks.js";
import { examineDevice, examineThroughGateway, type Visit } from "./check-links.js";
import { diagnoseLink } from "./diagnose-link.js";
import type { LinkEvidence } from "./evidence.js";
import { fault, note, ok, wilcoAt, type Finding, type WilcoCommand } from "./finding.js";
import { checkProgram, explainRefusal } from "./gateway-checks.js";
import { OpenFiles } from "./holders.js";
import { reachHome } from "./home-access.js";
import { findingLines, lastWord } from "./report.js";
import { asUser, checkHome, checkRoom, checkUnapproved, type HomeCheck } from "./station-checks.js";

interface DoctorOptions {
  home: string;
  namedHome?: string;
  json?: boolean;
  link?: string;
  for?: number;
  passive?: boolean;
}

interface Case extends HomeCheck {
  visit: Visit;
  only: string | undefined;
  wilco: WilcoCommand;
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const stopped = stopSignal();
  const findings = await checkStation(options, stopped);
  if (stopped.aborted) throw new Error("The check was stopped before its end. Run it again.");
  const faults = findings.filter(({ level }) => level === "fault").length;
  if (options.json) await printJson({ ok: faults === 0, findings });
  else await print(...findings.flatMap(findingLines), ...(faults === 0 ? ["", lastWord(findings)] : [""]));
  if (faults > 0) throw new Error(`Found ${counted(faults, "fault")}. Mend the first, and run wilco doctor again.`);
}

async function checkStation(options: DoctorOptions, stopped: AbortSignal): Promise<Finding[]> {
  const { home } = options;
  const wilco = wilcoAt(options.namedHome);
  if (!statOf(home)?.isDirectory()) {
    const advice = ["Name the station's home with --home or WILCO_HOME. To make this box a station:"];
    const text = `There is no home at ${home} that this user can reach.`;
    return [fault("no_home", text, ...advice, wilco("fill", "load", "FILE"))];
  }
  const check = checkHome(home, wilco);
  const inMemory = homeInMemory(home);
  // First, since it explains a fill or a store that is missing.
  if (inMemory) check.findings.unshift(fault("in_memory", inMemory.cause, inMemory.cure));
  const { adminSocket } = homePaths(home);
  const access = await reachHome(home, 0);
  const socketOwner = access.kind === "devices" ? undefined : statOf(adminSocket)?.uid;
  const gatewayUser = socketOwner === undefined ? check.gatewayUser : accountOf(socketOwner);
  if (access.kind !== "gateway" && access.kind !== "devices") {
    const code = access.kind === "socket_denied" ? access.kind : "gateway";
    const advice = access.kind === "held" ? [] : [asUser(gatewayUser, wilco)];
    return [...check.findings, fault(code, `No link was checked. ${access.reason}`, ...advice)];
  }
  try {
    const taken = [...(check.config?.links.values() ?? [])].flatMap((settings) => deviceOf(settings) ?? []);
    const surroundings = { gatewayUser, taken, openFiles: new OpenFiles(adminSocket) };
    const visit = { ...surroundings, home, stopped, forMs: options.for, passive: options.passive ?? false };
    const known = { ...check, visit, wilco, only: options.link };
    return [...check.findings, ...(await (access.kind === "gateway" ? running(known, access.client) : idle(known)))];
  } finally {
    await (access.kind === "gateway" ? access.client.close() : access.lock.release());
  }
}

async function running(known: Case, client: Client): Promise<Finding[]> {
  const { visit, config, wilco } = known;
  const info = await client.info().catch(explainRefusal);
  if ("level" in info) return [info];
  const names = info.links.map(({ name }) => name);
  const findings = [
    checkRoom(freeBytes(visit.home), info.store, wilco, info.queues),
    ...checkUnapproved(info.queues, wilco),
    ok("gateway", `The gateway has been running for ${span(info.uptimeMs)}, as ${visit.gatewayUser.name}.`),
    ...checkProgram(info),
    ...(config ? checkApplications(visit.home, config, visit.gatewayUser, wilco, info.applications ?? []) : []),
  ];
  if (!existsSync(homePaths(visit.home).socket))
    findings.push(fault("gateway", "wilco.sock is gone, so no application can connect.", "Restart the gateway."));
  if (config && String([...config.links.keys()].sort()) !== String(names.toSorted())) {
    const text = `The gateway's links (${names.join(", ") || "none"}) are not those in wilco.yaml.`;
    findings.push(fault("not_reloaded", text, wilco("reload")));
  }
  for (const { link, reason } of info.notSilent ?? [])
    if (!names.includes(link)) findings.push(fault("not_silent", `${link} is under EMCON, but is not silent.`, reason));
  const examineOne = (name: string): Promise<LinkEvidence> =>
    examineThroughGateway(visit, client, info, name, config?.links.get(name));
  return [...findings, ...(await checkLinks(known, names, examineOne))];
}

async function idle(known: Case): Promise<Finding[]> {
  const { visit, config, fill, wilco } = known;
  const findings = [
    checkRoom(freeBytes(visit.home), undefined, wilco),
    note("gateway", "No gateway is running, so no message moves. To start one:", wilco("run")),
  ];
  const silence = emconFile(homePaths(visit.home).emcon, (text) => findings.push(fault("emcon_file", text))).read();
  if (config) findings.push(...checkApplications(visit.home, config, visit.gatewayUser, wilco));
  if (!fill || !config) return findings;
  const examineOne = (name: string): Promise<LinkEvidence> =>
    examineDevice(visit, fill, name, config.links.get(name)!, silence);
  return [...findings, ...(await checkLinks(known, [...config.links.keys()], examineOne))];
}

/** All at the same time. */
async function checkLinks(
  { only, wilco }: Case,
  names: string[],
  examineOne: (name: string) => Promise<LinkEvidence>,
): Promise<Finding[]> {
  if (only !== undefined && !names.includes(only)) throw unknownLink(only, names);
  const waiting = new Set(only === undefined ? names : [only]);
  const exams = [...waiting].map((name) => examineOne(name).finally(() => waiting.delete(name)));
  // Every port is closed before the lock goes, even if one examination fails.
  await withTimerLine(() => `Checking ${[...waiting].join(", ")}`, Promise.allSettled(exams));
  return (await Promise.all(exams)).flatMap((evidence) => diagnoseLink(evidence, wilco));
}
