import type { Server as HttpsServer } from "node:https";
import { isDeepStrictEqual } from "node:util";
import { CERTIFICATE_NOTICE_MS, type Certificate, loadCertificate } from "../inbox/settings.ts";
import { messageOf } from "../lib/errors.ts";
import type { Address } from "../lib/http-server.ts";
import { type Problem, problem, warning } from "../problems/problems.ts";
import {
  type AdminConfig,
  adminConfig,
  checkReadOnlyToken,
  type ReceivingConfig,
  receivingConfig,
} from "./main-thread.ts";
import type { Settings } from "./settings-file.ts";

/** Settings that have been read and are good as far as the main thread can tell. */
interface Proposal {
  settings: Settings;
  config: ReceivingConfig;
  admin: AdminConfig["admin"];
  certificate: Certificate | null;
}

/** The settings in force, which are the last that were accepted, and how they differ from those on disk. */
export class RunningSettings {
  settings: Settings;
  config: ReceivingConfig;
  certificate: Certificate | null;
  /** Why the certificate could not be read again, or null. */
  certificateFault: string | null = null;
  /** The keys that were changed, but keep their old value until a restart. */
  needRestart: string[] = [];
  /** Set once the port is open under TLS. */
  secureServer: HttpsServer | undefined;

  /** Throws on a fault in `database` or `[receiver]`. */
  constructor(readonly read: () => Settings) {
    this.settings = read();
    this.config = receivingConfig(this.settings);
    this.certificate = loadCertificate(this.config.receiver);
  }

  *problems(now: number): Generator<Problem> {
    const { certificate, certificateFault, needRestart } = this;
    if (this.config.receiver.secret === undefined) yield problem("no_secret");
    if (certificateFault) yield problem("certificate_unusable", certificateFault);
    else if (certificate && certificate.expiresAt - now < CERTIFICATE_NOTICE_MS)
      yield problem("certificate_expiring", certificate.expiresAt - now);
    if (this.isEdited()) yield warning("settings_edited");
    if (needRestart.length > 0) yield warning("restart_needed", needRestart);
  }

  private isEdited(): boolean {
    try {
      const { given, sheet } = this.read();
      return !isDeepStrictEqual([given, sheet], [this.settings.given, this.settings.sheet]);
    } catch {
      return true;
    }
  }

  /** Throws on any fault that the main thread can see. It changes nothing. */
  propose(): Proposal {
    const settings = this.read();
    const config = receivingConfig(settings);
    const { admin } = adminConfig(settings);
    checkReadOnlyToken({ admin, database: this.config.database });
    return { settings, config, admin, certificate: loadCertificate(config.receiver) };
  }

  /** `adminAddress` is where the admin port is open, if it is. */
  adopt({ settings, config, admin, certificate }: Proposal, adminAddress: Address | undefined): void {
    const { database, receiver: old } = this.config;
    const switchesTls = (certificate === null) !== (this.certificate === null);
    const changed = {
      database: config.database !== database,
      "receiver.listen": !isDeepStrictEqual(config.receiver.listen, old.listen),
      "receiver.tls_cert": switchesTls,
      "admin.listen": adminAddress !== undefined && !isDeepStrictEqual(admin.listen, adminAddress),
    };
    this.needRestart = Object.entries(changed).flatMap(([key, isChanged]) => (isChanged ? key : []));
    const tls = switchesTls && { tls_cert: old.tls_cert, tls_key: old.tls_key };
    this.config = { database, receiver: { ...config.receiver, listen: old.listen, ...tls } };
    this.settings = settings;
    this.useCertificate(switchesTls ? this.certificate : certificate);
  }

  /** A renewal must not wait for a typo elsewhere to be mended. A bad pair leaves the old one in use. */
  readCertificateAgain(): void {
    try {
      this.useCertificate(loadCertificate(this.config.receiver));
    } catch (error) {
      this.certificateFault = messageOf(error);
    }
  }

  private useCertificate(certificate: Certificate | null): void {
    if (certificate) this.secureServer?.setSecureContext(certificate.pem);
    this.certificate = certificate;
    this.certificateFault = null;
  }
}
