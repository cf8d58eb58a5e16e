const TASK_BYTES = 512;

/**
 * Signs of life from the workers' thread, and what it is doing. They are in shared memory, because a thread that is
 * stuck can send no message.
 */
export class Pulse {
  /** The number of beats, the length of the task's name, and 1 if the task may take any time. */
  private readonly numbers: Int32Array;
  private readonly name: Buffer;

  constructor(readonly memory = new SharedArrayBuffer(12 + TASK_BYTES)) {
    this.numbers = new Int32Array(memory, 0, 3);
    this.name = Buffer.from(memory, 12);
  }

  get beats(): number {
    return Atomics.load(this.numbers, 0);
  }

  /** Empty between tasks. */
  get task(): string {
    return this.name.toString("utf8", 0, Atomics.load(this.numbers, 1));
  }

  get isTaskLong(): boolean {
    return Atomics.load(this.numbers, 2) === 1;
  }

  beat(): void {
    Atomics.add(this.numbers, 0, 1);
  }

  /** Names work that could get stuck. A task that is `isLong` is never taken for stuck. */
  during<Result>(task: string, work: () => Result, { isLong = false } = {}): Result {
    Atomics.store(this.numbers, 1, this.name.write(task));
    Atomics.store(this.numbers, 2, Number(isLong));
    try {
      return work();
    } finally {
      this.beat();
      this.numbers.fill(0, 1);
    }
  }
}
