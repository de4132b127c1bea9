import type { ApplicationGrant, DeviceReport } from "../../../protocol/api/types.js";
import { counted, size, span } from "../../../protocol/api/units.js";
import type { Info, LinkInfo, NeighbourInfo, NotSilent, RouteInfo } from "../../client/index.js";
import { table } from "../../terminal/table.js";
import { print, printJson } from "../../terminal/terminal.js";
import { emconState, notSilentLine, unprovenLine } from "../../../protocol/api/not-silent.js";
import { withClient, type StationOptions } from "../support/station.js";

export async function info(options: StationOptions): Promise<void> {
  const result = await withClient(options, (client) => client.info());
  await (options.json ? printJson(result) : print(...report(result)));
}

function report(info: Info): string[] {
  const { name, net, versions, uptimeMs, stations, groups, links, neighbours, routes, queues, store } = info;
  const { relay, awayForMs, wayOut, notSilent = [], unproven = [] } = info;
  return [
    ...table([
      ["Station", `${name}, up ${span(uptimeMs)}, wilco ${versions.gateway}`],
      ["Net", `${net}, roster ${versions.roster}: ${stations.join(", ")}`],
      ...Object.entries(groups).map(([group, members]) => ["Group", `${group}: ${members.join(", ")}`]),
      ...(info.application ? grantRows(info.application) : []),
      ...(info.applications ?? []).map(({ name, socket, connections, fault }) => [
        "Application",
        `${name}: ${fault ?? `${counted(connections, "connection")} on ${socket}`}`,
      ]),
      ["Queues", `${queues.outbox} unsettled in the outbox, ${queues.inbox} in the inbox`],
      ["Relay", `${relay ? "on" : "off"}, holding ${counted(queues.relayed, "parcel")} for others`],
      ...(awayForMs === undefined ? [] : [["Away", `for another ${span(awayForMs)}`]]),
      ["Store", `${size(store.usedBytes)} of ${size(store.maxBytes)}`],
      ...((!info.application && store.shares) || []).map(({ application, usedBytes, maxBytes, outbox }) => {
        const limit = maxBytes > 0 ? `of ${size(maxBytes)}` : "and no longer in wilco.yaml";
        return ["Share", `${application}: ${size(usedBytes)} ${limit}, ${outbox} unsettled in the outbox`];
      }),
      ...(store.damage ?? []).map(({ at, text }) => ["Damage", `${at}: ${text} See: wilco store acknowledge`]),
    ]),
    "",
    ...(links.length > 0
      ? links.flatMap((link) => linkLines(link, notSilent))
      : ["There are no links. Add one with: wilco link add"]),
    ...unproven.map(unprovenLine),
    ...notSilent.map(notSilentLine),
    "",
    ...(neighbours.length > 0
      ? table([["NEIGHBOUR", "LINK", "HEARD", "LOSS", "HEARS US", "STATE"], ...neighbours.map(neighbourRow)])
      : ["No station has been heard yet."]),
    ...(routes.length > 0
      ? ["", ...table([["ROUTE TO", "VIA", "LINK", "COST", "STATE"], ...routes.map(routeRow)])]
      : []),
    ...(wayOut === undefined ? [] : [`Parcels for other stations go to the bridge ${wayOut}.`]),
  ];
}

function grantRows({ name, topics, events, precedence }: ApplicationGrant): string[][] {
  const listed = (rights: Record<string, string[]>): string =>
    Object.entries(rights)
      .flatMap(([right, patterns]) => (patterns.length > 0 ? `${right} ${patterns.join(", ")}` : []))
      .join("; ") || "none";
  return [
    ["Application", `${name}, up to ${precedence}`],
    ["Topics", listed(topics)],
    ["Events", listed(events)],
  ];
}

function linkLines(link: LinkInfo, notSilent: NotSilent[]): string[] {
  const { name, up, reason, emcon, mtu, bitRate, airtimeLeftMs, counters, device } = link;
  const facts = [
    up ? "up" : `down${reason ? ` (${reason})` : ""}`,
    emcon && emconState(name, notSilent),
    bitRate !== undefined && `${Math.round(bitRate)} bit/s`,
    mtu !== undefined && `MTU ${mtu}`,
    airtimeLeftMs !== undefined && `${span(airtimeLeftMs)} of airtime left`,
  ];
  const { framesSent, bytesSent, airtimeMs, repairsSent, unanswered, framesReceived, bytesReceived } = counters;
  const { damaged, foreign, replayed, overrun } = counters;
  const repairs = `${counted(repairsSent, "repair")}, ${counted(unanswered, "unanswered burst")}`;
  return [
    `Link ${name}: ${facts.filter(Boolean).join(", ")}`,
    `  sent      ${counted(framesSent, "frame")}, ${size(bytesSent)}, ${span(airtimeMs)} on air, ${repairs}`,
    `  received  ${counted(framesReceived, "frame")}, ${size(bytesReceived)}`,
    `  dropped   ${damaged} damaged, ${foreign} foreign, ${replayed} replayed, ${overrun} overrun`,
    ...(device ? [`  device    ${deviceFacts(device)}`] : []),
  ];
}

function deviceFacts({ model, rssiDbm, snrDb, noiseDbm, bytesRead, bytesUnframed }: DeviceReport): string {
  const facts = [
    model,
    rssiDbm !== undefined && `signal ${rssiDbm} dBm`,
    snrDb !== undefined && `SNR ${snrDb} dB`,
    noiseDbm !== undefined && `noise ${noiseDbm} dBm`,
    `${size(bytesRead)} read, ${size(bytesUnframed)} of it in no frame`,
  ];
  return facts.filter(Boolean).join(", ");
}

function neighbourRow({ name, link, lastHeardMs, loss, silent, answering, hearsUs }: NeighbourInfo): string[] {
  const state = silent ? "under EMCON" : answering ? "answering" : "not answering";
  return [
    name,
    link,
    `${span(lastHeardMs)} ago`,
    `${Math.round(100 * loss)}%`,
    hearsUs === undefined ? "-" : hearsUs ? "yes" : "no",
    state,
  ];
}

function routeRow({ to, via, reachable, link, costMs, awayForMs }: RouteInfo): string[] {
  const state = awayForMs !== undefined ? `away for another ${span(awayForMs)}` : reachable ? "reachable" : "lost";
  return [to, via === to ? "direct" : via, link ?? "-", costMs === undefined ? "-" : span(costMs), state];
}
