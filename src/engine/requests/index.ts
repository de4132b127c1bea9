// Request and reply: which message a reply may answer, and who is given it.
export { Requests } from "./requests.js";
