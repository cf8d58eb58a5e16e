// Everything that is mirrored. Settings, status and commands all take their names from this list.

import { VERBS } from "../../db/schema.ts";
import type { Resource } from "../sync/resource.ts";
import { CONNECTED_ACCOUNTS } from "./connected-accounts.ts";
import { LISTINGS } from "./listings.ts";
import { LOCATIONS } from "./locations.ts";
import { POSTS } from "./posts.ts";
import { REVIEW_STATS } from "./review-stats.ts";
import { REVIEWS } from "./reviews/index.ts";

export const RESOURCES: readonly Resource[] = [LOCATIONS, CONNECTED_ACCOUNTS, REVIEWS, LISTINGS, POSTS, REVIEW_STATS];

export const SHAPES = RESOURCES.flatMap(({ shapes }) => shapes);
export const SHAPE_NAMES = SHAPES.map(({ name }) => name);
export const CHANGE_TYPES = SHAPE_NAMES.flatMap((resource) => VERBS.map((verb) => `${resource}.${verb}`));
export const SWEEPS = RESOURCES.flatMap(({ sweeps }) => sweeps);
export const SWEEP_NAMES = SWEEPS.map(({ name }) => name);
export const FAMILIES = SWEEPS.flatMap(({ family }) => family ?? []);
