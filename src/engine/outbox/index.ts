export type { ParcelDraft } from "./composer.js";
export type { PlaceRef, RecipientState } from "./message.js";
export { OutStream, type Follows } from "./out-streams.js";
export { Delivery, type Addressing } from "./outbox.js";
export { Sent } from "./rebuild.js";
export { StoreRoom } from "./room.js";
export { BUNDLINGS } from "./tables.js";
