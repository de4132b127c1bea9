import { expect, test } from "vitest";
import { profileJsonSchema } from "../../firmware-bridge/settings/schema.js";

// After a change to the settings: npx vitest run profile-schema --update
test("the JSON Schema for editors matches the settings", async () => {
  await expect(profileJsonSchema()).toMatchFileSnapshot("../../hw-profiles/profile.schema.json");
});
