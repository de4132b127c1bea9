import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  WilcoError,
  type Client,
  type Info,
  type Precedence,
  type RecipientStatus,
  type Status,
} from "../../client/index.js";
import type { Log } from "../../common/log.js";
import { statusIfKnown } from "../../common/status-if-known.js";
import { HERE } from "./contacts.js";
import { isSame, type Contact, type Facts } from "./cot.js";
import type { Device, Sender } from "./device.js";
import type { Journal, Table } from "./journal.js";
import { reachedIn } from "./reached.js";
import type { Site } from "./site.js";

export const TOPIC = "tak";
const MAX_KEPT = 10_000;
const MAX_KEPT_CHARACTERS = 32 * 1024 * 1024;
/** Emergencies may use all of the room, and other events this share. */
const ORDINARY_SHARE = 0.9;
const MAX_WATCHED = 65_536;
const MAX_FAILED = 16_384;
const RETRY_MS = 1000;
const TELL_AFTER_MS = 5000;
/** Chat does not wait behind a map full of markers. */
const PRECEDENCE: Partial<Record<Facts["kind"], Precedence>> = { emergency: "flash", chat: "priority" };

/** Whom to tell if an event fails, and what to call it. Nobody is told of a receipt, which no person sent. */
interface Told {
  sender?: Sender;
  label?: string;
  fingerprint?: string;
}

interface Entry extends Told {
  base64: string;
  precedence: Precedence;
  addressees: Contact[];
  /** Its sender is one of its addressees, and must not get it back. */
  notHere: boolean;
  /** One for each time that it was handed to the gateway: again when an addressee turns up somewhere else. */
  sends: { to: string[]; id?: string; passedAt?: string[] }[];
  /** The places in `addressees` of those who have it. */
  reached?: number[];
}

const awaited = ({ addressees, reached }: Entry): Contact[] => addressees.filter((_, at) => !reached?.includes(at));
const whyOf = ({ reason, cause }: RecipientStatus): string =>
  reason ?? (cause === "expired" ? "It expired." : `It was ${cause}.`);

export interface Sending {
  to: string[] | undefined;
  ttlMs: number;
}

/** Certified events from this station's devices. Each is kept until the gateway has it, and an addressed one until its verdict. */
export class Outgoing {
  private readonly entries: Table<Entry>;
  /** By message id: events for everybody that the gateway has, and has yet to settle. */
  private readonly watched: Table<Told>;
  /** By fingerprint. */
  private readonly failed: Table<true>;
  private readonly due = new Set<string>();
  private readonly keysById = new Map<string, string>();
  private characters = 0;
  private wake = (): void => undefined;
  /** Devices with an event that the gateway has yet to take, and whether they have been told so. */
  private readonly waiting = new Map<Device, boolean>();
  private stuck: NodeJS.Timeout | undefined;

  constructor(
    journal: Journal,
    private readonly site: Site,
    private readonly sending: Sending,
    private readonly log: Log,
  ) {
    this.entries = journal.table("outgoing", Infinity);
    this.watched = journal.table("watched", MAX_WATCHED);
    this.failed = journal.table("failed", MAX_FAILED);
    for (const [key, { base64, sends }] of this.entries) {
      this.characters += base64.length;
      this.due.add(key);
      for (const { id } of sends) if (id) this.keysById.set(id, key);
    }
  }

  add({ kind, addressees, label, fingerprint }: Facts, body: Buffer, device: Device): void {
    const share = kind === "emergency" ? 1 : ORDINARY_SHARE;
    if (this.entries.size >= MAX_KEPT * share || this.characters >= MAX_KEPT_CHARACTERS * share) {
      this.log.error({ kind }, "an event was refused, because too many are waiting");
      this.failed.put(fingerprint, true);
      const text = `Not sent: your ${label}. Too much is waiting at this station. Send it again later.`;
      return this.site.notices.tell(device.sender, text);
    }
    if (this.failed.has(fingerprint)) this.failed.put(fingerprint);
    const key = randomUUID();
    const base64 = body.toString("base64");
    const notHere = addressees.some((each) => device.is(each));
    const precedence = PRECEDENCE[kind] ?? "routine";
    const sender = kind === "receipt" ? undefined : device.sender;
    this.entries.put(key, { base64, precedence, addressees, sender, label, fingerprint, notHere, sends: [] });
    this.characters += base64.length;
    this.due.add(key);
    for (const each of this.waiting.keys()) if (!this.site.devices.has(each)) this.waiting.delete(each);
    if (!this.waiting.has(device)) this.waiting.set(device, false);
    this.stuck ??= setTimeout(() => this.tellOfDelay(), TELL_AFTER_MS).unref();
    this.wake();
  }

