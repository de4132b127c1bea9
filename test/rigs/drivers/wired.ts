import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { createRadioLink, watch } from "./links.js";
import { pass } from "./virtual-time.js";

/** Called for each opening of the port with the way to the host. Returns the way to the device. */
type Connect = (toHost: (bytes: Uint8Array) => void) => (bytes: Uint8Array) => void;

/** A link whose port leads straight to a fake device, in virtual time. One that starts silent has met it before. */
export async function wired(
  profile: string,
  overrides: object,
  connect: Connect,
  { silent = false, known = true } = {},
) {
  const warnings: string[] = [];
  const port = { opened: 0 };
  const link = createRadioLink(
    resolveSettings(profile, overrides),
    async () => {
      port.opened++;
      let hear: (bytes: Uint8Array) => void = () => {};
      const toDevice = connect((bytes) => queueMicrotask(() => hear(bytes)));
      return {
        name: "The fake",
        write(bytes: Uint8Array, taken: () => void) {
          toDevice(bytes);
          queueMicrotask(taken);
        },
        onData: (listener: typeof hear) => void (hear = listener),
        close: async () => {},
      };
    },
    (text) => warnings.push(text),
  );
  if (silent && known) link.known.assume();
  if (silent) await link.silence(true);
  const watched = watch(link);
  await pass(0);
  const state = () => watched.events.findLast(({ kind }) => kind === "up" || kind === "down");
  return { ...watched, link, warnings, port, state };
}
