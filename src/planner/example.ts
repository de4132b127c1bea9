import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";

/** The path of the plan that ships with the package. */
export function examplePlan(): string {
  const root = dirname(createRequire(import.meta.url).resolve("wilco-gateway/package.json"));
  const path = join(root, "docs", "examples", "plan.yaml");
  return relative(".", path).startsWith("..") ? path : relative(".", path);
}
