import { z } from "zod";
import { familyOf, type Driver } from "../families.js";

/** How far a profile can have been tested, and what each word means. */
export const TESTED = {
  fake: "a fake only",
  decoder: "an independent decoder",
  software: "real software",
} as const;
export type Tested = keyof typeof TESTED;

const PARENT = "the name or the path of one profile";
const ONE_LINE = "one line of text, of up to 200 characters";
const LEVELS = Object.keys(TESTED) as Tested[];

/** What a profile says about itself. None of it is inherited, and none of it is a setting of a link. */
export const HEADING = z.strictObject({
  extends: z
    .string(PARENT)
    .min(1, PARENT)
    .optional()
    .describe("The profile that this one starts from: a name, or a path from this file."),
  description: z
    .string(ONE_LINE)
    .trim()
    .max(200, ONE_LINE)
    .regex(/^[^\r\n]*$/, ONE_LINE)
    .optional()
    .describe("One line that says which radio this is for."),
  tested: z
    .enum(LEVELS, `one of: ${LEVELS.join(", ")}`)
    .optional()
    .describe("How far it was tested: against a fake only, an independent decoder, or real software."),
});
export type Heading = z.output<typeof HEADING>;

/** One file. What it leaves out comes from the profile that it extends, and last from its driver's own. */
export function profileSchema(driver: Driver): z.ZodObject {
  const settings = familyOf(driver).settings;
  return HEADING.extend(settings.partial().shape);
}
