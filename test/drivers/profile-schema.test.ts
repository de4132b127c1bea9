import { expect, test } from "vitest";
import { profileJsonSchema } from "../../firmware-bridge/settings/profile-schema.js";

// After a change to the settings: npm run schema
test("the JSON Schema for editors matches the settings", async () => {
  await expect(profileJsonSchema()).toMatchFileSnapshot("../../hw-profiles/profile.schema.json");
});
