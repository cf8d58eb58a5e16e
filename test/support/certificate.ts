import { execFileSync } from "node:child_process";

export function makeCertificate(folder, days, address = "127.0.0.1") {
  const [tls_cert, tls_key] = [`${folder}/cert.pem`, `${folder}/key.pem`];
  const subject = ["-subj", "/CN=test", "-addext", `subjectAltName=IP:${address}`];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", tls_key];
  execFileSync("openssl", ["req", "-x509", ...key, ...subject, "-days", String(days), "-out", tls_cert], {
    stdio: "ignore",
  });
  return { tls_cert, tls_key };
}
