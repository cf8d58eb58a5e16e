// An invented chain of bakeries. The records have the provider's shapes.
import { encodeId } from "../../provider/ids.ts";
import type { Random } from "./random.ts";

export const ACCOUNT_ID = 4100;

const TOWNS = [
  { name: "Harbor Street", city: "Portland", state: "ME" },
  { name: "Mill Pond", city: "Burlington", state: "VT" },
  { name: "Depot Square", city: "Providence", state: "RI" },
  { name: "Orchard Lane", city: "Concord", state: "NH" },
] as const;

export const SITES = [
  { id: 1, name: "Google Maps", url: "maps.google.com" },
  { id: 180, name: "Bing", url: "www.bing.com" },
  { id: 902, name: "Town Guide", url: "townguide.example" },
] as const;
export type Site = { id: number; name: string; url: string };

const AUTHORS = ["Early Riser", "Weekend Walker", "Night Nurse", "Two Dogs", "Ferry Commuter", "Book Club"];
export const OPINIONS = [
  "Waited twenty minutes for a cold coffee and a stale roll.",
  "Sold out of everything by nine, again.",
  "Good bread, but nowhere to sit.",
  "Lovely rye, and friendly at the counter.",
  "The cardamom buns are worth the queue.",
];

const numbered = (type: string, number: number): { id: string } => ({ id: encodeId(type, number) });

export function newLocation(number: number, index: number, accountId: number) {
  const town = TOWNS[index % TOWNS.length] ?? TOWNS[0];
  const suffix = index < TOWNS.length ? "" : ` ${Math.floor(index / TOWNS.length) + 1}`;
  return {
    ...numbered("Location", number),
    databaseId: number,
    accountId,
    name: `Kettle & Crumb ${town.name}${suffix}`,
    storeId: `KC-${index + 1}`,
    street: `${12 + index} ${town.name}`,
    city: town.city as string,
    stateIso: town.state as string,
    phone: `20755501${String(index % 100).padStart(2, "0")}`,
    latitude: "43.6591",
    longitude: "-70.2568",
    description: "Bread, buns and coffee from six in the morning.",
    temporarilyClosed: false,
    archived: false,
    googleVerificationStatus: { status: "NOT_CONNECTED", message: null },
    paymentMethods: ["CASH"],
    updatedAt: "",
  };
}

export function newListing(locationNumber: number, site: Site) {
  const number = locationNumber * 1000 + site.id;
  return {
    ...numbered("Listing", number),
    databaseId: String(number),
    site: { ...numbered("Site", site.id), databaseId: String(site.id), name: site.name, url: site.url },
    syncStatus: "IN_PROGRESS",
    actionRequired: false,
    syncIssue: null as string | null,
    listingUrl: null as string | null,
    connectedAccountId: null as string | null,
    lastUpdate: "",
  };
}

export function newReply(id: string, content: string, date: string) {
  return { id, content, authorName: "Kettle & Crumb", date, interactionStatus: "CONFIRMED", editedResponse: false };
}

export function newReview(random: Random, locationNumber: number, date: string, rating: number) {
  const id = random.uuid();
  return {
    id,
    source: "maps.google.com",
    content: OPINIONS[rating - 1] as string,
    authorName: random.pick(AUTHORS),
    rating,
    date,
    category: "Review",
    type: "Review",
    responded: false,
    responseCount: 0,
    canRespond: true,
    permalink: `https://reviews.example/${id.slice(0, 8)}`,
    locationId: locationNumber,
    responses: [] as ReturnType<typeof newReply>[],
  };
}

export function newPost(number: number, locationIds: number[], name: string) {
  return {
    ...numbered("SocialPost", number),
    name,
    status: "INPROGRESS",
    type: "ANNOUNCEMENT",
    views: 0,
    clicks: 0,
    sites: ["GOOGLE"],
    message: [{ site: "GOOGLE", message: `${name}: come early.` }],
    publishDetails: [{ site: "GOOGLE", status: "PUBLISHING", submissionError: null as string | null }],
    locationIds,
  };
}

export function newConnection(id: string, accountId: number) {
  return {
    connectedAccountId: id,
    connectedAccountType: "GoogleAccount",
    accountId: String(accountId),
    email: "hello@kettleandcrumb.example",
    status: "CONNECTED",
    connectivityIssue: null as { issue: string; impactedLocationsCount: number } | null,
  };
}

export type SimLocation = ReturnType<typeof newLocation>;
export type SimListing = ReturnType<typeof newListing>;
export type SimReview = ReturnType<typeof newReview>;
export type SimReply = ReturnType<typeof newReply>;
export type SimPost = ReturnType<typeof newPost>;
export type SimConnection = ReturnType<typeof newConnection>;
