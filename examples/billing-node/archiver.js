// Lists pods from the archiver's HTTP API, at TASKWIRE_SERVER and with TASKWIRE_TOKEN.

/** @import { Pod, Scope } from "./ledger.js" */

/**
 * One page of /api/v1/pods.
 * @typedef {object} PodPage
 * @property {(Pod & Scope)[]} items
 * @property {string} next the cursor of the following page, or "" on the last one
 * @property {{stream: string, sequence: number}} position which stream the archiver has read, and how far
 */

const PAGE_SIZE = 1000;
const TIMEOUT_MS = 60_000;
const NANOSECONDS_PER_MS = 1_000_000n;

/**
 * Fetches one page of pods.
 * @param {string} [cursor] the `next` of the page before
 * @returns {Promise<PodPage>}
 */
export async function fetchPods(cursor) {
  const url = new URL(`/api/v1/pods?limit=${PAGE_SIZE}`, process.env.TASKWIRE_SERVER ?? "http://127.0.0.1:8470");
  if (cursor) url.searchParams.set("cursor", cursor);

  const headers = new Headers();
  if (process.env.TASKWIRE_TOKEN) headers.set("Authorization", `Bearer ${process.env.TASKWIRE_TOKEN}`);

  const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`the archiver answered ${response.status}: ${await response.text()}`);
  return /** @type {PodPage} */ (await response.json());
}

/**
 * Returns the id that the archiver gives a stream in a page's position: the time of its creation, in nanoseconds since
 * 1970 and in base 36.
 * @param {string} created as NATS reports it, such as "2026-12-25T03:12:09.123456789Z"
 * @returns {string}
 */
export function archiverStreamId(created) {
  // Date.parse keeps only milliseconds, so the fraction of a second is read separately.
  const withoutZone = created.slice(0, -1);
  const [wholeSeconds, fraction = ""] = withoutZone.split(".");
  const milliseconds = BigInt(Date.parse(`${wholeSeconds}Z`));
  const nanoseconds = milliseconds * NANOSECONDS_PER_MS + BigInt(fraction.padEnd(9, "0"));
  return nanoseconds.toString(36);
}
