/**
 * Made-up events in the shapes that the CoT schemas and the TAK programs use. The model learns from them before each
 * real event. Any change here, or elsewhere in this folder, changes what is on air and needs a new version in body.ts.
 */

/** Starts a value of which only the shape is worth learning. */
export const VARIES = "~";

const DEVICE = "ANDROID-5c1e9a07d3b2f648";
const PEER = "ANDROID-358240051111110";
const DESKTOP = "S-1-5-21-1004336348-1177238915-682003330-1001";
const ID = "7d3f0b52-91ac-4e67-b8d4-2a6c5e19f083";
const OTHER_ID = "e41a6c98-3b70-4d25-9f1e-80c7d2b5a364";
const APPLE_ID = "B29E47D1-6A0C-4F83-A5D7-1C38E9F0642B";
const START_MS = Date.UTC(2025, 4, 14, 9, 30, 12, 417);
const time = (afterS: number): string => `~${new Date(START_MS + afterS * 1000).toISOString()}`;

const UNKNOWN = `hae="9999999.0" ce="9999999.0" le="9999999.0"`;
const FIX = `lat="~51.2093471" lon="~-1.8126035" hae="~112.408" ce="~4.9" le="9999999.0"`;
const PLACED = `lat="~34.71829365012847" lon="~-117.30561948273645" hae="~873.2190457731" ce="9999999.0" le="9999999.0"`;
const ROUGH = `lat="~48.137154" lon="~11.576124" hae="9999999" ce="9999999" le="9999999"`;
const NOWHERE = `lat="0.0" lon="0.0" ${UNKNOWN}`;

function event(
  uid: string,
  type: string,
  how: string,
  staleS: number,
  point: string,
  detail: string,
  more = "",
): string {
  const times = `time="${time(0)}" start="${time(0)}" stale="${time(staleS)}"`;
  return `<event version="2.0" uid="~${uid}" type="${type}" ${times} how="${how}"${more}><point ${point}/><detail>${detail}</detail></event>`;
}

