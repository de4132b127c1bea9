export type SettingPath = (string | number)[];

/** A sentence about one setting. Whoever read the file turns `path` into a line number. */
export class SettingError extends Error {
  constructor(
    readonly path: SettingPath,
    message: string,
  ) {
    super(message);
    this.name = "SettingError";
  }
}

/** Runs a check of the settings that lie under `prefix`, so that its errors carry their whole path. */
export function under<T>(prefix: SettingPath, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof SettingError ? new SettingError([...prefix, ...error.path], error.message) : error;
  }
}
