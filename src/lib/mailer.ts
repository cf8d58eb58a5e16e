// One login to a mail server, for as many mails as are given to it. nodemailer's own transports never say QUIT, and ask
// DNS before /etc/hosts.

import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { domainToASCII } from "node:url";
import type { NodemailerError, SendMailOptions } from "nodemailer";
import MailComposer from "nodemailer/lib/mail-composer";
import SMTPConnection from "nodemailer/lib/smtp-connection";
import XOAuth2 from "nodemailer/lib/xoauth2";
import { codeOf } from "./errors.ts";
import { isThisMachine, trust } from "./network.ts";

export interface MailerOptions {
  host: string;
  port: number;
  /** What we call ourselves in the greeting. */
  name: string;
  auth: { user: string; pass?: string; accessToken?: string | undefined } | undefined;
  /** TLS from the start. */
  secure: boolean;
  requireTLS: boolean;
  greetingTimeout: number;
  socketTimeout: number;
}

export type Mail = SendMailOptions & { envelope: { from: string; to: string[] }; signal?: AbortSignal | undefined };

/** It connects when first used, takes one call at a time, and fails with nodemailer's errors. */
export interface Mailer {
  sendMail(mail: Mail): Promise<{ rejectedErrors?: NodemailerError[] | undefined }>;
  verify(): Promise<unknown>;
  close?(): void;
}

type Done<Result> = (error?: Error | null, result?: Result) => void;

function asSent(address: string): string {
  return address.replace(/[^@]+$/, (domain) => domainToASCII(domain) || domain);
}

/** A connection reports some failures to the callback, and others as events. */
function exchange<Result>(connection: SMTPConnection, start: (done: Done<Result>) => void): Promise<Result> {
  return new Promise((resolve, reject) => {
    const done: Done<Result> = (error, result) => {
      connection.off("error", done).off("end", ended);
      if (error) reject(error);
      else resolve(result as Result);
    };
    const ended = () => setImmediate(done, Object.assign(new Error("Connection closed"), { code: "ECONNECTION" }));
    connection.on("error", done).on("end", ended);
    start(done);
  });
}

export function openMailer({ auth, ...options }: MailerOptions): Mailer {
  let socket: Socket | undefined;
  let current: SMTPConnection | undefined;

  async function logIn(): Promise<SMTPConnection> {
    socket = connect({ host: options.host, port: options.port, noDelay: true });
    await once(socket, "connect", { signal: AbortSignal.timeout(options.greetingTimeout) }).catch((error) => {
      socket?.destroy();
      throw Object.assign(new Error("No connection"), { code: codeOf(error).replace("ABORT_ERR", "ETIMEDOUT") });
    });
    // A mail server on this machine seldom has a certificate for its name, and nobody can come between.
    const needsTrust = (auth !== undefined || options.requireTLS) && !isThisMachine(socket.remoteAddress ?? "");
    const connection = new SMTPConnection({
      ...options,
      connection: socket,
      // Otherwise the login goes in the clear to a server that offers no STARTTLS.
      requireTLS: needsTrust || options.requireTLS,
      // With no login to guard, any encryption is better than the none that would also be accepted.
      opportunisticTLS: true,
      tls: needsTrust ? trust() : { rejectUnauthorized: false },
    });
    // One that fails between mails is replaced at the next.
    current = connection.on("error", () => {});
    await exchange(connection, (done) => connection.connect(done));
    if (!auth || !connection.allowsAuth) return connection;
    const { user, accessToken } = auth;
    const login = accessToken ? { user, method: "XOAUTH2", oauth2: new XOAuth2({ user, accessToken }) } : auth;
    await exchange(connection, (done) => connection.login(login, done));
    return connection;
  }

  function ready(): Promise<SMTPConnection> {
    const connection = current;
    if (!connection) return logIn();
    return exchange(connection, (done) => connection.reset(done)).then(
      () => connection,
      () => {
        connection.close();
        return logIn();
      },
    );
  }

  return {
    verify: ready,
    async sendMail({ signal, envelope, ...mail }) {
      const cutOff = (): void => void socket?.destroy(new Error("Stopped"));
      const nameAsGiven = ({ rejectedErrors = [] }: { rejectedErrors?: NodemailerError[] | undefined }): void => {
        for (const each of rejectedErrors)
          each.recipient = envelope.to.find((to) => asSent(to) === each.recipient) ?? "";
      };
      signal?.addEventListener("abort", cutOff);
      try {
        const connection = await ready();
        const addresses = { from: asSent(envelope.from), to: envelope.to.map(asSent) };
        const text = new MailComposer(mail).compile().createReadStream();
        const sent = await exchange<Awaited<ReturnType<Mailer["sendMail"]>>>(connection, (done) =>
          connection.send(addresses, text, done),
        );
        nameAsGiven(sent);
        return sent;
      } catch (error) {
        nameAsGiven(error as NodemailerError);
        throw error;
      } finally {
        signal?.removeEventListener("abort", cutOff);
      }
    },
    close() {
      if (current?.destroyed === false) current.quit();
      current?.close();
    },
  };
}
