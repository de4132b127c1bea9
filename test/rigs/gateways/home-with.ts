import { tempDirWith } from "../system/temp-dir.js";

/** A home that has only a wilco.yaml. */
export const homeWith = (text = "links:\n  old: {profile: kiss, device: /nowhere/old}\n") =>
  tempDirWith({ "wilco.yaml": text });
