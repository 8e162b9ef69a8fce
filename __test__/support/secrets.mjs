// Secrets are made here, so that the repository holds nothing that looks like a key.
import { createHash } from "node:crypto";

export const BASE62 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

export function randomText(seed, length, alphabet = BASE62) {
  const bytes = createHash("shake256", { outputLength: length }).update(String(seed)).digest();
  return Array.from(bytes, (byte) => alphabet[byte % alphabet.length]).join("");
}

export const githubToken = (seed) => `ghp_${randomText(seed, 36)}`;

export function privateKey(seed) {
  const lines = randomText(seed, 400, `${BASE62}+/`).match(/.{1,64}/g);
  return ["BEGIN", "END"].map((side) => `-----${side} RSA PRIVATE KEY-----`).join(`\n${lines.join("\n")}\n`);
}

export const PLACEHOLDER = /\[REDACTED-[a-z-]+-[0-9a-f]{8}\]/g;
