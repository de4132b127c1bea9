import { createRequire } from "node:module";

// package.json is found by the package's own name, which works from both src/ and dist/.
export const VERSION = (createRequire(import.meta.url)("wilco-gateway/package.json") as { version: string }).version;
