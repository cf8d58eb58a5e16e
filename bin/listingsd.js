#!/usr/bin/env node
import { register } from "tsx/esm/api";

// A tsconfig.json in the caller's folder must not change how listingsd is compiled.
register({ tsconfig: false });
await import("../src/cli/early-hangup.ts");
await import("../src/cli/main.ts");
