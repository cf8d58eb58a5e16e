import * as z from "zod";
import { ALERT_KINDS, ALERT_NAMES, type AlertKindName } from "../alerts/kinds/index.ts";
import { STREAMS, type Stream } from "../db/schema.ts";
import { type Clock, MINUTE } from "../lib/clock.ts";
import { isObject } from "../lib/json.ts";
import { type Hours, isWithin } from "../lib/local-time.ts";
import * as value from "../lib/setting-values.ts";
import type { Channel, ChannelType } from "./channels/channel.ts";
import { CHANNEL_TYPES, DEFAULT_TYPE, type DestinationType } from "./channels/index.ts";

/** Which alerts someone takes, and when. */
export interface Terms {
  alerts?: AlertKindName[] | undefined;
  /** Location numbers, store ids, or globs on the store id. */
  locations?: string[] | undefined;
  /** In milliseconds. */
  remind_after?: number | undefined;
  only_after?: number | undefined;
}

/** What a destination gets. It holds no secret, so it may be stored. */
export interface Filter extends Terms {
  role: ChannelType["role"];
  /** With "none" it gets only reports. */
  stream: Stream | "none";
  match?: string[] | undefined;
  where?: string | undefined;
  backfill: boolean;
  /** It is an address in the sheet of people. */
  isPerson?: boolean | undefined;
  /** For a person whose rows in the sheet differ. `alerts` and `locations` are then those of all the rows together. */
  rows?: Terms[] | undefined;
}

/** It also holds the keys of its type, which only that type reads. */
export interface Destination extends Filter {
  name: string;
  type: DestinationType;
  hours?: Hours | undefined;
  timezone?: string | undefined;
}

export function termsOf(filter: Filter): Terms[] {
  return filter.rows ?? [filter];
}

/** `only_after` never passes a kind that does not stay open. */
export function takesKind({ alerts, only_after }: Terms, kind: AlertKindName): boolean {
  return (alerts?.includes(kind) ?? true) && !(only_after && ALERT_KINDS[kind].closesAtOnce);
}

/** Whether it is sent the stored alerts. On `events`, `alerts` is only a filter. */
export function takesAlerts({ stream, alerts, role }: Filter): boolean {
  return stream === "changes" && (alerts !== undefined || role === "reader");
}

/** Whether it gets no change but through an alert. */
export function takesOnlyAlerts({ stream, alerts }: Filter): boolean {
  return stream === "changes" && alerts !== undefined;
}

/** How long to leave a destination that is outside its hours, or 0 if it is not. Hours begin on a whole minute. */
export function quietForMs({ hours, timezone = "UTC" }: Destination, clock: Clock): number {
  const now = clock.now();
  return hours && !isWithin(hours, now, timezone) ? MINUTE - (now % MINUTE) : 0;
}

export function takesWholeTables({ type }: Destination): boolean {
  return CHANNEL_TYPES[type].takesWholeTables === true;
}

export function channelTo(destination: Destination): Channel {
  const format: ChannelType = CHANNEL_TYPES[destination.type];
  return format.open({ ...destination });
}

/** A sentence for each setting that was accepted but cannot take effect. They are not refused, since all else works. */
export function ignoredSettings(destination: Destination): string[] {
  const { stream, backfill, alerts, only_after } = destination;
  const getsNothing = only_after !== undefined && alerts?.every((kind) => ALERT_KINDS[kind].closesAtOnce);
  const isBackfillSet = !alerts && backfill === (destination.role === "reader");
  return [
    ...(channelTo(destination).ignored ?? []),
    ...(isBackfillSet && stream !== "changes" ? [`backfill has no effect, because ${stream} have no backfill`] : []),
    ...(getsNothing
      ? [`only_after leaves it nothing to hear of, because ${alerts?.join(" and ")} never stay open`]
      : []),
  ];
}

