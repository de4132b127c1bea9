import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { LinkFault, LinkInfo } from "../../../protocol/api/types.js";
import type { BroadcastItem } from "../../../protocol/broadcast-items.js";
import { isContinuation } from "../../../protocol/continuation.js";
import { isAnswer, type Item } from "../../../protocol/frame.js";
import type { LinkEvent } from "../../../protocol/link-event.js";
import type { Caller } from "../base/index.js";
import type { HopResult } from "../custody/index.js";
import type { RosterChange } from "../membership/index.js";
import { channelOf, isOpen, type Channel, type LinkView } from "../neighbours/index.js";
import { Calls } from "./absent/calls.js";
import { Answers } from "./answers.js";
import { BeaconSender } from "./beacon-sender.js";
import { FrameReader, type Opened } from "./frame-reader.js";
import { FrameWriter } from "./frame-writer.js";
import { Hails } from "./hails.js";
import { IpSender } from "./ip/ip-sender.js";
import { LinkTester, stationToTest } from "./link-tester.js";
import { MulticastSender } from "./multicast-sender.js";
import type { PortParts, ReceivedParcel } from "./parts.js";
import { DutyCycle } from "./radio/duty-cycle.js";
import { releaseLedgers } from "./radio/ledgers.js";
import { RadioSender } from "./radio/radio-sender.js";
import { RosterSync } from "./roster-sync.js";
import type { Sender } from "./sender.js";

/** What one frame brought. */
export interface Reception {
  link: LinkView;
  station: number;
  precedence: number;
  acknowledgements: HopResult[];
  parcels: ReceivedParcel[];
  multicast: ReceivedParcel[];
  broadcasts: BroadcastItem[];
  /** When the frame's burst will end. */
  endsAtMs: number;
  /** The station is back after a restart, a silence or an absence. */
  isBack: boolean;
  hello?: Item & { kind: "hello" };
}

/** The engine's end of one link: it takes what is heard, and has a sender while the link is up. */
export class Port {
  readonly link: LinkView;
  readonly writer: FrameWriter;
  readonly answers: Answers;
  sender: Sender | undefined;
  private readonly reader: FrameReader;
  private readonly rosterSync: RosterSync;
  private readonly hails: Hails;
  private readonly beaconSender: BeaconSender;
  private readonly multicast: MulticastSender;
  private calls: Calls | undefined;
  private duty: DutyCycle | undefined;
  private test: LinkTester | undefined;
  private whyDown: { reason: string; fault?: LinkFault } = { reason: "starting" };
  /** While radio silence is being announced: when it starts, announced or not. */
  private silenceByMs: number | undefined;

  constructor(private readonly parts: PortParts) {
    this.link = parts.link;
    this.writer = new FrameWriter(parts);
    this.reader = new FrameReader(parts, this.writer);
    this.answers = new Answers(parts.reassembler);
    this.rosterSync = new RosterSync(parts);
    this.hails = new Hails(parts);
    this.beaconSender = new BeaconSender(parts, this.hails);
    this.multicast = new MulticastSender(parts, this.beaconSender);
  }

  /** Takes an event from the driver. Returns what each frame that it opens has brought. */
  take(event: LinkEvent, atMs: number): Reception[] {
    if (event.kind === "frame") return this.receive(event.bytes, event.from, atMs);
    if (event.kind === "carrier") this.sender?.carrier?.(event.busy, atMs);
    else if (event.kind === "sent") this.sender?.sent?.(event, atMs);
    else if (event.kind === "up") this.up(channelOf(event.traits));
    else this.down(event.reason, event.fault);
    return [];
  }

  down(reason: string, fault?: LinkFault): void {
    this.link.channel = this.sender = this.calls = undefined;
    this.whyDown = { reason, fault };
    this.abandonTest();
  }

  setEmcon(on: boolean, announce: boolean): void {
    this.link.emcon = on;
    this.sender?.stop();
    this.silenceByMs = on && announce ? this.parts.timers.nowMs + (this.link.channel?.maxWaitMs ?? 0) : undefined;
    if (on) this.abandonTest();
    else this.resume();
  }

