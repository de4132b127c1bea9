import { counted, size, span } from "../../protocol/api/units.js";
import { table } from "../terminal/table.js";
import type { FlowResult, Spread } from "./flow.js";
import type { Forecast, Usage } from "./forecast.js";

const PAIRS_NAMED = 5;

export function reportLines({ seed, durationMs, elapsedMs, traffic, channels }: Forecast): string[] {
  const overrunMs = elapsedMs - durationMs;
  return [
    `${span(durationMs)} of traffic${overrunMs > 0 ? ` and ${span(overrunMs)} of waiting for it` : ""}, seed ${seed}.`,
    "",
    ...table([
      ["TRAFFIC", "PASSED", "MEDIAN", "95%", "SLOWEST", "CONFIRMED"],
      ...traffic.map(({ name, passed, deliveries, delivery, confirmation }) => [
        name,
        `${passed}/${deliveries}`,
        ...(["medianMs", "p95Ms", "maxMs"] as const).map((figure) => timeIn(delivery, figure)),
        timeIn(confirmation, "medianMs"),
      ]),
    ]),
    "",
    ...table([
      ["CHANNEL", "USE", "ON AIR", "FRAMES", "HEARD", "COLLIDED", "LOST"],
      ...channels.flatMap((channel) => [
        usageRow(channel, ""),
        ...channel.stations.map((each) => usageRow(each, "  ")),
      ]),
    ]),
    ...traffic.flatMap(shortfalls).flatMap((line, index) => (index === 0 ? ["", line] : [line])),
  ];
}

const timeIn = (spread: Spread | null, figure: keyof Spread): string => (spread ? span(spread[figure]) : "-");

function usageRow(
  { name, use, airBytes, frames, received, collisions, lost, corrupt }: Usage,
  indent: string,
): string[] {
  const counts = [frames, received, collisions, lost + corrupt].map(String);
  return [indent + name, `${(100 * use).toFixed(1)}%`, size(airBytes), ...counts];
}

function shortfalls({ name, expired, refused, pending, pendingBetween }: FlowResult): string[] {
  const others = pendingBetween.length - PAIRS_NAMED;
  const between = pendingBetween.slice(0, PAIRS_NAMED).join(", ") + (others > 0 ? `, ${counted(others, "other")}` : "");
  return [
    expired > 0 && `${name}: ${expired} expired.`,
    refused > 0 && `${name}: ${refused} refused by a full store.`,
    pending > 0 &&
      `${name}: ${pending} still pending (${between}). No chain of relays joins them, or a channel is overloaded.`,
  ].filter((line) => line !== false);
}