  /** True if it was sent from here and failed, so that the same event may be sent again. */
  hasFailed({ fingerprint }: Facts): boolean {
    return this.failed.has(fingerprint);
  }

  /** A contact has turned up at another station, so what waits for it should follow. */
  reroute(contact: Contact, station: string): void {
    for (const key of new Set(this.keysById.values())) {
      const entry = this.entries.get(key)!;
      if (!awaited(entry).some((each) => isSame(each, contact))) continue;
      // A station that passed it for others no longer waits for this one.
      for (const send of entry.sends.filter(({ passedAt }) => passedAt?.includes(station)))
        send.to = send.to.filter((name) => name !== station);
      this.due.add(key);
    }
    this.wake();
  }

  async run(client: Client, signal: AbortSignal): Promise<void> {
    const statuses = client.watch({ topic: TOPIC, signal });
    await statuses.ready;
    signal.addEventListener("abort", () => this.wake());
    const follow = async (): Promise<void> => {
      for (const id of [...this.keysById.keys(), ...[...this.watched].map(([id]) => id)]) await this.check(client, id);
      for await (const status of statuses) await this.changed(client, status);
    };
    await Promise.all([follow(), this.handOver(client, signal)]);
  }

  private async handOver(client: Client, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (this.due.size === 0) {
        this.waiting.clear();
        this.stuck = void clearTimeout(this.stuck);
        await new Promise<void>((resolve) => (this.wake = resolve));
        continue;
      }
      const info = await client.info();
      const isFlash = (key: string): boolean => this.entries.get(key)?.precedence === "flash";
      const keys = [...this.due];
      const batch = [...keys.filter(isFlash), ...keys.filter((key) => !isFlash(key))].slice(0, 64);
      const taken = await Promise.all(batch.map((key) => this.send(client, info, key)));
      if (taken.includes(true)) this.stuck?.refresh();
      else await sleep(RETRY_MS, undefined, { signal });
    }
  }

  /** False if it must be tried again. */
  private async send(client: Client, info: Info, key: string): Promise<boolean> {
    this.due.delete(key);
    const entry = this.entries.get(key);
    if (!entry) return true;
    const { base64, precedence, addressees, sends } = entry;
    if (sends.every(({ id }) => id)) {
      const to = this.stationsFor(entry, info).filter((name) => !sends.some((send) => send.to.includes(name)));
      if (to.length === 0 && sends.length === 0) {
        if (addressees.length === 0) this.remove(key);
        else this.giveUp(key, "There is no other station to send it to.");
      }
      if (to.length === 0) return true;
      // Saved first, since a repeat under the same key must name the same stations.
      sends.push({ to });
      this.entries.put(key, entry);
    }
    const send = sends.at(-1)!;
    const options = {
      topic: TOPIC,
      ordered: false,
      precedence,
      ttlMs: this.sending.ttlMs,
      key: `${key}.${sends.length}`,
    };
    try {
      send.id = (await client.send({ ...options, to: send.to, body: Buffer.from(base64, "base64") })).id;
    } catch (error) {
      if (!(error instanceof WilcoError) || error.code === "closed") throw error;
      if (error.code === "unknown_station") sends.pop();
      if (["store_full", "store_failed", "internal", "busy", "unknown_station", "forbidden"].includes(error.code)) {
        this.due.add(key);
        return false;
      }
      this.giveUp(key, error.message);
      return true;
    }
    if (!this.entries.has(key)) return true;
    if (addressees.length === 0) {
      this.watched.put(send.id, { sender: entry.sender, label: entry.label, fingerprint: entry.fingerprint });
      this.remove(key);
    } else {
      this.entries.put(key, entry);
      this.keysById.set(send.id, key);
      this.due.add(key);
    }
    // Its verdict, or news of its addressee, may have come before its id did.
    await this.check(client, send.id);
    return true;
  }

  private stationsFor(entry: Entry, { name, stations, groups }: Info): string[] {
    const { addressees, notHere, sends } = entry;
    const everywhere = (this.sending.to ?? ["all"])
      .flatMap((each) => (each === "all" ? stations : (groups[each] ?? each)))
      .filter((each) => each !== name && stations.includes(each));
    const wanted = awaited(entry).flatMap((contact) => {
      const station = this.site.contacts.stationOf(contact);
      if (station === HERE && !notHere) return name;
      if (station && stations.includes(station)) return station;
      return sends.length > 0 ? [] : notHere ? everywhere : [...everywhere, name];
    });
    return [...new Set(addressees.length > 0 ? wanted : everywhere)];
  }

  private async check(client: Client, id: string): Promise<void> {
    const status = await statusIfKnown(client, id);
    if (status) return this.changed(client, status);
    const reason = "The gateway no longer knows what became of it.";
    this.giveUp(this.keysById.get(id) ?? "", reason);
    const told = this.watched.get(id);
    if (!told) return;
    this.tell(told, "everybody", reason);
    this.watched.put(id);
  }

  private async changed(client: Client, status: Status): Promise<void> {
    const key = this.keysById.get(status.id);
    if (key !== undefined) return this.addressedChanged(client, key, status);
    const told = this.watched.get(status.id);
    if (!told || status.recipients.some((each) => each.status === "pending")) return;
    const failed = status.recipients.filter((each) => each.status === "fail");
    if (failed[0]) this.tell(told, `station ${failed.map(({ name }) => name).join(", ")}`, whyOf(failed[0]));
    this.watched.put(status.id);
  }

  private async addressedChanged(client: Client, key: string, { id, recipients }: Status): Promise<void> {
    const entry = this.entries.get(key)!;
    const ids = entry.sends.flatMap((send) => send.id ?? []);
    const passes = recipients.filter(({ status }) => status === "pass");
    const reached = passes.flatMap(({ note }) => reachedIn(note, entry.addressees.length));
    entry.reached = [...new Set([...(entry.reached ?? []), ...reached])];
    if (awaited(entry).length === 0) {
      this.remove(key);
      // The copies at other stations are for people who have it now. One that has settled cannot be cancelled.
      return void (await Promise.allSettled(ids.map((each) => client.cancel(each))));
    }
    entry.sends.find((send) => send.id === id)!.passedAt = passes.map(({ name }) => name);
    if (passes.length > 0) this.entries.put(key, entry);
    if (recipients.some(({ status }) => status === "pending")) return;
    const statuses = await Promise.all(ids.map((each) => statusIfKnown(client, each)));
    const all = statuses.flatMap((status) => status?.recipients ?? []);
    if (all.some(({ status }) => status === "pending") || ids.length < entry.sends.length) return;
    // The status with that pass is still to come.
    const isNews = ({ status, note }: RecipientStatus): boolean =>
      status === "pass" && reachedIn(note, entry.addressees.length).some((at) => !entry.reached!.includes(at));
    if (all.some(isNews)) return;
    const failed = all.find(({ status }) => status === "fail");
    this.giveUp(key, failed ? whyOf(failed) : "They were not at the station where they were last seen.");
  }

  private giveUp(key: string, reason: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    const names = awaited(entry).map((each) => this.site.contacts.nameOf(each));
    this.tell(entry, `${names.length > 1 ? "one or more of " : ""}${names.join(", ") || "everybody"}`, reason);
    this.remove(key);
  }

  private tell({ sender, label = "event", fingerprint }: Told, whom: string, reason: string): void {
    if (fingerprint) this.failed.put(fingerprint, true);
    this.log.error({ reason }, "an event was not delivered");
    this.site.notices.tell(sender, `No delivery of what you sent to ${whom} (${label}): ${reason}`);
  }

  private remove(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.characters -= entry.base64.length;
    for (const { id } of entry.sends) this.keysById.delete(id ?? "");
    this.entries.put(key);
  }

  private tellOfDelay(): void {
    this.stuck = undefined;
    this.log.warn({ waiting: this.entries.size }, "the gateway is down or full, so events wait here");
    for (const [device, told] of this.waiting) {
      if (!told)
        void device.tell("This station's gateway is down or full. What you send is kept, and goes when it can.");
      this.waiting.set(device, true);
    }
  }
}
