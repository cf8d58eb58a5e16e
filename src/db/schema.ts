export * from "./tables/alerts.ts";
export * from "./tables/bookkeeping.ts";
export * from "./tables/logs.ts";
export * from "./tables/mirror.ts";
export * from "./tables/views.ts";
