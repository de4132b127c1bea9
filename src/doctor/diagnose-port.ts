import { attachmentOf, deviceOf } from "../../firmware-bridge/families.js";
import type { LinkEvidence } from "./evidence.js";
import { command, fault, type Finding, type WilcoCommand } from "./finding.js";

/** A fault that keeps the link from opening, from having its port to itself, or from driving the device there. */
export function diagnosePort(evidence: LinkEvidence, wilco: WilcoCommand): Finding | undefined {
  const { state, port } = evidence;
  if (state?.fault === "absent") return missing(evidence, wilco);
  if (state?.fault === "denied" || (!state && port?.access?.userMay === false)) return denied(evidence);
  if (state?.fault === "busy" || port?.holders.length) return busy(evidence);
  return state?.device?.needsProfile ? wrongProfile(evidence.name, state.device.needsProfile, wilco) : undefined;
}

function wrongProfile(link: string, profile: string, wilco: WilcoCommand): Finding {
  return fault(
    "wrong_profile",
    `The device answers as a ${profile} modem, which this link's profile does not set up or pace.`,
    `Make the link afresh with ${profile}, or with its variant for your region:`,
    wilco("profile", "list"),
    wilco("link", "add", link, "--replace", "--profile", profile),
  );
}

function missing(evidence: LinkEvidence, wilco: WilcoCommand): Finding {
  const { name, state, port } = evidence;
  const device = deviceOf(evidence.settings);
  if (!device || !port) return fault("missing_device", state!.reason!);
  // The gateway misses another device than the one that wilco.yaml names now.
  if (state?.reason && !state.reason.startsWith(`${device} `)) {
    const text = `wilco.yaml names ${device}, but the gateway still runs older settings: ${state.reason}`;
    return fault("not_reloaded", text, wilco("reload"));
  }
  const choices = port.present.map((path) => wilco("link", "set", name, `device=${path}`));
  const next =
    choices.length > 0
      ? ["If the modem is on one of the ports that are present, choose it:", ...choices]
      : [
          "This box has no free serial port now. Plug the modem in, and see whether the system notices:",
          "$ sudo dmesg | tail",
        ];
  return fault("missing_device", `${device} is not there.`, "Check the cable and the modem's power.", ...next);
}

function denied(evidence: LinkEvidence): Finding {
  const device = deviceOf(evidence.settings);
  const access = evidence.port?.access;
  if (!device || !access) return fault("no_permission", evidence.state!.reason!);
  const { user, group, groupMay, userMay } = access;
  const text = `The gateway's user, ${user}, may not open ${device}, which belongs to the group ${group}.`;
  const restart = "Then restart the gateway, from a new login if you start it by hand.";
  if (userMay)
    return fault("no_permission", text, "Its rights look correct now, but a program keeps its old groups.", restart);
  // Joining the group root would give away much more than a port.
  const steps =
    groupMay && group !== "root"
      ? [
          "Add that user to the group. Your own rights and root's do not count.",
          command("sudo", "usermod", "-aG", group, user),
        ]
      : [
          "Open the port to the group dialout, and add that user to it. Your own rights and root's do not count.",
          command("sudo", "chgrp", "dialout", device),
          command("sudo", "chmod", "g+rw", device),
          command("sudo", "usermod", "-aG", "dialout", user),
          "The first two last until it is unplugged. A udev rule makes them stay.",
        ];
  return fault("no_permission", text, ...steps, restart);
}

function busy({ settings, state, port }: LinkEvidence): Finding {
  const holders = port?.holders ?? [];
  if (holders.length === 0)
    return fault("port_in_use", state!.reason!, "Run as root, wilco doctor can name a program of another user.");
  const { udpPort, exclusive } = attachmentOf(settings!);
  const what = udpPort === undefined ? exclusive?.value : `UDP port ${exclusive?.value}`;
  return fault(
    "port_in_use",
    `${what} is in use by ${holders.map(({ program, pid }) => `${program} (pid ${pid})`).join(" and ")}.`,
    "Give this link another port, or stop that program. If it is a service, disable it too. To see what it is:",
    command("ps", "-fp", holders.map(({ pid }) => pid).join(",")),
  );
}
