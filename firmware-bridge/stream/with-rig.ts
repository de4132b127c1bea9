import type { Lines, OpenPort, Port } from "./port.js";
import type { RigSettings } from "../rig/rig-settings.js";
import { Rig, type RigOwner } from "../rig/rig.js";

const NO_LINES: Lines = {
  key: () => Promise.resolve(),
  cts: () => Promise.resolve(false),
  dcd: () => Promise.resolve(false),
};

/** A modem's port that is open only while its radio is under control. Its lines are then those of the radio. */
export function withRig(openPort: OpenPort, link: Omit<RigOwner, "mayBeKeyed">): OpenPort {
  const { address, keying = false } = link.settings;
  // An earlier run may have died with the radio keyed.
  const owner: RigOwner = { ...link, mayBeKeyed: keying };
  let hasFailedToTune = false;
  const tune = async (rig: Rig): Promise<void> => {
    hasFailedToTune = true;
    await rig.tune();
    hasFailedToTune = false;
  };
  const open: OpenPort = async (attempt, isSilent) => {
    // The radio comes first: it must be unkeyed even if the modem is gone.
    const rig = await Rig.connect(owner, attempt, isSilent);
    let port: Port | undefined;
    try {
      await rig.greet();
      // The port is opened first, since a program that has it is using the radio too. But each opening can key the radio
      // by RTS, so a radio that has refused its settings must take them first.
      const tunesFirst = hasFailedToTune;
      if (tunesFirst) await tune(rig);
      port = await openPort(attempt, isSilent);
      if (!tunesFirst) await tune(rig);
      await rig.watch();
      return join(port, rig, link.settings);
    } catch (error) {
      attempt.lost(error);
      await Promise.all([rig.close(), port?.close()]);
      throw error;
    }
  };
  open.mayBeKeyed = () =>
    owner.mayBeKeyed
      ? `rigctld at ${address} has not confirmed that its radio is unkeyed. Look at the radio, and switch it off if it transmits.`
      : undefined;
  return open;
}

function join(port: Port, rig: Rig, { keying, dcd }: RigSettings): Port {
  return {
    ...port,
    lines: {
      ...(port.lines ?? NO_LINES),
      ...(keying && { key: (on) => (on ? rig.key() : rig.unkey()) }),
      ...(dcd && { dcd: () => Promise.resolve(rig.hearsCarrier) }),
    },
    close: async () => void (await Promise.all([rig.close(), port.close()])),
  };
}
