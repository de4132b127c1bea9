import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createStations, wilco } from "../../rigs/gateways/gateways.js";
import { bringUp, doctor, radioPair, readVerdict } from "../../rigs/gateways/doctor.js";

test("the gateway's link test ends with doctor", async () => {
  const { hq, alpha } = await radioPair();
  await hq.start();
  expect((await doctor(hq, "--for", "500ms")).codes).toEqual(["unproven"]);
  // A test that was still running would get this one refused as busy.
  const admin = await hq.connect({ admin: true });
  const [result] = await Promise.all([admin.testLink({ link: "vhf", forMs: 1 }), alpha.start()]);
  expect(result.to).toBe("alpha");
});

test("a damaged EMCON file means silence", async () => {
  const { hq, near } = await radioPair();
  await bringUp(hq, "no gateway");
  writeFileSync(join(hq.home, "emcon"), "{");
  expect(await doctor(hq, "--for", "1s")).toMatchObject({ faults: ["emcon_file"], codes: ["unproven", "emcon"] });
  expect(near.bytesWritten).toBe(0);
});

test("with no gateway to count it, none of a duty cycle is used", async () => {
  const { hq, near } = await radioPair(["transparent", "transparent"]);
  writeFileSync(
    join(hq.home, "wilco.yaml"),
    JSON.stringify({ links: { vhf: { ...hq.links.vhf, dutyCycle: { percent: 1 } } } }),
  );
  expect(await doctor(hq, "--for", "1s")).toMatchObject({
    codes: ["unproven"],
    words: expect.stringContaining("duty"),
  });
  expect(near.bytesWritten).toBe(0);
});

test("faults of the home are named", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  expect((await doctor(hq)).faults).toEqual(["no_links"]);
  chmodSync(join(hq.home, "fill"), 0o644);
  writeFileSync(join(hq.home, "wilco.yaml"), "links:\n  vhf:\n    profile: kiss\n    devise: /dev/ttyUSB0\n");
  expect(await doctor(hq)).toMatchObject({
    faults: ["fill_mode", "config"],
    words: expect.stringMatching(/wilco\.yaml\D+4\b/),
  });
  rmSync(join(hq.home, "fill"));
  expect((await doctor(hq)).faults).toEqual(["fill", "config"]);
  expect(readVerdict(await wilco(["doctor", "--json", "--home", join(hq.home, "none")])).faults).toEqual(["no_home"]);
});
