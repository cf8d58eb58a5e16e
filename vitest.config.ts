import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    globalSetup: "test/support/compile.ts",
    // These only end a test that hangs. None of them measures speed.
    testTimeout: 120_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
  },
});
