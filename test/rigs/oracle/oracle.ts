import type { Entry } from "../../../src/sim/index.js";
import { Ledger, type Net } from "./ledger.js";
import { Losses } from "./losses.js";
import { newRecipientMemory, RecipientSide } from "./recipient-side.js";
import { newSenderMemory, SenderSide } from "./sender-side.js";

export type Breach = (promise: number, text: string) => void;

const emptyDisk = () => ({ asSender: newSenderMemory(), asRecipient: newRecipientMemory() });
type Disk = ReturnType<typeof emptyDisk>;

/**
 * Lists the broken promises in a history. It sees only what applications and operators saw, and nothing of the engine.
 * From `auditMs` on, the net has settled and the history holds the whole outbox of each box that is on.
 */
export function judge(history: Entry[], net: Net, auditMs?: number): string[] {
  const breaches = new Map<string, string>();
  let where = "";
  const breach: Breach = (promise, text) => {
    if (!breaches.has(text)) breaches.set(text, `promise ${promise}, ${where}: ${text}`);
  };
  const ledger = new Ledger(net, new Losses(history, net));
  const senders = new SenderSide(ledger, breach);
  const recipients = new RecipientSide(ledger, breach);
  const disks = new Map<string, Disk>();
  const images = new Map<number | undefined, Disk>();
  /** Each box that is on, and its station. */
  const powered = new Map<string, string>();

  for (const entry of history) {
    where = `${entry.box} at ${(entry.atMs / 1000).toFixed(3)} s`;
    const disk = disks.get(entry.box) ?? emptyDisk();
    disks.set(entry.box, disk);
    const made = ledger.note(entry)!;
    if (entry.kind === "power" || (entry.kind === "log" && entry.level === "error")) senders.restarted(entry);
    switch (entry.kind) {
      case "power":
        if (entry.on) powered.set(entry.box, entry.station);
        else powered.delete(entry.box);
        break;
      case "backup":
        images.set(entry.image, structuredClone(disk));
        break;
      case "restore":
        disks.set(entry.box, structuredClone(images.get(entry.image)) ?? emptyDisk());
        break;
      case "call":
        senders.called(made, disk.asSender);
        recipients.called(made);
        break;
      case "answer":
        senders.answered(made, entry.answer, entry, disk.asSender);
        recipients.answered(made, entry.answer, entry, disk.asRecipient);
        break;
      case "notification": {
        const { method, params } = entry.notification;
        if (method === "status") senders.shown(params, entry, disk.asSender);
        if (method === "reset") disk.asSender.resetsNoticedAtMs.set(params.station, entry.atMs);
        if (method === "message") recipients.handedOver(params, entry.connection, entry, disk.asRecipient);
        if (method === "withdrawn") recipients.withdrawnInHand(params, entry.connection, entry);
      }
    }
  }

  for (const box of auditMs === undefined ? [] : powered.keys()) {
    where = `${box} at the end`;
    senders.finish(disks.get(box)!.asSender, auditMs!, new Set(powered.values()));
  }
  return [...breaches.values()];
}
