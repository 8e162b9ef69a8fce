import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

/** False where this is not Debian, or not root. Ubuntu has other packages under some of the same names. */
export function installDebianPackages(names) {
  if (!existsSync("/etc/debian_version") || existsSync("/etc/lsb-release") || process.getuid() !== 0) return false;
  const options = { stdio: ["ignore", 2, 2], env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } };
  spawnSync("apt-get", ["update"], options);
  spawnSync("apt-get", ["install", "--yes", "--no-install-recommends", ...names], options);
  return true;
}
