import { join } from "node:path";
import { tempDir } from "../system/temp-dir.js";
import { sqliteDb } from "./databases.js";

export const tempDb = (path = join(tempDir(), "app.db")) => sqliteDb(path);
export const newDb = async () => tempDb();
