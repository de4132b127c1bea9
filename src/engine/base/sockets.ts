import type { Caller } from "./io.js";

/** The socket that a call came on, as a path in the home. */
export const socketOf = ({ application, isAdmin }: Pick<Caller, "application" | "isAdmin">): string =>
  application !== undefined ? `apps/${application}/wilco.sock` : isAdmin ? "admin.sock" : "wilco.sock";