const typeFirst = (xml: string): string => xml.replace(/( uid="[^"]*")( type="[^"]*")/, "$2$1");
const howEarly = (xml: string): string => xml.replace(/( time=.*?)( how="[^"]*")/, "$2$1");
const wholeSeconds = (xml: string): string => xml.replace(/\.\d+Z/g, "Z");
function indented(xml: string, step: string): string {
  let depth = 0;
  return xml.replace(/<(\/?)[^>]*?(\/?)>(?=(<\/?)?)/g, (tag, closes: string, empty: string, next?: string) => {
    depth += closes ? -1 : empty ? 0 : 1;
    return next ? `${tag}\n${step.repeat(next === "</" ? depth - 1 : depth)}` : tag;
  });
}

const ACCESS = ` access="Undefined"`;
const PARENT = `<link uid="~${DEVICE}" production_time="${time(-40)}" type="a-f-G-U-C" parent_callsign="~VIPER" relation="p-p"/>`;
const CREATOR = `<creator uid="~${DEVICE}" callsign="~VIPER" time="${time(-40)}" type="a-f-G-U-C"/>`;
const STYLE = `<strokeColor value="-1"/><strokeWeight value="4.0"/><strokeStyle value="solid"/><fillColor value="~-1761607681"/>`;
const named = (callsign: string): string => `<contact callsign="~${callsign}"/>`;
const TEAMS = "Cyan,White,Yellow,Orange,Magenta,Red,Maroon,Purple,Dark Blue,Blue,Teal,Green,Dark Green,Brown".split(
  ",",
);
const ROLES = "Team Member,Team Lead,HQ,Sniper,Medic,Forward Observer,RTO,K9".split(",");

const report = (uid: string, type: string, staleS: number, takv: string, team: string, role: string): string =>
  event(
    uid,
    type,
    "m-g",
    staleS,
    FIX,
    `<takv ${takv}/><contact endpoint="*:-1:stcp" callsign="~Alpha 1"/><uid Droid="~Alpha 1"/><precisionlocation altsrc="GPS" geopointsrc="GPS"/><__group role="${role}" name="${team}"/><status battery="~87"/><track course="~213.58204716" speed="0.0"/>`,
  );

const chat = (room: string, id: string, text: string, dest: string): string =>
  event(
    `GeoChat.${DEVICE}.${id}.${ID}`,
    "b-t-f",
    "h-g-i-g-o",
    86400,
    FIX,
    `<__chat parent="RootContactGroup" groupOwner="false" messageId="~${ID}" chatroom="${room}" id="~${id}" senderCallsign="~Bravo-2"><chatgrp uid0="~${DEVICE}" uid1="~${id}" id="~${id}"/></__chat><link uid="~${DEVICE}" type="a-f-G-U-C" relation="p-p"/><__serverdestination destinations="~192.168.1.24:4242:tcp:${DEVICE}"/><remarks source="~BAO.F.ATAK.${DEVICE}" to="~${id}" time="${time(0)}">~${text}</remarks>${dest}`,
  );

const receipt = (type: string): string =>
  event(
    ID,
    type,
    "m-g",
    86400,
    FIX,
    `<__chatreceipt parent="RootContactGroup" groupOwner="false" messageId="~${ID}" chatroom="~Eagle" id="~${PEER}" senderCallsign="~Charlie"><chatgrp uid0="~${DEVICE}" uid1="~${PEER}" id="~${PEER}"/></__chatreceipt><link uid="~${DEVICE}" type="a-f-G-U-C" relation="p-p"/><__serverdestination destinations="~10.0.0.7:4242:tcp:${DEVICE}"/><marti><dest callsign="~Eagle"/></marti>`,
  );

const marker = (type: string, icon: string, colour: string): string =>
  event(
    ID,
    type,
    "h-g-i-g-o",
    31536000,
    PLACED,
    `<status readiness="true"/><archive/>${PARENT}${named("U.14.093012")}<remarks/><archive/><color argb="${colour}"/><precisionlocation altsrc="DTED0"/><usericon iconsetpath="~${icon}"/>`,
    ACCESS,
  );

const corner = (at: string): string => `<link point="~${at}"/>`;
const waypoint = (id: string, type: string, callsign: string): string =>
  `<link uid="~${id}" callsign="${callsign}" type="${type}" point="~38.8412937,-77.0538164,21.5" remarks="" relation="c"/>`;
const shape = (type: string, name: string, outline: string): string =>
  event(
    ID,
    type,
    "h-e",
    86400,
    PLACED,
    `${outline}${STYLE}${named(name)}<remarks/><archive/><labels_on value="false"/><color value="-65536"/><precisionlocation altsrc="???"/>`,
  );
const CORNERS = ["45.4215296,-75.6971931", "45.4228107,-75.6953842", "45.42039481726354,-75.69418273645091,70.3"]
  .map(corner)
  .join("");
const ELLIPSE = `<shape><ellipse major="~250.73" minor="~250.73" angle="360"/><link uid="~${ID}.Style" type="b-x-KmlStyle" relation="p-c"><Style><LineStyle><color>ffffffff</color><width>4.0</width></LineStyle><PolyStyle><color>96ffffff</color></PolyStyle></Style></link></shape>`;
const alert = (type: string, name: string): string =>
  event(
    `${DEVICE}-9-1-1`,
    type,
    "h-e",
    10,
    FIX,
    `<link uid="~${DEVICE}" type="a-f-G-U-C" relation="p-p"/>${named("Delta-Alert")}<emergency type="${name}">~Delta</emergency>`,
  );

const ANDROID = `os="~34" version="~5.2.0.4 (3a9c17e5).1718294653-CIV" device="~SAMSUNG SM-G781U" platform="ATAK-CIV"`;

export const DICTIONARY: readonly string[] = [
  ...ROLES.map((role, at) =>
    event(DEVICE, "a-f-G-U-C", "m-g", 60, FIX, `<__group name="${TEAMS[at]}" role="${role}"/>`),
  ),
  event(
    DEVICE,
    "a-f-G-U-C-I",
    "h-e",
    120,
    ROUGH,
    TEAMS.map((team) => `<__group name="${team}" role="Team Member"/>`).join(""),
  ),
  report(DEVICE, "a-f-G-U-C", 75, ANDROID, "Cyan", "Team Member"),
  indented(
    report(
      PEER,
      "a-f-G-U-C",
      375,
      `device="~GOOGLE PIXEL 7" platform="ATAK-CIV" os="~33" version="~4.10.0.57"`,
      "Cyan",
      "Team Member",
    ),
    "  ",
  ),
  howEarly(
    report(
      DESKTOP,
      "a-f-G-U-C-I",
      360,
      `version="~4.9.0.172" platform="WinTAK-CIV" os="Microsoft Windows 10 Pro" device="~Dell Inc. Latitude"`,
      "Blue",
      "Team Lead",
    ),
  ),
  wholeSeconds(
    howEarly(
      report(
        APPLE_ID,
        "a-f-G-E-V-C",
        120,
        `device="iPhone" platform="iTAK" os="~17.4.1" version="~2.9.3.651"`,
        "Green",
        "HQ",
      ),
    ),
  ),
  indented(
    typeFirst(
      event(
        OTHER_ID,
        "a-f-G-U-C",
        "m-g",
        300,
        FIX,
        `<contact callsign="~Ranger" endpoint="~192.168.0.15:4242:tcp" phone="~+15550123456"/><__group name="Cyan" role="Team Member"/><status battery="~100"/><takv platform="WebTAK" version="~4.8" device="Chrome" os="Android"/><track speed="~1.25" course="~90.0"/><precisionlocation geopointsrc="USER" altsrc="SRTM1"/><uid Droid="~Ranger"/>`,
      ),
    ),
    "    ",
  ),
  chat(
    "All Chat Rooms",
    "All Chat Rooms",
    "Roger that, we are moving to the rally point now. Hold your position and report when ready.",
    "",
  ),
  indented(
    chat(
      "~Eagle",
      PEER,
      "Copy. Enemy contact north of the bridge, two vehicles heading east. Request support at checkpoint, over",
      `<marti><dest callsign="~Eagle"/></marti>`,
    ),
    "  ",
  ),
  chat(
    "All Chat Rooms",
    "All Chat Rooms",
    "All stations, this is a test message. What is your status? Area clear, team will return to base in 10 minutes.",
    `<marti><dest uid="~${PEER}"/></marti>`,
  ),
  receipt("b-t-f-d"),
  receipt("b-t-f-r"),
  marker("a-u-G", "COT_MAPPING_2525B/a-u/a-u-G", "-1"),
  indented(marker("a-h-G", "COT_MAPPING_2525B/a-h/a-h-G", "-1"), "  "),
  marker("a-n-G", "COT_MAPPING_2525C/a-n/a-n-G", "-256"),
  marker("a-f-G", `${OTHER_ID}/Military/flag.png`, "-16776961"),
  howEarly(marker("b-m-p-s-m", "COT_MAPPING_SPOTMAP/b-m-p-s-m/-65536", "-65536")),
  event(
    ID,
    "b-m-p-w-GOTO",
    "h-g-i-g-o",
    3600,
    PLACED,
    `${named("Objective")}${CREATOR}${PARENT}<remarks>~Observation post on the hill, supply road is blocked</remarks><color argb="-16711936"/><height value="~3.0" unit="meters">~3.0</height><height_unit>1</height_unit><ce_human_input>true</ce_human_input><hideLabel/>`,
  ),
  event(
    ID,
    "b-m-r",
    "h-e",
    86400,
    NOWHERE,
    `${waypoint(OTHER_ID, "b-m-p-w", "SP")}${waypoint(APPLE_ID.toLowerCase(), "b-m-p-c", "")}${waypoint(ID.replace("7", "1"), "b-m-p-w", "~CP1")}<link_attr planningmethod="Infil" color="-1" method="Driving" prefix="CP" type="Vehicle" stroke="3" direction="Infil" routetype="Primary" order="Ascending Check Points"/><strokeColor value="-1"/><strokeWeight value="3.0"/><__routeinfo><__navcues/></__routeinfo>${named("Route 1")}<remarks/><archive/><labels_on value="false"/><color value="-1"/>`,
  ),
  event(
    ID,
    "b-m-r",
    "h-e",
    86400,
    NOWHERE,
    `<link_attr method="Walking" type="On Foot" direction="Exfil" routetype="Secondary"/><__routeinfo><__navcues><__cue id="~${OTHER_ID}" voice="~Turn left" text="~Turn right"><trigger mode="d" value="~70"/></__cue></__navcues></__routeinfo>`,
  ),
  shape("u-d-f", "Shape 1", CORNERS),
  indented(shape("u-d-r", "Rectangle 1", `${CORNERS}<tog enabled="0"/>`), "  "),
  shape("u-d-c-c", "Drawing Circle 1", ELLIPSE),
  shape(
    "u-d-f-m",
    "Freehand Polygon",
    `<shape><polyline closed="true"><vertex lat="~35.1234567" lon="~-106.7654321" hae="~1520.4"/><vertex lat="~35.1241" lon="~-106.7662"/></polyline></shape>`,
  ),
  shape(
    "u-d-c-e",
    "Geofence Ellipse",
    `<__geofence elevationMonitored="false" minElevation="NaN" monitor="All" trigger="Both" tracking="true" maxElevation="NaN" boundingSphere="~75000.0"/>`,
  ),
  event(
    ID,
    "u-rb-a",
    "h-e",
    86400,
    PLACED,
    `<range value="~1204.58713"/><bearing value="~47.2091583"/><inclination value="0.0"/><rangeUnits value="1"/><bearingUnits value="0"/><northRef value="1"/><strokeColor value="-65536"/><strokeWeight value="3.0"/>${named("R&amp;B 1")}<remarks/><archive/><labels_on value="true"/><color value="-65536"/>`,
  ),
  event(
    ID,
    "u-r-b-bullseye",
    "h-g-i-g-o",
    86400,
    PLACED,
    `<archive/><bullseye mils="false" distance="~500.0" bearingRef="T" bullseyeUID="~${OTHER_ID}" distanceUnits="m" edgeToCenter="false" rangeRingVisible="true" title="~Bullseye 1" hasRangeRings="false"/>`,
  ),
  alert("b-a-o-tbl", "911 Alert"),
  alert("b-a-o-pan", "Ring The Bell"),
  alert("b-a-o-opn", "Troops In Contact"),
  alert("b-a-g", "Geo-fence Breached"),
  event(`${DEVICE}-9-1-1`, "b-a-o-can", "h-e", 10, FIX, `<emergency cancel="true">~Delta</emergency>`),
  event(
    OTHER_ID,
    "t-x-d-d",
    "h-g-i-g-o",
    20,
    NOWHERE,
    `<link uid="~${ID}" relation="none" type="none"/><__forcedelete/>`,
  ),
  event(
    ID,
    "b-r-f-h-c",
    "h-g-i-g-o",
    86400,
    PLACED,
    `${named("MED.14.093012")}${PARENT}<_medevac_ title="~MED.14.093012" casevac="false" freq="~38.90" urgent="1" priority="0" routine="0" equipment_none="true" hoist="false" extraction_equipment="false" ventilator="false" litter="1" ambulatory="0" security="0" hlz_marking="3" us_military="1" us_civilian="0" nonus_military="0" nonus_civilian="0" epw="0" child="0" terrain_none="true" terrain_slope="false" terrain_rough="false" medline_remarks="" zone_prot_selection="0"><zMistsMap><zMist title="ZMIST1" z="" m="" i="" s="" t=""/></zMistsMap></_medevac_>`,
  ),
  event(
    ID,
    "b-f-t-r",
    "h-e",
    10,
    FIX,
    `<fileshare filename="~package.zip" senderUrl="~https://192.168.1.24:8443/Marti/sync/content?hash=${"9f86d081".repeat(8)}" sizeInBytes="~48213" sha256="~${"9f86d081".repeat(8)}" senderUid="~${DEVICE}" senderCallsign="~Hawk" name="~photo.jpg"/><ackrequest uid="~${OTHER_ID}" ackrequested="true" tag="~photo.jpg"/>`,
  ),
  event(
    `${DEVICE}.SPI1`,
    "b-m-p-s-p-i",
    "h-e",
    20,
    PLACED,
    `${named("Hawk.DP1")}<link uid="~${DEVICE}" type="a-f-G-U-C" relation="p-p"/><hideLabel/>`,
  ),
  event(
    "UAS-01",
    "a-f-A-M-F-Q",
    "m-p",
    30,
    FIX,
    `${named("Drone")}<track course="~181.2" speed="~22.6" slope="~1.5"/><sensor azimuth="~270" fov="~45" vfov="~30" range="~100" elevation="0" roll="0" north="0" model="~Camera"/><__video uid="~${ID}" url="~rtsp://10.1.1.5:8554/live/stream"><ConnectionEntry networkTimeout="12000" uid="~${ID}" path="" protocol="rtsp" bufferTime="-1" address="~10.1.1.5" port="~554" roverPort="-1" rtspReliable="0" ignoreEmbeddedKLV="false" alias="~Drone"/></__video>`,
  ),
  indented(
    typeFirst(
      event(
        "ICAO-A1B2C3",
        "a-n-A-C-F",
        "m-g",
        120,
        ROUGH,
        `${named("UAL123")}<track course="~74" speed="~231.5"/><remarks>~ICAO: A1B2C3 Flight: UAL123 Registration: N123AB Squawk: 1200 Altitude: 35000 ft Type: Category</remarks><_flow-tags_ TAK-Server-1="${time(1)}"/>`,
        ` qos="1-r-c" opex="e"`,
      ),
    ),
    "\t",
  ),
  wholeSeconds(
    indented(
      event(
        "MMSI-235009802",
        "a-n-S-X-M",
        "m-f",
        600,
        `lat="0" lon="0" hae="0" ce="~10" le="~10"`,
        `${named("Vessel")}<remarks>~Name: Speed: Course:</remarks>`,
      ),
      "  ",
    ),
  ),
];
