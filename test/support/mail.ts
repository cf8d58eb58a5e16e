import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import PostalMime from "postal-mime";
import { SMTPServer } from "smtp-server";
import { onTestFinished } from "vitest";

export const PASSWORD = "p#ss/w@rd hunter2";

/** A real mail server on loopback, with STARTTLS and a login. `refuse(stage, address)` may give a reply such as "450 4.2.0". */
export async function mailServer({ host = "127.0.0.1", ...options } = {}) {
  const inbox = { mails: [], offered: [], logins: [], refuse: null };
  const refusal = (stage, address) => {
    const [code, detail] = inbox.refuse?.(stage, address)?.split(" ") ?? [];
    return code && Object.assign(new Error(`${detail} no, ${PASSWORD}`), { responseCode: Number(code) });
  };
  const server = new SMTPServer({
    disableReverseLookup: true,
    closeTimeout: 50,
    // Otherwise it warns that its built-in certificate is public.
    logger: false,
    onAuth({ username, password }, { secure }, done) {
      inbox.logins.push({ username, secure });
      done(password === PASSWORD ? null : new Error(`${password} is wrong`), { user: username });
    },
    onMailFrom: ({ address }, _, done) => done(refusal("from", address)),
    onRcptTo: ({ address }, _, done) => done(refusal("to", address)),
    async onData(stream, { envelope }, done) {
      const mail = await PostalMime.parse(await buffer(stream));
      const error = refusal("data");
      inbox.offered.push(mail);
      if (!error) inbox.mails.push({ ...mail, recipients: envelope.rcptTo.map(({ address }) => address) });
      done(error);
    },
    ...options,
  });
  server.on("error", () => {});
  await once(server.listen(0, host), "listening");
  onTestFinished(() => new Promise((closed) => server.close(closed)));
  const url = `smtp${options.secure ? "s" : ""}://me@example.com:${PASSWORD}@${host}:${server.server.address().port}`;
  return Object.assign(inbox, { url });
}