  /** The caller is answered when the test ends. */
  beginTest({ to, forMs }: Params["testLink"], caller: Caller): void {
    const { link, parts } = this;
    const station = stationToTest(to, link, parts.directory);
    if (!isOpen(link)) throw this.whyNoTest();
    if (this.test) throw new Refusal("busy", `${link.name} is being tested already. Wait for that test to end.`);
    this.test = new LinkTester(parts, link.channel, this.duty, { caller, station, forMs });
  }

  /** Ends a test whose caller has gone. */
  closed(connection: number): void {
    if (this.test?.request.caller.connection === connection) this.test = undefined;
  }

  /** Sends a beacon ahead of everything else. Returns false while it waits for the channel. */
  tryToBeacon(): boolean {
    const { sender, link } = this;
    return sender && isOpen(link) ? this.beaconSender.tryToSendNow(sender, link.channel) : false;
  }

  rosterChanged({ giver, isRekeyed }: RosterChange): void {
    this.rosterSync.rosterChanged(giver);
    this.hails.rosterChanged();
    if (isRekeyed) this.writer.log.clear();
  }

  pull(): void {
    const { timers, outputs } = this.parts;
    const { sender, link, silenceByMs } = this;
    if (silenceByMs !== undefined) {
      const isAnnounced = sender ? this.beaconSender.tryToSendSilence(sender) : true;
      if (!isAnnounced && timers.nowMs < silenceByMs) return timers.wakeAt(silenceByMs);
      this.silenceByMs = undefined;
      outputs.add({ kind: "quiet", link: link.name });
    }
    if (!sender || !isOpen(link)) return;
    this.calls?.park();
    this.announce(sender, link.channel);
    const { nextFrame, addressedFrames } = this.writer;
    sender.pull();
    if (this.writer.nextFrame > nextFrame) this.beaconSender.sentOthers(this.writer.addressedFrames > addressedFrames);
    this.test?.pull(sender);
    if (this.test?.isOver) this.test = undefined;
    // The sender may have just come free.
    this.calls?.pull();
    this.announce(sender, link.channel);
  }

  info(): LinkInfo {
    const { name, channel, emcon } = this.link;
    const counters = { ...this.writer.counters, airtimeMs: Math.round(this.writer.counters.airtimeMs) };
    if (!channel) return { name, up: false, ...this.whyDown, emcon, counters };
    const airtimeLeftMs = this.duty && Math.floor(this.duty.leftMs);
    return { name, up: true, emcon, mtu: channel.mtu, bitRate: channel.bitRate, airtimeLeftMs, counters };
  }

  private announce(sender: Sender, channel: Channel): void {
    this.rosterSync.pull(sender, channel);
    this.hails.pull(sender);
    this.beaconSender.pull(sender, channel);
  }

  private up(channel: Channel): void {
    const { link, writer, answers, multicast } = this;
    const { timers, ledgers, router } = this.parts;

    const otherLinks = router.links.all.filter((other) => other !== link).map(({ name }) => name);
    this.abandonTest();
    link.channel = channel;
    this.duty = channel.dutyCycle && new DutyCycle(this.parts, [link.name, ...otherLinks], channel.dutyCycle);
    releaseLedgers(ledgers, otherLinks, timers.poweredMs);
    const parts = {
      links: router.links,
      channel,
      writer,
      answers,
      multicast,
      beacons: this.beaconSender,
      ...this.parts,
    };
    this.sender = channel.isShared ? new RadioSender({ duty: this.duty, ...parts }) : new IpSender(parts);
    this.calls = new Calls(this.parts, channel, this.sender);
    this.resume();
  }

  private resume(): void {
    this.beaconSender.resume();
    for (const station of [...this.link.parked.keys()]) this.link.unpark(station);
    for (const neighbour of this.link.neighbours.values()) neighbour.forgive();
  }

  private whyNoTest(): Refusal {
    const { name, emcon, channel } = this.link;
    if (emcon)
      return new Refusal("emcon", `${name} is under EMCON, and a test transmits. End it with: wilco emcon off`);
    const why = channel ? "has restarted. Test again." : `is down: ${this.whyDown.reason}`;
    return new Refusal("link_down", `${name} ${why}`);
  }

