import { discord } from "./discord.ts";
import { email } from "./email/email.ts";
import { googleChat } from "./google-chat.ts";
import { http } from "./http.ts";
import { ntfy } from "./ntfy.ts";
import { slack } from "./slack.ts";
import { teams } from "./teams.ts";

/** Every type of destination, by the name that it has in the settings. */
export const CHANNEL_TYPES = {
  http,
  slack,
  discord,
  ntfy,
  teams,
  google_chat: googleChat,
  email,
};

export type DestinationType = keyof typeof CHANNEL_TYPES;

export const DEFAULT_TYPE: DestinationType = "http";
