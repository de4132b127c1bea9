/** The kernel's limit. Node silently cuts a longer path short, and would then use the wrong file. */
const MAX_PATH_BYTES = 107;

/** Says why a socket cannot have this path, if it cannot. */
export function socketPathFault(path: string, cure = "a shorter home"): string | undefined {
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return undefined;
  return `${path} is longer than the ${MAX_PATH_BYTES} bytes that a socket's path may have. Use ${cure}.`;
}
