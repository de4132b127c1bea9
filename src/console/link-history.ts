import type { Info } from "../client/index.js";
import type { LinkChart } from "./api.js";

export const SAMPLE_MS = 5000;
export const KEPT_MS = 6 * 3_600_000;
const POINTS = 60;

interface Sample {
  atMs: number;
  airtime: number;
  loss: number | undefined;
}

interface Trace {
  samples: Sample[];
  latest: { atMs: number; airtimeMs: number };
}

const mean = (values: number[]): number | null =>
  values.length === 0 ? null : Number((values.reduce((sum, value) => sum + value) / values.length).toFixed(4));

/** Each link's share of time on air, and the loss to its worst neighbour. It is kept in memory only. */
export class LinkHistory {
  private traces = new Map<string, Trace>();

  add({ links, neighbours, uptimeMs }: Pick<Info, "links" | "neighbours" | "uptimeMs">, atMs: number): void {
    const traces = links.map(({ name, up, counters: { airtimeMs } }): [string, Trace] => {
      const { samples = [], latest } = this.traces.get(name) ?? {};
      // Counters start again with the gateway, and with a link that is reconfigured.
      if (up && latest && atMs > latest.atMs && uptimeMs >= atMs - latest.atMs && airtimeMs >= latest.airtimeMs) {
        // The estimate stands still once a neighbour stops answering, so it then measures nothing.
        const losses = neighbours.filter(({ link, answering }) => link === name && answering).map(({ loss }) => loss);
        const loss = losses.length > 0 ? Math.max(...losses) : undefined;
        samples.push({ atMs, airtime: (airtimeMs - latest.airtimeMs) / (atMs - latest.atMs), loss });
      }
      while (samples[0] && samples[0].atMs < atMs - KEPT_MS) samples.shift();
      return [name, { samples, latest: { atMs, airtimeMs } }];
    });
    this.traces = new Map(traces);
  }

  charts(spanMs: number, nowMs: number): LinkChart[] {
    // Two samples a point at least, so that a late one leaves no gap.
    const count = Math.min(POINTS, Math.ceil(spanMs / SAMPLE_MS / 2));
    const pointOf = (atMs: number): number => Math.floor((atMs * count) / spanMs);
    return [...this.traces].map(([link, { samples, latest }]) => {
      const newest = pointOf(nowMs - latest.atMs < 2 * SAMPLE_MS ? latest.atMs : nowMs);
      const points = Array.from({ length: count }, (): Sample[] => []);
      for (const sample of samples) points[count - 1 - (newest - pointOf(sample.atMs))]?.push(sample);
      const last = samples.findLast(({ atMs }) => nowMs - atMs < 2 * SAMPLE_MS);
      return {
        link,
        now: { airtime: last && Math.min(last.airtime, 1), loss: last?.loss },
        // A burst is counted when it starts, so one sample can hold more than its own time.
        airtime: points
          .map((point) => mean(point.map(({ airtime }) => airtime)))
          .map((each) => each && Math.min(each, 1)),
        loss: points.map((point) => mean(point.flatMap(({ loss }) => loss ?? []))),
      };
    });
  }
}
