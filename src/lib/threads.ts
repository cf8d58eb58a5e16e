// How two threads talk: calls that return promises, and a pulse in shared memory.

import type { MessagePort, Worker } from "node:worker_threads";
import { codeOf, messageOf, OperatorError } from "./errors.ts";

/** An object on another thread: the same methods, each of which now returns a promise. */
export type Remote<Api> = {
  [Method in keyof Api]: Api[Method] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/** Copying an error between threads or processes would drop its class and its code. */
interface SentError {
  message: string;
  code: string;
  isForOperator: boolean;
}

export function toSent(error: unknown): SentError {
  return { message: messageOf(error), code: codeOf(error), isForOperator: error instanceof OperatorError };
}

export function fromSent({ message, code, isForOperator }: SentError): Error {
  return Object.assign(new (isForOperator ? OperatorError : Error)(message), { code });
}

type Message =
  { call: number; method: string; args: unknown[] } | { answer: number; result?: unknown; error?: SentError };

export interface Line<Api> {
  remote: Remote<Api>;
  /** Fails every call that is unanswered, and every later one. */
  hangUp(reason: Error): void;
}

/** Answers the other end's calls from `local`, and gives the means to call that end in turn. */
export function connect<Api>(port: MessagePort | Worker, local: object): Line<Api> {
  const unanswered = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  let calls = 0;
  let hungUp: Error | undefined;

  port.on("message", async (message: Message) => {
    if ("answer" in message) {
      const { answer, result, error } = message;
      const waiting = unanswered.get(answer);
      unanswered.delete(answer);
      return error ? waiting?.reject(fromSent(error)) : waiting?.resolve(result);
    }
    try {
      const result = await Reflect.get(local, message.method).apply(local, message.args);
      port.postMessage({ answer: message.call, result } satisfies Message);
    } catch (error) {
      port.postMessage({ answer: message.call, error: toSent(error) } satisfies Message);
    }
  });

  function call(method: string, args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (hungUp) return reject(hungUp);
      unanswered.set(++calls, { resolve, reject });
      port.postMessage({ call: calls, method, args } satisfies Message);
    });
  }

  const remote = new Proxy({} as Remote<Api>, {
    get:
      (_, method: string) =>
      (...args: unknown[]) =>
        call(method, args),
  });
  function hangUp(reason: Error): void {
    hungUp = reason;
    for (const { reject } of unanswered.values()) reject(reason);
    unanswered.clear();
  }
  return { remote, hangUp };
}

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
