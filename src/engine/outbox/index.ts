// The sender's half of certified delivery: messages, statuses, probes and receipts that arrive.
export type { ParcelRoom } from "./composer.js";
export { EventOutbox, type EventProgress, type NewEvent } from "./event-outbox.js";
export type { EventStream } from "./event-streams.js";
export type { OutStream } from "./out-stream.js";
export { Outbox } from "./outbox.js";
export { rebuildOutbox } from "./rebuild.js";
export { StoreRoom } from "./room.js";
export type { Shares } from "./shares.js";
export { OUTBOX_TABLES } from "./tables.js";
export { senderOf, type RecipientState, type SentMessage } from "./message.js";
export type { NewMessage } from "./sending.js";
