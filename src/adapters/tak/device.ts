import type { Socket } from "node:net";
import { isSame, notice, type Contact, type Facts } from "./cot.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { toXml, type Element } from "./codec/xml.js";

const DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const BUSY_BYTES = 256 * 1024;
const MAX_UNREAD_BYTES = 4 * 1024 * 1024;
const STALL_MS = 30_000;
const REMEMBERED_EVENTS = 8192;

/** One connected TAK client. */
export class Device {
  contact: Contact | undefined;
  /** It has had time to say who it is. */
  settledIn = false;
  private reported = false;
  /** What it has sent or been sent, by fingerprint, and whether that write succeeded. */
  private readonly events = new BoundedMap<string, Promise<boolean>>(REMEMBERED_EVENTS);
  private stall: NodeJS.Timeout | undefined;

  constructor(private readonly socket: Socket) {}

  get busy(): boolean {
    return this.socket.writableLength > BUSY_BYTES;
  }

  is(contact: Contact): boolean {
    return isSame(contact, this.contact);
  }

  /** A connection is whoever it first reports as, so passing on other people's events does not make it them. */
  identify({ author, kind }: Facts): boolean {
    if (!author) return false;
    const isReport = kind === "position";
    if (this.contact && (this.reported || !isReport) && !this.is(author)) return false;
    this.contact = { uid: author.uid, callsign: author.callsign ?? this.contact?.callsign };
    this.reported ||= isReport;
    return true;
  }

  has({ fingerprint }: Facts): boolean {
    return this.events.has(fingerprint);
  }

  sent({ fingerprint }: Facts): void {
    this.events.set(fingerprint, Promise.resolve(true));
  }

  /** Writes it unless the device has it already. */
  show({ fingerprint }: Facts, xml: string): Promise<boolean> {
    const written = this.events.get(fingerprint) ?? this.writeXml(xml);
    this.events.set(fingerprint, written);
    return written;
  }

  write(event: Element): Promise<boolean> {
    return this.writeXml(toXml(event));
  }

  tell(text: string): void {
    void this.write(notice(this.contact ?? {}, text));
  }

  drop(reason: string): void {
    this.socket.destroy(new Error(reason));
  }

  private writeXml(xml: string): Promise<boolean> {
    const { socket } = this;
    if (socket.writableLength > MAX_UNREAD_BYTES) this.drop("it does not read what it is sent");
    if (!socket.writable) return Promise.resolve(false);
    this.stall ??= setTimeout(() => this.drop("it has stopped reading"), STALL_MS).unref();
    return new Promise((resolve) => {
      socket.write(Buffer.from(DECLARATION + xml), (error) => {
        if (socket.writableLength > 0 && !socket.destroyed) this.stall?.refresh();
        else this.stall = void clearTimeout(this.stall);
        // Node reports no error for a write that destroying the socket cut short.
        resolve(!error && !socket.destroyed);
      });
    });
  }
}
