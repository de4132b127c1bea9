import { randomInt } from "node:crypto";
import type { Client, Message, WilcoEvent } from "../../client/index.js";
import type { Log } from "../../common/log.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { markOf, type Enrolled } from "./claims.js";
import { COUNTS, pack, runOf, RUNS, unpack, type Place } from "./codec/body.js";
import { toXml, type Element } from "./codec/xml.js";
import { HERE } from "./contacts.js";
import { factsOf, PING, pong, type Contact, type Facts } from "./cot.js";
import { isTooLarge, type Device } from "./device.js";
import { Incoming } from "./incoming.js";
import type { Journal } from "./journal.js";
import { Outgoing, TOPIC, type Sending } from "./outgoing.js";
import { PositionOrder } from "./position-order.js";
import { MAX_POSITION_CHARACTERS, OWN_POSITION, Positions, POSITIONS } from "./positions.js";
import { Site } from "./site.js";
import { TeamChats } from "./team-chats.js";
import type { Origin } from "./versions.js";

const REMEMBERED_EVENTS = 32_768;

interface Packed {
  bytes: Uint8Array;
  ageMs?: number;
}

interface Opened {
  xml: string;
  facts: Facts;
  origin: Origin;
}

/** Decides where each event goes, whether it comes from a device or from the net. */
export class Bridge {
  readonly site: Site;
  private readonly incoming: Incoming;
  private readonly outgoing: Outgoing;
  private readonly positions: Positions;
  private readonly order = new PositionOrder();
  private readonly fromNet = new BoundedMap<string, true>(REMEMBERED_EVENTS);
  private readonly teamChats = new TeamChats((device, event) => this.carry(device, event, factsOf(event)));
  private station: string | undefined;
  private place: Place = { run: randomInt(RUNS), count: 0 };

  constructor(
    journal: Journal,
    sending: Sending,
    enrolled: () => Enrolled[],
    private readonly log: Log,
  ) {
    this.site = new Site(journal, sending.ttlMs, enrolled, log);
    this.positions = new Positions(sending.to, log);
    this.incoming = new Incoming(journal, this.site, log);
    this.outgoing = new Outgoing(journal, this.site, sending, log);
    this.site.start();
  }

  async run(client: Client, station: string, signal: AbortSignal): Promise<void> {
    this.station = station;
    const messages = client.consume(TOPIC, { signal });
    await messages.ready;
    const events = client.listen(`tak/${station}`, { types: [POSITIONS], current: true, signal });
    await events.ready;
    this.positions.start(client, station);
    this.log.info({ station }, "joined the net");
    await Promise.all([
      this.outgoing.run(client, signal),
      each(messages, (message) => this.takeMessage(message, this.hereOr(message.from))),
      each(events, (event) => this.takePosition(event, this.hereOr(event.station))),
    ]);
  }

  /** Call it when no more is heard from devices. */
  close(): void {
    this.teamChats.flush();
    this.site.close();
  }

  joined(device: Device): void {
    this.showCurrent(device).catch(({ message }: Error) =>
      this.log.warn({ reason: message }, "a new client was not sent the current positions"),
    );
    this.catchUp(device);
  }

  /** The device has connected, or said who it is, or had time to. */
  catchUp(device: Device): void {
    void this.site.catchUp(device);
    this.ready();
  }

  /** Offers what waits again, since a device may be able to take it now. */
  ready(): void {
    this.incoming.offerAll();
    this.site.notices.offerAll();
  }

