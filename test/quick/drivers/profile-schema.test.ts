import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { DRIVERS } from "../../../firmware-bridge/families.js";
import { describeProfile, listProfiles } from "../../../firmware-bridge/profiles/catalogue.js";
import { profileSchema } from "../../../firmware-bridge/profiles/profile-schema.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { withTables } from "./profile-manual.js";

const manual = readFileSync("docs/profiles.md", "utf8");

// After a change to the settings or the built-in profiles: npm run schema
test("the editors' schema is the one that the gateway checks against", async () => {
  await expect(profileJsonSchema()).toMatchFileSnapshot("../../../hw-profiles/profile.schema.json");
});

test("the manual has every built-in profile and every setting, as they are", async () => {
  for (const table of ["profiles", ...DRIVERS]) expect(manual).toContain(`<!-- table: ${table} -->`);
  await expect(withTables(manual, tempDir())).toMatchFileSnapshot("../../../docs/profiles.md");
});

test("every built-in profile says what it is for and how far it was tested", () => {
  for (const profile of listProfiles(tempDir())) {
    expect(profile, profile.name).toMatchObject({ description: expect.any(String), tested: expect.any(String) });
  }
});

test("the manual's example is a working profile", () => {
  const home = tempDir();
  writeFileSync(join(home, "truck.yaml"), /```yaml\n([^`]+)```/.exec(manual)![1]!);
  expect(describeProfile("truck.yaml", home).values).toMatchObject({ bitRate: 2400, keying: "rts" });
});

/** The text of hw-profiles/profile.schema.json, for editors. */
function profileJsonSchema(): string {
  const schema = z.union(DRIVERS.map(profileSchema)).meta({
    title: "Wilco hardware profile",
    allOf: [{ anyOf: [{ required: ["driver"] }, { required: ["extends"] }] }],
  });
  return `${JSON.stringify(z.toJSONSchema(schema, { io: "input" }), null, 2)}\n`;
}
