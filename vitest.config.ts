import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Real processes spend much of their time waiting, so they start first and the other tests fill the gaps. */
class ProcessesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (moduleId.endsWith(".process.test.ts") ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    globalSetup: "test/support/compile.ts",
    // These only end a test that hangs. None of them measures speed.
    testTimeout: 300_000,
    hookTimeout: 60_000,
    // Enough to keep two cores busy while some tests wait.
    maxWorkers: 4,
    sequence: { sequencer: ProcessesFirst },
    // A worker loads the source once, and not once for each file. So no test may leave a spy or a variable behind.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
  },
});
