// What both ends of a stream share: ids, addresses, topics, and the states of places.
export { fixedStation, listenerAddress, nameOf, stationAddress, type Address } from "./address.js";
export { isValidBody } from "./body.js";
export { HEADERS_LAYOUT, headingBytes, type Heading } from "./heading.js";
export { formatId, ID_SCOPE_LENGTH, idInScope, idKey, parseId, scopeOf, type MessageId } from "./ids.js";
export { RangeMap, readRanges, writeRanges, type StoredRange } from "./range-map.js";
export {
  addressKey,
  LAST_PLACE,
  packAddress,
  packStation,
  partKey,
  placeKey,
  readPlaceKey,
  readStreamKey,
  STREAM_KEY_LENGTH,
  streamKey,
  TOPIC_LAYOUT,
  unpackStation,
  type Place,
} from "./stored-form.js";
export { isOnTopic, shownTopic, type Lane } from "./topic.js";
