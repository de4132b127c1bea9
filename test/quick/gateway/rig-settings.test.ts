import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkLinks } from "../../../src/config/config-links.js";
import { checkLinkChange, readLink, saveLinkChange } from "../../../src/config/link-form.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const HF = { profile: "hf-110-short", device: "/dev/ttyUSB0", rig: {} };

test.each<[object, RegExp]>([
  [{ hf: { ...HF, keying: "rts" } }, /Both RTS and rigctld would key/],
  [{ hf: { ...HF, keying: "rts", rts: "high", rig: { keying: false } } }, /RTS keys this radio/],
  [{ hf: { ...HF, rig: { passbandHz: 2700 } } }, /Add mode/],
  [{ hf: { ...HF, rig: { frequencyHz: 7100 } } }, /7.1 MHz is written as 7100000/],
  [{ hf: { profile: "direwolf", rig: { keying: true } } }, /"keying" is not a setting here/],
  [{ hf: { profile: "direwolf", rig: { address: "127.0.0.1:8001" } } }, /is the modem's address/],
  [{ hf: HF, vhf: { profile: "direwolf", rig: {} } }, /"hf" already uses 127.0.0.1:4532/],
  [{ hf: HF, vhf: { profile: "direwolf", rig: { address: "LocalHost:4532" } } }, /"hf" already uses LocalHost:4532/],
  [{ hf: { profile: "direwolf", rig: { address: "localhost:8001" } } }, /is the modem's address/],
  [{ hf: { ...HF, rig: { address: "localhost:8001" } }, vhf: { profile: "direwolf" } }, /the modem of link "vhf"/],
])("%j is refused", (links, reason) => {
  expect(() => checkLinks(links, tempDir())).toThrow(reason);
});

test("the link form offers rig control, blames its fields and saves them", () => {
  const home = tempDir();
  writeFileSync(join(home, "wilco.yaml"), "links:\n");
  const settings = { device: HF.device, "rig.frequencyHz": "7100000", "rig.passbandHz": "2700" };
  const change = { link: "hf", profile: HF.profile, settings };
  expect(checkLinkChange(home, change).fault?.setting).toBe("rig.passbandHz");
  saveLinkChange(home, { ...change, settings: { ...settings, "rig.mode": "pktusb" } });
  const saved = readLink(home, "hf");
  expect(saved.settings).toEqual({ ...settings, "rig.mode": "pktusb" });
  expect(saved.profile.settings.find(({ name }) => name === "rig.mode")?.choices).toContain("usb");
});
