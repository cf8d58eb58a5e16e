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
