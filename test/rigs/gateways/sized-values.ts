/** Two bytes a character, so that a limit that counted characters would show. */
export const text = (bytes: number) => "é".repeat(bytes >> 1) + ".".repeat(bytes & 1);
export const nested = (depth: number) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