const TYPES = Object.keys(CHANNEL_TYPES) as [DestinationType, ...DestinationType[]];
const type = value.oneOf(TYPES).default(DEFAULT_TYPE);

const MATCH = 'must be a list of one or more types, such as ["review.*"]';
const ALERT_LIST = `must be a list of one or more of ${ALERT_NAMES.join(", ")}`;
const LOCATION_LIST = 'must be a list of one or more location numbers or store ids, such as [1800289, "KC-12"]';
const location = z.union([z.int().transform(String), value.text], LOCATION_LIST);

export const alertKinds = z.array(value.oneOf(ALERT_NAMES), ALERT_LIST).min(1, ALERT_LIST);

const FILTER_KEYS = {
  stream: value.oneOf([...STREAMS, "none"]).default("changes"),
  match: z.array(value.text, MATCH).min(1, MATCH).optional(),
  alerts: alertKinds.optional(),
  locations: z.array(location, LOCATION_LIST).min(1, LOCATION_LIST).optional(),
  where: value.text.optional(),
  backfill: z.boolean("must be true or false, without quotes").optional(),
};

/** When a person is told. */
export const TIMING_KEYS = {
  remind_after: value.duration.optional(),
  only_after: value.duration.optional(),
  hours: value.hours.optional(),
  timezone: value.timezone.optional(),
};

/** Every type's keys, each refused with the types that take it. */
const OTHER_TYPES_KEYS = Object.fromEntries(
  TYPES.flatMap((name) => Object.keys(CHANNEL_TYPES[name].keys)).map((key) => {
    const takers = TYPES.filter((name) => key in CHANNEL_TYPES[name].keys).join(", ");
    return [key, z.never(`is only for type ${takers}: remove it, or change the type`).optional()];
  }),
);

function tableFor(name: DestinationType) {
  const { keys } = CHANNEL_TYPES[name];
  const others: object = Object.fromEntries(Object.entries(OTHER_TYPES_KEYS).filter(([key]) => !(key in keys)));
  return value
    .table({ name: value.name, type: z.literal(name), ...keys, ...FILTER_KEYS, ...TIMING_KEYS })
    .extend(others as Record<never, never>);
}

type DestinationTable = ReturnType<typeof tableFor>;

export const oneDestination = z
  .preprocess(
    (given) => (isObject(given) ? { ...given, type: type.safeParse(given.type).data ?? given.type } : given),
    z.discriminatedUnion("type", TYPES.map(tableFor) as [DestinationTable, ...DestinationTable[]], {
      error: ({ input }) => (isObject(input) ? `must be one of ${TYPES.join(", ")}` : value.NOT_A_TABLE),
    }),
  )
  .transform((given, context): Destination => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (given.stream === "none") {
      for (const key of ["match", "alerts", "where", "backfill"] as const)
        if (given[key] !== undefined) refuse(key, 'has nothing to filter while stream is "none": remove one of them');
    }
    if (given.stream === "problems") {
      for (const key of ["alerts", "locations"] as const)
        if (given[key]) refuse(key, "does not apply to problems: give those a destination of their own");
    }
    if (given.alerts && given.backfill)
      refuse("backfill", "cannot be true with alerts, which are only for news: remove it");
    const { role } = CHANNEL_TYPES[given.type];
    for (const key of ["remind_after", "only_after", "hours", "timezone"] as const) {
      if (given[key] === undefined) continue;
      if (role === "app") refuse(key, "is only for chat and email, which people read: remove it");
      else if (key.endsWith("_after") && given.stream !== "changes")
        refuse(key, 'needs stream = "changes", where alerts stay open: remove one of them');
    }
    for (const kind of given.stream === "events" ? (given.alerts ?? []) : [])
      if (!ALERT_KINDS[kind].inEvents)
        refuse(
          "alerts",
          `cannot have ${kind} while stream is "events", as no event tells of those: remove one of them`,
        );
    return { ...given, role, backfill: given.backfill ?? (role === "app" && !given.alerts) };
  });
