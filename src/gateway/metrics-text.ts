import type { Info, LinkCounters, LinkInfo, NeighbourInfo } from "../../protocol/api/types.js";

type Labels = Record<string, string>;
type Sample = [labels: Labels, value: number | boolean | undefined];

const DROP_CAUSES = ["damaged", "foreign", "replayed", "overrun"] as const;
const seconds = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : ms / 1000);

/** The answer to `info`, in Prometheus's text format. */
export function metricsText(info: Info): string {
  const { name, versions, links, neighbours, routes, queues, store } = info;
  const perLink = (value: (link: LinkInfo) => Sample[1]): Sample[] =>
    links.map((link) => [{ link: link.name }, value(link)]);
  const counted = (counter: keyof LinkCounters): Sample[] => perLink(({ counters }) => counters[counter]);
  const perNeighbour = (value: (neighbour: NeighbourInfo) => Sample[1]): Sample[] =>
    neighbours.map((neighbour) => [{ link: neighbour.link, neighbour: neighbour.name }, value(neighbour)]);
  const one = (value: number): Sample[] => [[{}, value]];
  const { user, system } = process.cpuUsage();
  return [
    family("wilco_info", "The station and its release.", [[{ station: name, version: versions.gateway }, 1]]),
    family("wilco_uptime_seconds", "Since this run began.", one(info.uptimeMs / 1000)),
    family("wilco_roster_version", "The roster that this station has.", one(versions.roster)),
    family("wilco_outbox_messages", "Sent messages that some recipient has yet to settle.", one(queues.outbox)),
    family("wilco_inbox_messages", "Messages that wait here.", one(queues.inbox)),
    family("wilco_relayed_parcels", "Parcels held for other stations.", one(queues.relayed)),
    family("wilco_store_used_bytes", "What the store holds.", one(store.usedBytes)),
    family("wilco_store_limit_bytes", "What the store may hold.", one(store.maxBytes)),
    family(
      "wilco_reachable_stations",
      "Other stations to which there is a route.",
      one(routes.filter((route) => route.reachable).length),
    ),
    family(
      "wilco_link_up",
      "Whether the link is up.",
      perLink(({ up }) => up),
    ),
    family(
      "wilco_link_emcon",
      "Whether the link is under radio silence.",
      perLink(({ emcon }) => emcon),
    ),
    family("wilco_link_sent_frames_total", "Frames sent.", counted("framesSent")),
    family("wilco_link_sent_bytes_total", "Bytes sent, before the driver's framing.", counted("bytesSent")),
    family("wilco_link_received_frames_total", "Good frames received.", counted("framesReceived")),
    family("wilco_link_received_bytes_total", "Bytes in good frames.", counted("bytesReceived")),
    family("wilco_link_repairs_total", "Slices sent beyond one copy.", counted("repairsSent")),
    family("wilco_link_unanswered_total", "Bursts that a station did not answer.", counted("unanswered")),
    family(
      "wilco_link_dropped_frames_total",
      "Frames received and not used.",
      links.flatMap(({ name: link, counters }) =>
        DROP_CAUSES.map((cause): Sample => [{ link, cause }, counters[cause]]),
      ),
    ),
    family(
      "wilco_link_unframed_bytes_total",
      "Bytes from the device that made no frame.",
      perLink(({ device }) => device?.bytesUnframed),
    ),
    family(
      "wilco_link_airtime_seconds_total",
      "Time on air.",
      perLink(({ counters }) => seconds(counters.airtimeMs)),
    ),
    family(
      "wilco_link_airtime_left_seconds",
      "What the duty cycle leaves.",
      perLink(({ airtimeLeftMs }) => seconds(airtimeLeftMs)),
    ),
    family(
      "wilco_link_rssi_dbm",
      "The latest signal strength that the radio reported.",
      perLink(({ device }) => device?.rssiDbm),
    ),
    family(
      "wilco_neighbour_loss_ratio",
      "Share of frames lost.",
      perNeighbour(({ loss }) => loss),
    ),
    family(
      "wilco_neighbour_heard_age_seconds",
      "Since it was last heard.",
      perNeighbour(({ lastHeardMs }) => seconds(lastHeardMs)),
    ),
    family("process_cpu_seconds_total", "Processor time used.", one((user + system) / 1e6)),
    family(
      "process_resident_memory_bytes",
      "Resident memory, the mapped store included.",
      one(process.memoryUsage.rss()),
    ),
  ].join("");
}

/** Names of stations and links have no character that a label would need to escape. */
function family(name: string, help: string, samples: Sample[]): string {
  const lines = samples.flatMap(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${text}"`);
    return value === undefined ? [] : `${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${Number(value)}\n`;
  });
  const type = name.endsWith("_total") ? "counter" : "gauge";
  return lines.length === 0 ? "" : `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}
