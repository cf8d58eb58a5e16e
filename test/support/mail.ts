import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import PostalMime from "postal-mime";
import { SMTPServer } from "smtp-server";
import { onTestFinished } from "vitest";

export const PASSWORD = "p#ss/w@rd hunter2";

/**
 * A real mail server on loopback, with STARTTLS and a login by `PASSWORD` or by one of `tokens`. `refuse(stage, address)`
 * may give a reply such as "450 4.2.0", and `beforeAccepting` may take its time.
 */
export async function mailServer({ host = "127.0.0.1", ...options } = {}) {
  const inbox = {
    mails: [],
    offered: [],
    logins: [],
    greetings: [],
    tokens: [],
    quits: 0,
    refuse: null,
    beforeAccepting: null,
  };
  const refusal = (stage, address) => {
    const [code, ...words] = inbox.refuse?.(stage, address)?.split(" ") ?? [];
    return code && Object.assign(new Error(`${words.join(" ")} no, ${PASSWORD}`), { responseCode: Number(code) });
  };
  const server = new SMTPServer({
    disableReverseLookup: true,
    closeTimeout: 50,
    // Otherwise it warns that its built-in certificate is public.
    logger: false,
    authMethods: ["PLAIN", "LOGIN", "XOAUTH2"],
    onAuth({ username, password, accessToken }, { secure }, done) {
      inbox.logins.push({ username, secure });
      const isRight = password === PASSWORD || inbox.tokens.includes(accessToken);
      done(refusal("login") ?? (isRight ? null : new Error(`${password ?? accessToken} is wrong`)), { user: username });
    },
    onMailFrom({ address }, { hostNameAppearsAs, secure }, done) {
      inbox.greetings.push({ name: hostNameAppearsAs, secure });
      done(refusal("from", address));
    },
    onRcptTo: ({ address }, _, done) => done(refusal("to", address)),
    async onData(stream, { envelope }, done) {
      const mail = await PostalMime.parse(await buffer(stream));
      const error = refusal("data");
      inbox.offered.push(mail);
      await inbox.beforeAccepting?.();
      if (!error) inbox.mails.push({ ...mail, recipients: envelope.rcptTo.map(({ address }) => address) });
      done(error);
    },
    ...options,
  });
  // Only its log tells of a QUIT.
  server.logger.debug = (_, side, line) => (inbox.quits += Number(side === "C:" && line === "QUIT"));
  server.on("error", () => {});
  await once(server.listen(0, host), "listening");
  onTestFinished(() => new Promise((closed) => server.close(closed)));
  const url = `smtp${options.secure ? "s" : ""}://me@example.com:${PASSWORD}@${host}:${server.server.address().port}`;
  return Object.assign(inbox, { url });
}
