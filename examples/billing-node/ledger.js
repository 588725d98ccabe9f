// The ledger: a file with one charge a line, in JSON. It is also the only record of what has been billed, so a charge
// and the memory of it cannot get out of step.

import fs from "node:fs";

/**
 * The part of a pod that billing reads.
 * @typedef {object} Pod
 * @property {string} uid
 * @property {string} name
 * @property {Record<string, number>} [requests] by resource name, such as "nvidia.com/gpu"
 * @property {{devices: number}[]} [accelerators] the physical devices that it holds
 * @property {string} [scheduledAt]
 * @property {string} [finishedAt]
 */

/**
 * Where a pod ran.
 * @typedef {{cluster: string, namespace: string}} Scope
 */

/**
 * One line of the ledger.
 * @typedef {Scope & {uid: string, pod: string, from: string, to: string, gpuHours: number}} Charge
 */

const MS_PER_HOUR = 3_600_000;

export class Ledger {
  #file;

  /** The size in bytes of the file's complete lines. A crash can leave half a line after them. */
  #completeSize;

  /**
   * The end of each pod's last charge, by the pod's UID.
   * @type {Map<string, string>}
   */
  #billedUntil = new Map();

  /**
   * Opens or creates a ledger, and reads what has been billed so far.
   * @param {string} path
   */
  constructor(path) {
    this.#file = fs.openSync(path, "a+");
    const content = fs.readFileSync(path);
    this.#completeSize = content.lastIndexOf("\n") + 1;

    const lines = content.toString("utf8", 0, this.#completeSize).split("\n");
    lines.pop(); // The empty string after the last newline.
    for (const line of lines) {
      const charge = /** @type {Charge} */ (JSON.parse(line));
      this.#billedUntil.set(charge.uid, charge.to);
    }
  }

  /**
   * Charges the part of a finished pod's time that has not been charged yet. Billing the same pod again adds nothing,
   * unless its end has moved to a later time.
   * @param {Scope} scope
   * @param {Pod} pod
   * @returns {void}
   */
  bill({ cluster, namespace }, pod) {
    const from = this.#billedUntil.get(pod.uid) ?? pod.scheduledAt;
    const to = pod.finishedAt;
    if (!from || !to) return;

    const milliseconds = Date.parse(to) - Date.parse(from);
    const gpuHours = (countGpus(pod) * milliseconds) / MS_PER_HOUR;
    if (gpuHours > 0) this.#append({ uid: pod.uid, cluster, namespace, pod: pod.name, from, to, gpuHours });
  }

  /**
   * Writes a charge to the disk, over any half line that a crash or a failed write has left.
   * @param {Charge} charge
   * @returns {void}
   */
  #append(charge) {
    const line = `${JSON.stringify(charge)}\n`;
    fs.ftruncateSync(this.#file, this.#completeSize);
    fs.appendFileSync(this.#file, line);
    fs.fsyncSync(this.#file);

    this.#completeSize += Buffer.byteLength(line);
    this.#billedUntil.set(charge.uid, charge.to);
  }
}

/**
 * Counts the physical devices that a pod holds, so a quarter of a shared GPU is 0.25.
 * @param {Pod} pod
 * @returns {number}
 */
function countGpus(pod) {
  if (pod.accelerators) return pod.accelerators.reduce((sum, { devices }) => sum + devices, 0);

  // A pod that an older watcher reported has only its requests.
  return (pod.requests?.["nvidia.com/gpu"] ?? 0) + (pod.requests?.["amd.com/gpu"] ?? 0);
}
