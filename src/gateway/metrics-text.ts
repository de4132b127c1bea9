import type { Info, LinkInfo, NeighbourInfo, ShareInfo } from "../../protocol/api/types.js";

type Value = number | boolean | undefined;
type Sample = [labels: Record<string, string>, value: Value];
type Metric<Source> = [name: string, help: string, read: (source: Source) => Value];

const DROP_CAUSES = ["damaged", "foreign", "replayed", "overrun"] as const;
const seconds = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : ms / 1000);
const reachable = ({ routes }: Info): number => routes.filter((route) => route.reachable).length;
const cpuSeconds = ({ user, system } = process.cpuUsage()): number => (user + system) / 1e6;

const OF_STATION: Metric<Info>[] = [
  ["wilco_uptime_seconds", "Since this run began.", (info) => seconds(info.uptimeMs)],
  ["wilco_roster_version", "The roster that this station has.", (info) => info.versions.roster],
  ["wilco_outbox_messages", "Sent messages that some recipient has yet to settle.", (info) => info.queues.outbox],
  ["wilco_inbox_messages", "Messages that wait here.", (info) => info.queues.inbox],
  ["wilco_relayed_parcels", "Parcels held for other stations.", (info) => info.queues.relayed],
  ["wilco_store_used_bytes", "What the store holds.", (info) => info.store.usedBytes],
  ["wilco_store_limit_bytes", "What the store may hold.", (info) => info.store.maxBytes],
  ["wilco_reachable_stations", "Other stations to which there is a route.", reachable],
  ["process_cpu_seconds_total", "Processor time used.", () => cpuSeconds()],
  ["process_resident_memory_bytes", "Resident memory, the mapped store included.", () => process.memoryUsage.rss()],
];

const OF_LINK: Metric<LinkInfo>[] = [
  ["wilco_link_up", "Whether the link is up.", (link) => link.up],
  ["wilco_link_emcon", "Whether radio silence is ordered for the link.", (link) => link.emcon],
  ["wilco_link_sent_frames_total", "Frames sent.", (link) => link.counters.framesSent],
  ["wilco_link_sent_bytes_total", "Bytes sent, before the driver's framing.", (link) => link.counters.bytesSent],
  ["wilco_link_received_frames_total", "Good frames received.", (link) => link.counters.framesReceived],
  ["wilco_link_received_bytes_total", "Bytes in good frames.", (link) => link.counters.bytesReceived],
  ["wilco_link_repairs_total", "Slices sent beyond one copy.", (link) => link.counters.repairsSent],
  ["wilco_link_unanswered_total", "Bursts that a station did not answer.", (link) => link.counters.unanswered],
  [
    "wilco_link_unframed_bytes_total",
    "Bytes from the device that made no frame.",
    (link) => link.device?.bytesUnframed,
  ],
  ["wilco_link_airtime_seconds_total", "Time on air.", (link) => seconds(link.counters.airtimeMs)],
  ["wilco_link_airtime_left_seconds", "What the duty cycle leaves.", (link) => seconds(link.airtimeLeftMs)],
  ["wilco_link_rssi_dbm", "The latest signal strength that the radio reported.", (link) => link.device?.rssiDbm],
];

const OF_APPLICATION: Metric<ShareInfo>[] = [
  ["wilco_application_outbox_messages", "Its sent messages that are not settled.", (share) => share.outbox],
  ["wilco_application_used_bytes", "What it has in the store.", (share) => share.usedBytes],
  ["wilco_application_limit_bytes", "Its share of the store.", (share) => share.maxBytes],
];

const OF_NEIGHBOUR: Metric<NeighbourInfo>[] = [
  ["wilco_neighbour_loss_ratio", "Share of frames lost.", (neighbour) => neighbour.loss],
  ["wilco_neighbour_heard_age_seconds", "Since it was last heard.", (neighbour) => seconds(neighbour.lastHeardMs)],
];

/** The answer to `info`, in Prometheus's text format. */
export function metricsText(info: Info): string {
  const { name, versions, links, neighbours } = info;
  const drops = links.flatMap(({ name: link, counters }) =>
    DROP_CAUSES.map((cause): Sample => [{ link, cause }, counters[cause]]),
  );
  const named = info.notSilent?.map(({ link }) => link) ?? [];
  const notSilent = [...new Set([...links.map((link) => link.name), ...named])].map((link): Sample => [
    { link },
    named.includes(link),
  ]);
  return [
    family("wilco_info", "The station and its release.", [[{ station: name, version: versions.gateway }, 1]]),
    ...families(OF_STATION, [info], () => ({})),
    ...families(OF_APPLICATION, info.store.shares ?? [], ({ application }) => ({ application })),
    ...families(OF_LINK, links, (link) => ({ link: link.name })),
    family("wilco_link_not_silent", "Whether the link may still transmit, although it is under EMCON.", notSilent),
    family("wilco_link_dropped_frames_total", "Frames received and not used.", drops),
    ...families(OF_NEIGHBOUR, neighbours, (each) => ({ link: each.link, neighbour: each.name })),
  ].join("");
}

function families<Source>(
  metrics: Metric<Source>[],
  sources: Source[],
  labelsOf: (source: Source) => Sample[0],
): string[] {
  const samples = (read: Metric<Source>[2]): Sample[] => sources.map((source) => [labelsOf(source), read(source)]);
  return metrics.map(([name, help, read]) => family(name, help, samples(read)));
}

/** Names of stations, links and applications have no character that a label would need to escape. */
function family(name: string, help: string, samples: Sample[]): string {
  const lines = samples.flatMap(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${text}"`);
    return value === undefined ? [] : `${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${Number(value)}\n`;
  });
  const type = name.endsWith("_total") ? "counter" : "gauge";
  return lines.length === 0 ? "" : `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}
