import fs from "node:fs";

/**
 * The part of a pod that billing reads.
 * @typedef {object} Pod
 * @property {string} uid
 * @property {string} name
 * @property {Record<string, number>} [requests]
 * @property {string} [scheduledAt]
 * @property {string} [finishedAt]
 */

/** A file of charges. It is also the only memory of what has been billed. */
export class Ledger {
  /** @type {Map<string, string>} */
  #billedUntil = new Map();
  /** Where the last whole line ends: a crash can leave half of one. */
  #size;
  #file;

  /** @param {string} path */
  constructor(path) {
    this.#file = fs.openSync(path, "a+");
    const text = fs.readFileSync(path);
    this.#size = text.lastIndexOf("\n") + 1;
    for (const line of text.toString("utf8", 0, this.#size).split("\n").slice(0, -1)) {
      const { uid, to } = /** @type {{uid: string, to: string}} */ (JSON.parse(line));
      this.#billedUntil.set(uid, to);
    }
  }

  /**
   * Charges the part of a pod's time that has not been charged.
   * @param {{cluster: string, namespace: string}} where
   * @param {Pod} pod
   */
  bill({ cluster, namespace }, pod) {
    const from = this.#billedUntil.get(pod.uid) ?? pod.scheduledAt;
    const to = pod.finishedAt;
    if (!from || !to) return;
    const gpus = Object.entries(pod.requests ?? {}).reduce((n, [name, amount]) => (name.endsWith("/gpu") ? n + amount : n), 0);
    const gpuHours = (gpus * (Date.parse(to) - Date.parse(from))) / 3_600_000;
    if (!(gpuHours > 0)) return;
    const line = JSON.stringify({ uid: pod.uid, cluster, namespace, pod: pod.name, from, to, gpuHours }) + "\n";
    fs.ftruncateSync(this.#file, this.#size);
    fs.appendFileSync(this.#file, line);
    fs.fsyncSync(this.#file);
    this.#size += Buffer.byteLength(line);
    this.#billedUntil.set(pod.uid, to);
  }
}
