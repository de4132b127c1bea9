import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { Grants } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { parseId, type MessageId } from "../streams/index.js";
import type { Traits, Row, Scope } from "./tables.js";

/** Which entries one reader asked for, and may see. */
export class Filter {
  private readonly stations: Set<number> | undefined;
  private readonly id: MessageId | undefined;

  constructor(
    private readonly grants: Grants,
    directory: Directory,
    private readonly params: Params["journal"],
    private readonly application: string | undefined,
  ) {
    const { station, id } = params;
    this.stations = station === undefined ? undefined : stationsNamed(directory, station);
    this.id = id === undefined ? undefined : parseId(id);
    if (id !== undefined && !this.id) throw new Refusal("invalid_params", "`id` must be the id of a message.");
  }

  hasScope(scope: Scope): boolean {
    const { kind = scope.kind, topic = scope.topic } = this.params;
    return kind === scope.kind && topic === scope.topic && this.maySee(scope);
  }

  hasTraits(traits: Traits): boolean {
    const { stations, id } = this;
    if (id && (id.station !== traits.idStation || id.run !== traits.idRun)) return false;
    return (!stations || traits.stations.some((station) => stations.has(station))) && this.hasScope(traits);
  }

  hasRow([, , , idNumber]: Row): boolean {
    return !this.id || this.id.number === idNumber;
  }

  private maySee({ kind, isIncoming, topic, source, owner }: Scope): boolean {
    const { grants, application } = this;
    if (application === undefined || application === owner) return true;
    if (kind === "operator") return false;
    if (source !== undefined) return isIncoming && grants.mayBe(application, topic!);
    return (
      grants.mayRead(application, topic!) ||
      (isIncoming && owner === undefined && grants.mayConsume(application, topic!))
    );
  }
}

/** The journal outlasts a station's removal, so a former name counts too. */
function stationsNamed(directory: Directory, name: string): Set<number> {
  const wanted = name.toLowerCase();
  const former = [...directory.former].filter(([, each]) => each === wanted).map(([station]) => station);
  const isGone = former.length > 0 && !directory.roster.members.some((member) => member.name === wanted);
  return new Set([...former, ...(isGone ? [] : directory.resolve([name]))]);
}
