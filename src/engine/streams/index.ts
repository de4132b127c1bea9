export { isWellFormed } from "./body.js";
export {
  formatId,
  ID_SCOPE_LENGTH,
  idInScope,
  parseId,
  placeKey,
  scopeOf,
  STREAM_KEY_LENGTH,
  streamKey,
  type MessageId,
} from "./ids.js";
export { RangeMap, type Range } from "./range-map.js";
export { holesIn, lastPlace, noPlaces, readPlaces, writePlaces } from "./rebuild-places.js";
export { channelOf, isOnTopic, shownTopic } from "./topic.js";
