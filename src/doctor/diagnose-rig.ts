import { rigOf } from "../../firmware-bridge/rig/rig-settings.js";
import { parseAddress } from "../../firmware-bridge/settings/address.js";
import type { LinkEvidence } from "./evidence.js";
import { command, fault, type Finding } from "./finding.js";

/** Whether it is rigctld or its radio that keeps the link down. Each such reason names rigctld's address. */
export function isRigAtFault({ settings, state }: LinkEvidence): boolean {
  const address = rigOf(settings)?.address;
  const words = state?.reason?.split(/\.?(?: |$)/) ?? [];
  return address !== undefined && state?.fault !== "emcon" && words.includes(address);
}

export function diagnoseRig(evidence: LinkEvidence): Finding | undefined {
  if (!isRigAtFault(evidence)) return undefined;
  const { fault: kind, reason } = evidence.state!;
  const { address } = rigOf(evidence.settings)!;
  const { host, port } = parseAddress(address)!;
  const start = [
    'Start it with the radio\'s model, from "rigctl -l", and its control port. Debian has it in libhamlib-utils.',
    command("rigctld", "-m", "MODEL", "-r", "PORT", "-T", host, "-t", `${port}`),
  ];
  const ask = [
    "To ask it for the frequency, the mode and the keying without Wilco:",
    command("rigctl", "-m", "2", "-r", address, "f", "m", "t"),
  ];
  return fault("rig_control", reason!, ...(kind === "absent" ? start : kind === "garbled" ? [] : ask));
}
