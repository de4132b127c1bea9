import { frameAirMs, type LinkTraits } from "../../../protocol/airtime.js";
import { frameOverhead, type Frame, type Item } from "../../../protocol/frame.js";
import { runTag } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { timingOf } from "../neighbours/index.js";
import { shortestIntervalMs, type LinkRouter } from "../routing/index.js";
import { BLANK_FRAME } from "./frame-writer.js";
import type { Hails } from "./hails.js";
import type { RosterSync } from "./roster-sync.js";
import type { Sender } from "./sender.js";

/** A word that must be heard at once is said this often. */
const URGENT_COPIES = 3;
const IP_FRAMES = 32;

const broadcast = (items: Item[]): Frame => ({ ...BLANK_FRAME, items });

/** Sends what nobody acknowledges on one link: beacons, hails, roster offers, and word of a silence or an absence. */
export class BeaconSender {
  private helloDue = false;
  /** Other frames have been sent since the last beacon. */
  private spoken = false;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly firstSerial: number,
    private readonly router: LinkRouter,
    private readonly rosterSync: RosterSync,
    private readonly hails: Hails,
  ) {}

  /** The link has come up or left radio silence. Neighbours that gave up on us will hear that. */
  resume(): void {
    this.helloDue = true;
    this.spoken = false;
    this.router.resetTrickle();
  }

  /** Other frames have just been sent. */
  spoke(): void {
    this.spoken = true;
  }

  /** These return false while they wait for the channel. */
  saySilent(sender: Sender): boolean {
    return sender.announce("urgent", () => ({
      frames: Array.from({ length: URGENT_COPIES }, () => broadcast([{ kind: "silent" }])),
    }));
  }

  sayNow(sender: Sender, traits: LinkTraits): boolean {
    return sender.announce("urgent", (frameBytes) => {
      const frames = this.beacon(traits, frameBytes);
      return { frames: frames.length > 2 ? frames : Array.from({ length: URGENT_COPIES }, () => frames).flat() };
    });
  }

  pull(sender: Sender, traits: LinkTraits): void {
    const { context, router, rosterSync, hails } = this;
    const pauseMs = 3 * shortestIntervalMs(traits, router.link.usable.size);
    const { timers } = context;
    const stalePeer = rosterSync.nextOffer;
    if (stalePeer && timers.nowMs < stalePeer.dueAtMs) timers.wakeAt(stalePeer.dueAtMs);
    else if (stalePeer) {
      const { station, address } = stalePeer;
      const sent = sender.announce("normal", (frameBytes) => {
        const roomBytes = frameBytes - frameOverhead([], [station], Infinity);
        return {
          frames: rosterSync.takeOffer(station, roomBytes, this.mostFrames(traits, frameBytes), pauseMs),
          address,
        };
      });
      if (sent) context.timers.wakeAt(context.timers.nowMs);
    }
    const reply = hails.nextReply;
    if (reply && timers.nowMs < reply.dueAtMs) timers.wakeAt(reply.dueAtMs);
    else if (reply) sender.announce("normal", () => ({ frames: [hails.takeReply(pauseMs)], address: reply.address }));
    if (this.spoken && traits.medium === "radio" && this.directory.size === 2 && router.hearsAll && !router.hasNews) {
      this.helloDue = this.spoken = false;
      router.skipBeacon(traits);
    }
    const { dueAtMs } = router.trickle;
    if (timers.nowMs < dueAtMs) return timers.wakeAt(dueAtMs);
    // A beacon waits for a lull, unless it is needed or there has been none for long.
    const overdueAtMs = dueAtMs + 2 * timingOf(traits).burstMs;
    const overdue = router.isAwaited || timers.nowMs >= overdueAtMs;
    const isSent = sender.announce(overdue ? "normal" : "patient", (frameBytes) => ({
      frames: [...hails.takeHail(traits), ...this.beacon(traits, frameBytes)],
    }));
    if (isSent) timers.wakeAt(router.trickle.dueAtMs);
    else if (!overdue) timers.wakeAt(overdueAtMs);
  }

  private beacon(traits: LinkTraits, frameBytes: number): Frame[] {
    const { context } = this;
    const hello: Item[] = this.helloDue
      ? [{ kind: "hello", runTag: runTag(context.run), firstSerial: this.firstSerial }]
      : [];
    this.helloDue = this.spoken = false;
    return this.router
      .beacon(traits, frameBytes - frameOverhead([], [], 10_000), this.mostFrames(traits, frameBytes), hello)
      .map(broadcast);
  }

  private mostFrames(traits: LinkTraits, frameBytes: number): number {
    return traits.medium === "ip"
      ? IP_FRAMES
      : Math.ceil(timingOf(traits).burstMs / 3 / frameAirMs(traits, frameBytes));
  }
}