  heard(device: Device, event: Element): void {
    // A client that has a password sends it first. Certificates are the only login, and it must go no further.
    if (event.name === "auth") return;
    const facts = factsOf(event);
    if (facts.type === PING) void device.write(pong());
    if (facts.kind === "control") return;
    // Either is a copy of something that has been this way before. Stopping it here is what ends every loop.
    const isCopy = device.has(facts) || this.fromNet.has(facts.fingerprint);
    if (isCopy && !this.outgoing.hasFailed(facts)) return void this.identifyAgain(device, facts);
    if (device.enrolled && facts.author && this.site.claims.isAnothers(device.enrolled, facts.author.uid!))
      return this.refuseClaim(device, facts.author);
    device.sent(facts);
    const isOwn = this.identify(device, facts);
    if (this.site.receipts.isUntrueFrom(device, facts) || this.teamChats.gathers(device, event, facts)) return;
    this.carry(device, event, facts, isOwn);
  }

  private carry(device: Device, event: Element, facts: Facts, isOwn = false): void {
    const xml = toXml(event);
    if (isTooLarge(xml))
      return this.refuse(device, facts, "too large for a TAK device", ", which takes 64 KiB. Send it in parts.");
    if (facts.isForNobody)
      return this.refuse(device, facts, "for a mission or a server's group", ". Send it to people, or to everybody.");
    device.sent(facts);
    const isPosition = facts.kind === "position" && xml.length <= MAX_POSITION_CHARACTERS;
    const place = { ...this.nextPlace(), descent: isPosition ? undefined : this.site.versions.nextDescent(facts) };
    const body = pack(event, place);
    const origin = { ...place, station: HERE, bornAtMs: this.site.clock.nowMs() };
    if (isPosition) {
      this.order.take(facts, origin);
      this.site.showPosition(facts, xml);
      const own = device.enrolled ? `${OWN_POSITION}.${markOf(device.enrolled)}` : OWN_POSITION;
      return this.positions.send(facts, body, isOwn ? own : POSITIONS);
    }
    this.retractIfDeleted(facts, origin);
    this.site.keep(facts, xml, origin);
    for (const each of this.site.devices) if (each.isFor(facts)) void this.site.show(each, facts, xml);
    this.outgoing.add(facts, body, device);
  }

  private refuse(device: Device, { type, label }: Facts, fault: string, cure: string): void {
    this.log.warn({ type }, `an event was refused, because it is ${fault}`);
    const text = `Not sent: your ${label} is ${fault}${cure}`;
    // A script that has finished writing may still read, and nothing is kept for it.
    if (device.contact) this.site.notices.tell(device.sender, text);
    else void device.tell(text);
  }

  /** A device that reconnects may repeat the very report that it has just been sent as a known position. */
  private identifyAgain(device: Device, facts: Facts): void {
    if (facts.kind !== "position" || !facts.author || this.fromNet.has(facts.fingerprint)) return;
    if (!this.isConnected(facts.author)) this.identify(device, facts);
  }

  private isConnected(contact: Contact): boolean {
    return [...this.site.devices].some((device) => device.is(contact));
  }

  private identify(device: Device, facts: Facts): boolean {
    const { author } = facts;
    if (!author || !device.couldBe(facts)) return false;
    const before = device.contact;
    // A device that reconnects reports its position first, so this is a program that passes on somebody's chat.
    if (!before && !device.enrolled && facts.kind !== "position" && this.isConnected(author)) return false;
    const contact = device.enrolled ? this.site.claims.grant(device.enrolled, author) : author;
    if (!contact) {
      if (!before) this.refuseClaim(device, author);
      return false;
    }
    device.become(contact, facts);
    const { uid, callsign } = device.contact!;
    this.saw({ uid, callsign }, HERE);
    if (uid !== before?.uid || callsign !== before?.callsign) this.catchUp(device);
    return true;
  }

  private refuseClaim(device: Device, { uid }: Contact): void {
    if (device.wasRefused) return;
    device.wasRefused = true;
    this.log.warn(
      { device: device.enrolled?.name, uid },
      "a TAK client claimed a uid that its certificate may not use",
    );
    const cure = `If it is yours, ask for a package made with "wilco tak enrol NAME --uid ${uid}".`;
    void device.tell(`Your certificate may not use the uid ${uid}, so you get none of its chat. ${cure}`);
  }

