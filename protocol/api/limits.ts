/** What a gateway accepts. Past these it refuses at once and names the limit. */
export const LIMITS = {
  bodyBytes: 16 * 1024 * 1024,
  /** An event's body, and a listener's state. */
  eventBytes: 64 * 1024,
  /** Subject, reason and note. */
  textBytes: 256,
  /** Topic, type, key, source and listener. */
  nameBytes: 128,
  /** A message's headers: how many, and the bytes of all names and values. A name has at most `nameBytes`. */
  headers: 32,
  headerBytes: 2048,
  jsonDepth: 64,
  /** One line on the socket: room for the largest body in base64, or with its non-ASCII text escaped. */
  lineBytes: 64 * 1024 * 1024,
  /** The current values of one station, and of all. Their bytes count names and signatures too. */
  stationValues: 2048,
  stationValueBytes: 4 * 1024 * 1024,
  pictureValues: 16_384,
  pictureBytes: 16 * 1024 * 1024,
  /** The listeners that are connected to one station. */
  listeners: 4096,
  /** The calls of `ping` that wait for an answer, and those of `locate`. */
  openQuestions: 256,
  /** A request's lifetime, unless it is given one. */
  requestMs: 10 * 60_000,
  /** The requests that wait for replies, for each application. */
  waitingRequests: 16_384,
  window: 1024,
  page: 1000,
  stations: 1000,
  minMtu: 64,
  minBitRate: 75,
} as const;
