// The journal: what was sent, received, decided and ordered, kept for review and for followers.
export { Journal, type Traffic, type Verdict } from "./journal.js";
export { storeAction } from "./stored-actions.js";
export { JOURNAL_TABLES } from "./tables.js";
