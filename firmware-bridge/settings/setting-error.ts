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

/** A sentence that already names its file and, if it has one, its line. */
export class FileError extends SettingError {
  constructor(message: string) {
    super([], message);
  }
}

/** Whether the error still needs a file and a line. */
export const isUnplaced = (error: unknown): error is SettingError =>
  error instanceof SettingError && !(error instanceof FileError);

/** Runs a check of the settings that lie under `prefix`, so that its errors carry their whole path. */
export function under<T>(prefix: SettingPath, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw isUnplaced(error) ? new SettingError([...prefix, ...error.path], error.message) : error;
  }
}

/** Returns what `check` returns, or the SettingError that it throws. */
export function orSettingError<T>(check: () => T): T | SettingError {
  try {
    return check();
  } catch (error) {
    if (error instanceof SettingError) return error;
    throw error;
  }
}
