// The recipient's half of certified delivery: hand-over, verdicts, receipts to send, and known ids.
export { Handover, type GatewayDelivery } from "./handover.js";
export { consumerKey } from "./in-stream.js";
export { Inbox } from "./inbox.js";
export { unknownMessage } from "./ownership.js";
export { mayHaveLostIds, rebuildInbox } from "./rebuild.js";
export { INBOX_TABLES } from "./tables.js";
export type { StoredReply } from "./replies.js";
