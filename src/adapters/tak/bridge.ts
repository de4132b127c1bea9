import { randomInt } from "node:crypto";
import type { Client, Message, WilcoEvent } from "../../client/index.js";
import type { Log } from "../../common/log.js";
import { COUNTS, pack, RUNS, unpack, type Place } from "./codec/body.js";
import { HERE } from "./contacts.js";
import { factsOf, PING, pong, type Contact, type Facts } from "./cot.js";
import type { Device } from "./device.js";
import { Incoming } from "./incoming.js";
import type { Journal } from "./journal.js";
import { Outgoing, TOPIC, type Sending } from "./outgoing.js";
import { Picture } from "./picture.js";
import { MAX_POSITION_CHARACTERS, OWN_POSITION, Positions, POSITIONS } from "./positions.js";
import { BoundedMap } from "../../common/bounded-map.js";
import type { Origin } from "./versions.js";
import { toXml, type Element } from "./codec/xml.js";

const REMEMBERED_EVENTS = 32_768;

/** Decides where each event goes, whether it comes from a device or from the net. */
export class Bridge {
  readonly picture: Picture;
  private readonly incoming: Incoming;
  private readonly outgoing: Outgoing;
  private readonly fromNet = new BoundedMap<string, true>(REMEMBERED_EVENTS);
  private place: Place = { run: randomInt(RUNS), count: 0 };

  constructor(
    journal: Journal,
    sending: Sending,
    private readonly log: Log,
  ) {
    this.picture = new Picture(journal, new Positions(sending.to, log));
    this.incoming = new Incoming(this.picture, log);
    this.outgoing = new Outgoing(journal, this.picture, sending, log);
  }

  async run(client: Client, station: string, signal: AbortSignal): Promise<void> {
    const messages = client.consume(TOPIC, { signal });
    await messages.ready;
    const events = client.listen(`tak/${station}`, { types: [POSITIONS], signal });
    await events.ready;
    this.picture.positions.start(client);
    this.log.info({ station }, "joined the net");
    await Promise.all([
      this.outgoing.run(client, signal),
      each(messages, (message) => this.takeMessage(message, message.from === station ? HERE : message.from)),
      each(events, (event) => event.station !== station && this.takePosition(event)),
    ]);
  }

  joined(device: Device): void {
    this.picture.positions.showAll(device);
    this.ready();
  }

  /** Offers what waits again, since a device may be able to take it now. */
  ready(): void {
    this.incoming.offerAll();
    this.picture.receipts.offerAll();
  }

  heard(device: Device, event: Element): void {
    // A client that has a password sends it first. There is no login here, and it must go no further.
    if (event.name === "auth") return;
    const facts = factsOf(event);
    if (facts.type === PING) void device.write(pong());
    if (facts.kind === "control" || this.picture.receipts.isNeedless(facts)) return;
    // Either is a copy of something that has been this way before. Stopping it here is what ends every loop.
    if (device.has(facts) || this.fromNet.has(facts.fingerprint)) return void this.identifyAgain(device, facts);
    device.sent(facts);
    const isOwn = this.identify(device, facts);
    const xml = toXml(event);
    const place = this.nextPlace();
    const body = pack(event, place);
    if (facts.kind === "position" && xml.length <= MAX_POSITION_CHARACTERS) {
      this.picture.showPosition(facts, xml);
      return this.picture.positions.send(facts, body, isOwn);
    }
    if (facts.chat) this.picture.receipts.chatSent(facts.chat, device);
    const audience = this.picture.receipts.isUnfounded(facts) ? [] : this.picture.audienceOf(facts);
    void this.picture.show(facts, xml, { ...place, station: HERE }, audience);
    this.outgoing.add(facts, body, device);
  }

  /** A device that reconnects may repeat the very report that it has just been sent as a known position. */
  private identifyAgain(device: Device, facts: Facts): void {
    if (facts.kind !== "position" || !facts.author || this.fromNet.has(facts.fingerprint)) return;
    if (![...this.picture.devices].some((other) => other.is(facts.author!))) this.identify(device, facts);
  }

  private identify(device: Device, facts: Facts): boolean {
    const before = device.contact;
    if (!device.identify(facts)) return false;
    const { uid, callsign } = device.contact!;
    this.saw({ uid, callsign }, HERE);
    if (uid !== before?.uid || callsign !== before?.callsign) this.ready();
    return true;
  }

  private saw(contact: Contact, station: string): void {
    if (!this.picture.contacts.saw(contact, station)) return;
    this.outgoing.reroute();
    this.incoming.offerAll();
  }

  private nextPlace(): Place {
    const { run, count } = this.place;
    return (this.place = count + 1 < COUNTS ? { run, count: count + 1 } : { run: (run + 1) % RUNS, count: 0 });
  }

  private takeMessage(message: Message, station: string): void {
    const opened = this.open(message.bytes, station);
    if (typeof opened === "string") this.incoming.refuse(message, opened);
    else this.incoming.add(message, opened.facts, opened.origin);
  }

  private takePosition({ bytes, station, type }: WilcoEvent): void {
    const opened = this.open(bytes, station);
    const xml = typeof opened === "string" || opened.facts.kind !== "position" ? "" : toXml(opened.event);
    if (typeof opened === "string" || xml === "" || xml.length > MAX_POSITION_CHARACTERS) {
      return this.log.warn({ from: station }, "a multicast event is not a TAK position, and was ignored");
    }
    const { facts, origin } = opened;
    if (type === OWN_POSITION && facts.author) this.saw(facts.author, station);
    if (!this.picture.versions.isOutdated(facts, origin)) this.picture.showPosition(facts, xml);
  }

  /** The event, or why it is not one. */
  private open(bytes: Uint8Array, station: string): { event: Element; facts: Facts; origin: Origin } | string {
    try {
      const { event, place } = unpack(bytes);
      const facts = factsOf(event);
      if (facts.kind === "control") return "it is a control event, which is for one connection only";
      if (station !== HERE) this.fromNet.set(facts.fingerprint, true);
      return { event, facts, origin: { ...place, station } };
    } catch (error) {
      return (error as Error).message;
    }
  }
}

async function each<Item>(items: AsyncIterable<Item>, take: (item: Item) => unknown): Promise<void> {
  for await (const item of items) {
    take(item);
    // A long backlog must leave time for pings.
    await new Promise(setImmediate);
  }
}