  private saw(contact: Contact, station: string): void {
    if (!this.site.contacts.saw(contact, station)) return;
    this.outgoing.reroute(contact, station === HERE ? (this.station ?? HERE) : station);
    this.incoming.offerAll();
  }

  private nextPlace(): Place {
    const { run, count } = this.place;
    return (this.place = count + 1 < COUNTS ? { run, count: count + 1 } : { run: (run + 1) % RUNS, count: 0 });
  }

  private takeMessage(message: Message, station: string): void {
    const opened = this.open(message, station);
    if (typeof opened === "string") return this.incoming.refuse(message, opened);
    if (!message.withdrawn) this.retractIfDeleted(opened.facts, opened.origin);
    this.incoming.add(message, opened.facts, opened.xml, opened.origin);
  }

  /** A delete counts from when it is heard, even if no device is here to be shown it. */
  private retractIfDeleted(facts: Facts, origin: Origin): void {
    if (facts.kind !== "delete" || facts.addressees.length > 0) return;
    if (this.order.take(facts, origin)) this.positions.retract(facts.item!);
  }

  private takePosition(event: WilcoEvent, station: string): void {
    // This run's own positions were shown when their devices sent them.
    if (station === HERE && runOf(event.bytes) === this.place.run) return;
    const position = this.openPosition(event, station);
    if (!position) return this.log.warn({ from: station }, "a multicast event is not a TAK position, and was ignored");
    const { facts, origin, xml } = position;
    if (!this.order.take(facts, origin)) return;
    if (facts.author && `${event.type}.`.startsWith(`${OWN_POSITION}.`)) {
      if (station !== HERE) this.site.claims.heardOf(facts.uid, event.type.slice(OWN_POSITION.length + 1) || undefined);
      this.saw(facts.author, station);
    }
    if (!this.site.versions.isOutdated(facts, origin)) this.site.showPosition(facts, xml);
  }

  /** Each write is awaited, so that a large picture does not get a slow device dropped. */
  private async showCurrent(device: Device): Promise<void> {
    const show = async (packed: Packed, station: string): Promise<void> => {
      const position = this.site.devices.has(device) ? this.openPosition(packed, station) : undefined;
      if (!position || !this.order.isLatest(position.facts)) return;
      if (!this.site.versions.isOutdated(position.facts, position.origin))
        await device.show(position.facts, position.xml);
    };
    await each(this.positions.unsentBodies, (bytes) => show({ bytes }, HERE));
    await each(await this.positions.readCurrent(), (value) => show(value, this.hereOr(value.station)));
  }

  private hereOr(name: string): string {
    return name === this.station ? HERE : name;
  }

  private openPosition(packed: Packed, station: string): Opened | undefined {
    const opened = this.open(packed, station);
    if (typeof opened === "string" || opened.facts.kind !== "position") return undefined;
    return opened.xml.length <= MAX_POSITION_CHARACTERS ? opened : undefined;
  }

  /** The event, or why it is not one. */
  private open({ bytes, ageMs = 0 }: Packed, station: string): Opened | string {
    try {
      const { event, place } = unpack(bytes);
      const facts = factsOf(event);
      if (facts.kind === "control") return "it is a control event, which is for one connection only";
      if (facts.isForNobody) return "it is for a mission or a server's group, whose members are not known here";
      if (station !== HERE) this.fromNet.set(facts.fingerprint, true);
      return { xml: toXml(event), facts, origin: { ...place, station, bornAtMs: this.site.clock.nowMs() - ageMs } };
    } catch (error) {
      return (error as Error).message;
    }
  }
}

async function each<Item>(items: AsyncIterable<Item> | Item[], take: (item: Item) => unknown): Promise<void> {
  for await (const item of items) {
    await take(item);
    // A long backlog must leave time for pings.
    await new Promise(setImmediate);
  }
}
