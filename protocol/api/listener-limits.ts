/** How many stations and groups a listener's `standby` can name. Every claim carries them. */
export const MAX_STANDBY = 32;
/** An event for an instance, such as a command to an agent, expires after this long unless it is given a lifetime. */
export const COMMAND_TTL_MS = 60 * 60_000;
