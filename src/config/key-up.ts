import type { LinkSettings } from "../../firmware-bridge/families.js";
import { rigOf } from "../../firmware-bridge/rig/rig-settings.js";

/** The setting that gives a link's radio time to key up, and its value. */
export function keyUpOf(settings: LinkSettings): { setting: string; ms: number } | undefined {
  const rig = rigOf(settings);
  if (rig?.keying && rig.leadMs !== undefined) return { setting: "rig.leadMs", ms: rig.leadMs };
  if ("leaderMs" in settings) return { setting: "leaderMs", ms: settings.leaderMs };
  return "keyUpMs" in settings ? { setting: "keyUpMs", ms: settings.keyUpMs } : undefined;
}
