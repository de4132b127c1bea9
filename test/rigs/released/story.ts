/** As each fixture's wilco.yaml has them. The test swaps them for free ones. */
export const PORTS = { hq: 47_901, alpha: 47_902, bravo: 47_903 };

/** Long enough to have pages of its own in the store. */
export const BULK = Buffer.from(Array.from({ length: 6000 }, (_, at) => at % 251));
