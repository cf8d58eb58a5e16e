// The workers' thread, when running from source.
import { register } from "tsx/esm/api";

register({ tsconfig: false });
await import("../src/service/workers-entry.ts");
