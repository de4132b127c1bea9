import { Refusal } from "../../../protocol/api/errors.js";
import type { Body } from "../../../protocol/api/types.js";
import type { Directory } from "../membership/index.js";
import { bodyFootprint, SHARES, type Storage } from "../storage/index.js";
import type { Address } from "../streams/index.js";
import type { SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import type { StoreRoom } from "./room.js";

/** The largest body that is sent. Two stores that are full of such bodies can still take each other's next one. */
const SENT_BODY_SHARE = 0.17;
/** The largest body within an application's share. It leaves room for the statuses that are never evicted. */
const BODY_IN_SHARE = 0.6;
/** One recipient's backlog may be this many times the room that is left, so there is always some for the others. */
const BACKLOG_TO_ROOM = 4;
/** A correction may be this much larger than the body before it, whatever is left of its application's share. */
const FREE_GROWTH_BYTES = 64 * 1024;

const inMiB = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(bytes < 2 ** 20 ? 2 : 1)} MiB`;

/** Makes room for what this station is to send, or refuses it with the cause and the cure. */
export class Admission {
  constructor(
    private readonly storage: Storage,
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly room: StoreRoom,
  ) {}

  admit(bytes: number, level: number, application: string | undefined, spared?: SentMessage): void {
    const { room, storage } = this;
    const isMade = room.make(bytes, level, application, spared);
    if (isMade) return;
    const hasRoom = (): boolean => room.fits(bytes, level, application);
    if (application === undefined || bytes > storage.budget.leftIn(level))
      throw this.refuse("Cancel or forget old messages, unlisten old names", hasRoom);
    throw this.refuse("Cancel or forget its old messages, consume what waits for it", hasRoom, application);
  }

  /** Correcting a rejection is settling old work, which a full store or share must allow. */
  admitCorrection(message: SentMessage, body: Body, caller: string | undefined): void {
    const { length } = body.bytes;
    const application = length > message.size + FREE_GROWTH_BYTES ? caller : undefined;
    this.checkSize(body, application);
    this.admit(bodyFootprint(length), SHARES.streamHead, application, message);
  }

  /** Senders retry after `store_full`, so a body that can never fit is refused as `too_large`. */
  checkSize({ bytes: { length } }: Body, application: string | undefined): void {
    const { budget } = this.storage;
    const ofShare = application === undefined ? 1 : BODY_IN_SHARE * this.room.shares.fractionOf(application);
    const fraction = Math.min(SENT_BODY_SHARE, ofShare);
    const limit = Math.floor(fraction * budget.configuredBytes);
    if (length > limit) {
      const where =
        ofShare < SENT_BODY_SHARE ? `the share of the store that "${application}" has` : "this station's store";
      const sizes = `The body is ${length} bytes, and ${where} takes up to ${limit}.`;
      throw new Refusal("too_large", `${sizes} Split it, or raise store.maxBytes.`);
    }
    const largest = (): number => Math.floor(fraction * budget.maxBytes);
    if (length > largest()) throw this.refuse(`Keep bodies within ${largest()} bytes`, () => length <= largest());
  }

  /** Each application's backlog counts by itself, against the room that is left in its own share. */
  checkBacklog(address: Address, level: number, application: string | undefined): void {
    const left = (): number =>
      application === undefined ? this.storage.budget.leftIn(level) : this.room.shares.leftIn(application, level);
    const hasRoom = (): boolean => this.messages.backlog(address, application) <= BACKLOG_TO_ROOM * Math.max(left(), 0);
    if (hasRoom()) return;
    const name = address.kind === "listener" ? "listeners" : this.directory.name(address.station);
    throw this.refuse(`Too much waits for ${name}: cancel some of it`, hasRoom, application);
  }

  /** With `application`, it is that one's share that is full. */
  private refuse(advice: string, hasRoom: () => boolean, application?: string): Refusal {
    const { refusals, budget } = this.storage;
    refusals.note(this.directory.self, "outbox", hasRoom, application);
    const [full, settings] =
      application === undefined
        ? [`The store (${inMiB(budget.maxBytes)})`, "store.maxBytes and the disk's free space"]
        : [
            `The share of the store that "${application}" has (${inMiB(this.room.shares.maxBytes(application))})`,
            `applications.${application}.store and store.maxBytes`,
          ];
    return new Refusal(
      "store_full",
      `${full} has no room for this. ${advice}, or give it more: ${settings} set its size.`,
    );
  }
}
