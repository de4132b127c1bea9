import type { StreamInfo } from "@nats-io/jetstream";
import type { Status } from "../../client/index.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { Intake } from "../intake.js";
import { statusIfKnown } from "../../common/status-if-known.js";
import { toToken, unescape, wilcoHeaders } from "./escape.js";
import { Patience } from "./patience.js";
import { isTooLarge, type Stream } from "./stream.js";
import { Turns } from "../../common/turns.js";

/** What became of a message from NATS. `address` ends the subject on which its publisher looks for that. */
export type Answer = { address: string } & ({ id: string } | { refused: { code: string; reason: string } });

interface Subject {
  id: string;
  address?: string;
  /** Used if the gateway has forgotten the message since. */
  notified?: Status;
}

const BATCH = 256;
const RECENT_ADDRESSES = 10_000;

/**
 * Keeps the `status` stream, which is also the bridge's only memory: the watch's cursor is a message there, and a
 * status under `id` names the publisher's address in a header.
 */
export class Statuses {
  /** Each status is read and written within one turn, so an older one never follows a newer. */
  private readonly turns = new Turns();
  /** A leader that has just been elected may answer a look-up before it has applied the latest writes. */
  private readonly recentAddresses = new BoundedMap<string, string>(RECENT_ADDRESSES);

  constructor(private readonly stream: Stream) {}

  run(): Promise<void> {
    const { site } = this.stream;
    const patience = new Patience("publishing statuses", site);
    return patience.until(async () => {
      const cursor = await this.stream.last(await this.stream.open(), `${this.stream.root}.cursor`);
      const changes = site.client.watch({ after: cursor?.string() ?? "0", signal: site.signal });
      try {
        for await (const batch of new Intake(changes, BATCH)) {
          const latest = new Map(batch.map((change) => [change.id, { ...change, cursor: undefined }]));
          await this.write([...latest].map(([id, notified]) => ({ id, notified })));
          await this.publish("cursor", batch.at(-1)!.cursor);
          patience.succeeded();
        }
      } finally {
        await changes.close();
      }
    });
  }

  /** Resolves once the stream has them. */
  async report(answers: Answer[]): Promise<void> {
    const accepted = answers.filter((answer) => "id" in answer);
    for (const { id, address } of accepted) this.recentAddresses.set(id, address);
    await this.write(accepted);
    const refusals = answers.filter((answer) => "refused" in answer);
    await Promise.all(refusals.map(({ address, refused }) => this.publish(address, JSON.stringify({ refused }))));
  }

  private write(subjects: Subject[]): Promise<void> {
    return this.turns.take(async () => {
      const info = await this.stream.open();
      const results = await Promise.allSettled(subjects.map((subject) => this.writeOne(subject, info)));
      for (const result of results) if (result.status === "rejected") throw result.reason;
    });
  }

  private async writeOne({ id, address, notified }: Subject, info: StreamInfo): Promise<void> {
    const byId = `id.${toToken(id)}`;
    const [status, last] = await Promise.all([
      statusIfKnown(this.stream.site.client, id).then((known) => known ?? notified),
      this.stream.last(info, `${this.stream.root}.${byId}`),
    ]);
    if (!status) return;
    const recorded = unescape(last?.header.get("Wilco-Also") ?? "") || undefined;
    const also = address ?? this.recentAddresses.get(id) ?? recorded;
    const body = JSON.stringify(status);
    if (last?.string() === body && also === recorded) return;
    // The copy under the id goes last, since it says that the work is done.
    if (also) await this.publish(also, body, { Id: id });
    await this.publish(byId, body, { Id: id, Also: also });
  }

  private async publish(ending: string, body: string, fields: Record<string, string | undefined> = {}): Promise<void> {
    const jetstream = this.stream.site.manager.jetstream();
    try {
      await jetstream.publish(`${this.stream.root}.${ending}`, body, { headers: wilcoHeaders(fields) });
    } catch (error) {
      if (!isTooLarge(error)) throw error;
      this.stream.site.log.error({ id: fields.Id }, "a status is too large for NATS, and is left out");
    }
  }
}
