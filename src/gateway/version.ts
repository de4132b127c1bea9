import { createRequire } from "node:module";

// By the package's own name, which resolves alike from src/ and dist/.
export const VERSION = (createRequire(import.meta.url)("wilco-gateway/package.json") as { version: string }).version;