  private abandonTest(): void {
    if (this.test) this.parts.outputs.reply(this.test.request.caller, this.whyNoTest());
    this.test = undefined;
  }

  private receive(bytes: Uint8Array, address: string | undefined, atMs: number): Reception[] {
    const opened = this.reader.read(bytes, atMs);
    if (opened.length === 0 && isContinuation(bytes)) this.sender?.heardUnopened?.(bytes.length, atMs);
    return opened.map((each) => this.takeFrame(each, address)).filter((reception) => reception !== undefined);
  }

  /** Hands a frame to each part that learns from it. Only a frame under the present net key is fully believed. */
  private takeFrame(opened: Opened, address: string | undefined): Reception | undefined {
    const { link, writer, parts } = this;
    const { header, frame, sealed, atMs, freshness, key } = opened;
    const bytes = sealed.length;
    const { station } = header;
    const reception: Reception = {
      link,
      station,
      precedence: frame.precedence,
      acknowledgements: [],
      parcels: [],
      multicast: [],
      broadcasts: [],
      endsAtMs: atMs + frame.remainingMs,
      isBack: false,
    };
    if (!freshness.late) this.rosterSync.heard(station, frame, key, address);
    if (key === "hail") return { ...reception, parcels: this.hails.heard(station, frame, address) };
    const isCurrent = key === parts.membership.keyring.generation;
    writer.counters[isCurrent ? "framesReceived" : "foreign"]++;
    if (!isCurrent) return undefined;
    writer.counters.bytesReceived += bytes;
    link.unpark(station);
    const neighbour = link.ensureNeighbour(station);
    const wasPaused = neighbour.seemsAbsent && neighbour.askAtMs > atMs;
    reception.hello = frame.items.find((item) => item.kind === "hello");
    if (!freshness.late) {
      const isSilent = frame.items.some((item) => item.kind === "silent");
      const hasRestarted = freshness.newRun || reception.hello !== undefined;
      // Only radio frames say whether they are a repeat.
      const isNewCall = link.channel?.isShared === true && !frame.repeat && frame.asked.includes(parts.directory.self);
      reception.isBack = neighbour.heard({ atMs, address, generation: key, isSilent, hasRestarted, isNewCall });
      this.calls?.heard(station, header.counter, frame, bytes);
      const [answered = parts.directory.self] = isAnswer(frame) ? frame.told : [];
      if (answered !== parts.directory.self) parts.router.links.heardOf(answered, atMs);
    }
    parts.router.heardFrame(link, station, frame, atMs, freshness);
    const { parcels, echo } = this.takeItems(opened, atMs);
    if (echo !== undefined && this.sender) neighbour.answered(atMs);
    if (wasPaused && neighbour.askAtMs <= atMs && link.channel?.isShared) link.shareOutPauses(atMs);
    const hearing = { neighbour, frame, bytes, atMs, missed: freshness.missed, echo };
    reception.acknowledgements = this.sender?.heard(hearing) ?? [];
    reception.parcels = parcels;
    return Object.assign(reception, this.multicast.heard(station, frame, bytes, freshness.missed));
  }

  /** Takes the items of a frame that is for us. Returns the parcels completed, and our frame that it echoes. */
  private takeItems(
    { header: { station, counter }, frame, freshness }: Opened,
    atMs: number,
  ): { parcels: ReceivedParcel[]; echo?: number } {
    const { self } = this.parts.directory;
    const isAsked = frame.asked.includes(self);
    if (!isAsked && !frame.told.includes(self)) return { parcels: [] };
    if (isAsked) this.answers.asked(station, counter, freshness.late);
    for (const item of frame.items) if (item.kind === "tally") this.test?.heard(station, item, atMs);
    const isEchoed = isAsked && !freshness.late;
    const parcels = frame.items.flatMap((item) => this.answers.takeItem(station, item, isEchoed, atMs) ?? []);
    const echo = frame.items.find((item) => item.kind === "echo");
    return { parcels, echo: echo && this.writer.echoed(echo.counter) };
  }
}
