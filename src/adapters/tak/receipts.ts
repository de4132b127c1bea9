import { DELIVERED, deliveredReceipt, digest, type Chat, type Facts } from "./cot.js";
import type { Device } from "./device.js";
import type { Journal, Table } from "./journal.js";
import { BoundedMap } from "../../common/bounded-map.js";

const MAX_CHATS = 16_384;

/** Delivered receipts. A one-to-one chat gets one, and only for a pass. */
export class Receipts {
  /** Chats from this station's devices, and whether each has passed. */
  private readonly sent: Table<boolean>;
  private readonly shown: Table<true>;
  private readonly owed: Table<Chat>;
  private readonly senders = new BoundedMap<string, WeakRef<Device>>(MAX_CHATS);
  private readonly writing = new Set<string>();

  constructor(
    journal: Journal,
    private readonly devices: ReadonlySet<Device>,
  ) {
    this.sent = journal.table("chats sent", MAX_CHATS);
    this.shown = journal.table("chats shown", MAX_CHATS);
    this.owed = journal.table("receipts owed", MAX_CHATS);
  }

  chatSent({ messageId }: Chat, device: Device): void {
    if (!this.sent.has(digest(messageId))) this.sent.put(digest(messageId), false);
    this.senders.set(messageId, new WeakRef(device));
  }

  chatShown({ messageId }: Chat): void {
    this.shown.put(digest(messageId), true);
  }

  /** A device's receipt for a chat that it was shown here. The pass says the same. */
  isNeedless({ type, uid }: Facts): boolean {
    return type === DELIVERED && this.shown.has(digest(uid));
  }

  /** Somebody else's receipt for a chat that was sent from here. */
  isUnfounded({ type, uid }: Facts): boolean {
    return type === DELIVERED && this.sent.has(digest(uid));
  }

  passed(chat: Chat): void {
    if (this.sent.get(digest(chat.messageId))) return;
    this.owed.put(chat.messageId, chat);
    this.sent.put(digest(chat.messageId), true);
    this.offer(chat);
  }

  offerAll(): void {
    for (const [, chat] of this.owed) this.offer(chat);
  }

  private offer(chat: Chat): void {
    const { messageId, from } = chat;
    const sender = this.senders.get(messageId)?.deref();
    const device = [...this.devices].findLast((each) => each === sender || each.is(from));
    if (!device || this.writing.has(messageId)) return;
    this.writing.add(messageId);
    void device.write(deliveredReceipt(chat)).then((written) => {
      this.writing.delete(messageId);
      if (written) this.owed.put(messageId);
    });
  }
}
