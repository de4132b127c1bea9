/**
 * Preset dictionary 1: the syntax and common words of JSON, SQL, XML and plain-text reports, likeliest last.
 * These bytes are part of the wire format. A better dictionary gets a new codec number.
 */
export const GENERAL_DICTIONARY: Uint8Array = Buffer.from(
  [
    '<?xml version="1.0" encoding="UTF-8"?> xmlns="http://www. https:// type="" name="" id="" value="" time=""/></',
    "CREATE TABLE IF NOT EXISTS CREATE INDEX ALTER TABLE ADD COLUMN DROP TABLE INTEGER PRIMARY KEY, VARCHAR( TEXT NOT NULL",
    " DEFAULT REFERENCES ON CONFLICT DO UPDATE SELECT * FROM ORDER BY DELETE FROM no such table: constraint failed error: ",
    "Alfa Bravo Charlie Delta Echo Foxtrot Golf Hotel India Juliett Kilo Lima Mike November Oscar Papa Quebec Romeo",
    " Sierra Tango Uniform Victor Whiskey X-ray Yankee Zulu brigade battalion company platoon squadron section headquarters",
    " commander personnel vehicle equipment ammunition supply casualties evacuation enemy friendly contact observed patrol",
    " convoy route road bridge grid area objective checkpoint north south east west weather immediately proceed return",
    " arrived departed moving holding complete confirm acknowledge available required request received no change",
    " WARNO OPORD FRAGO MEDEVAC CASEVAC LOGSTAT SPOTREP SITREP ETA DTG MGRS order report message position location status",
    " please will have has been is are not all and for from with that this at the of the in the to the ",
    '"description":"","message":"","text":"","title":"","source":"","target":"","priority":"","action":"","params":{',
    '"data":{"items":[{"count":"value":"unit":"","callsign":"","battery":"altitude":"alt":"speed":"heading":"course":',
    '"latitude":,"longitude":,"position":{"lat":,"lon":null,true,false,"state":"","status":"ok","name":"","type":"',
    '","timestamp":"20","time":"20-01-01T00:00:00.000Z"},{"id":"',
    "created_at, updated_at = ' AND NULL, UPDATE  SET name = '' WHERE id = INSERT INTO  (id, name, ) VALUES (', '');",
  ].join(""),
);
