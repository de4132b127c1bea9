import { existsSync, realpathSync } from "node:fs";
import { isAbsolute } from "node:path";

/** The device itself, by whichever of its names it is reached. Anything else is left as it is. */
export const realDevice = (path: string): string => (isAbsolute(path) && existsSync(path) ? realpathSync(path) : path);

export const isSameEndpoint = (a: string, b: string | undefined): boolean =>
  b !== undefined && realDevice(a) === realDevice(b);

/** The kernel numbers these in the order of plugging in, so such a name can pass to another radio. */
export const isPassingName = (path: string): boolean => /\/tty(USB|ACM)\d+$/.test(path);
