// Current values: signing and refreshing our own, holding everybody's, and repairing what a neighbour lacks.
export { Picture } from "./picture.js";
