// The billing example again, with nothing of Taskwire's but its subjects and its JSON.
//
//   node billing.js ledger.jsonl
//
// It keeps its own place on the stream, in a file beside the ledger, because a durable consumer passes over expired
// messages in silence. It reads NATS_URL, TASKWIRE_SERVER and TASKWIRE_TOKEN.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { AckPolicy, DeliverPolicy, jetstreamManager } from "@nats-io/jetstream";
import { connect, nanos } from "@nats-io/transport-node";

import { Ledger } from "./ledger.js";

/** @import { Pod } from "./ledger.js" */
/** @import { StreamInfo } from "@nats-io/jetstream" */
/** @typedef {{cluster: string, namespace: string}} Where */
/** @typedef {{created: string, sequence: number}} Place A stream, by when it was created, and how far it has been read. */

const STREAM = "TASKWIRE";
const ledgerPath = process.argv[2] ?? "ledger.jsonl";
const placePath = `${ledgerPath}.place`;
const ledger = new Ledger(ledgerPath);

// This client takes no login from a URL.
const url = new URL(process.env.NATS_URL ?? "nats://127.0.0.1:4222");
const login = url.username ? { user: decodeURIComponent(url.username), pass: decodeURIComponent(url.password) } : {};
const nc = await connect({ servers: url.host, ...login, ...(url.protocol === "tls:" && { tls: {} }), maxReconnectAttempts: -1 });
const manager = await jetstreamManager(nc);

/**
 * Bills every pod on record.
 * @param {StreamInfo} stream
 * @returns {Promise<Place>} the place that the list's first page reflects
 */
async function load(stream) {
  const list = new URL("/api/v1/pods?limit=1000", process.env.TASKWIRE_SERVER ?? "http://127.0.0.1:8470");
  const headers = new Headers(process.env.TASKWIRE_TOKEN ? { Authorization: `Bearer ${process.env.TASKWIRE_TOKEN}` } : {});
  let first;
  for (;;) {
    const response = await fetch(list, { headers, signal: AbortSignal.timeout(60_000) });
    if (!response.ok) throw new Error(`the archiver answered ${response.status}: ${await response.text()}`);
    const page = /** @type {{items: (Pod & Where)[], next: string, position: {stream: string, sequence: number}}} */ (await response.json());
    first ??= page.position;
    for (const pod of page.items) ledger.bill(pod, pod);
    if (!page.next) break;
    list.searchParams.set("cursor", page.next);
  }
  // A team's mirror has the stream's sequences, but was created at a time of its own.
  if (!stream.config.mirror && first.stream !== identity(stream)) throw new Error("the archiver has not read this stream yet");
  return { created: stream.created, sequence: first.sequence };
}

/**
 * The archiver's name for a stream: when it was created, in nanoseconds and base 36.
 * @param {StreamInfo} stream
 */
function identity({ created }) {
  const [seconds, fraction = ""] = created.slice(0, -1).split(".");
  return (BigInt(Date.parse(`${seconds}Z`)) * 1_000_000n + BigInt(fraction.padEnd(9, "0"))).toString(36);
}

/**
 * Whether the stream has everything that came after a place.
 * @param {StreamInfo} stream
 * @param {Place} place
 */
function goesOn({ created, state, config }, place) {
  const rewound = !config.mirror && state.last_seq < place.sequence; // A mirror can merely be behind.
  return created === place.created && state.first_seq <= place.sequence + 1 && !rewound;
}

/**
 * Bills the pods in the events after a place, until anything goes wrong.
 * @param {StreamInfo} stream
 * @param {Place} place
 */
async function follow(stream, place) {
  const { name } = await manager.consumers.add(STREAM, {
    filter_subject: "taskwire.*.*.pod.*",
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: place.sequence + 1,
    ack_policy: AckPolicy.None,
    inactive_threshold: nanos(30_000),
  });
  const consumer = await manager.jetstream().consumers.get(STREAM, name);
  for (let received = 0; ; ) {
    let reached = place.sequence;
    for await (const message of await consumer.fetch({ max_messages: 256, expires: 1000 })) {
      if (message.info.deliverySequence !== ++received) throw new Error("a delivery went missing");
      const data = podData(message.string());
      if (data) ledger.bill(data, data.pod);
      reached = message.seq;
    }
    // With nothing left to deliver, the messages of other subjects are behind us too.
    const { num_pending, delivered } = await consumer.info();
    if (delivered.consumer_seq !== received) throw new Error("a delivery went missing");
    if (num_pending === 0) reached = Math.max(reached, stream.state.last_seq);
    // Only a stream that still goes on from the old place vouches for the round.
    stream = await manager.streams.info(STREAM);
    if (!goesOn(stream, place)) throw new Error("events may have been missed");
    place = { ...place, sequence: reached };
    fs.writeFileSync(`${placePath}.new`, JSON.stringify(place), { flush: true });
    fs.renameSync(`${placePath}.new`, placePath);
  }
}

/**
 * @param {string} body
 * @returns {(Where & {pod: Pod}) | undefined} nothing if the message is not a pod's event
 */
function podData(body) {
  try {
    const { data } = JSON.parse(body);
    if (data.pod.uid) return data;
  } catch {
    // Reading it again would not help.
  }
  console.error("skipped a message that is not a pod's event");
  return undefined;
}

while (!nc.isClosed()) {
  try {
    const stream = await manager.streams.info(STREAM);
    const saved = fs.existsSync(placePath) ? /** @type {Place} */ (JSON.parse(fs.readFileSync(placePath, "utf8"))) : undefined;
    await follow(stream, saved && goesOn(stream, saved) ? saved : await load(stream));
  } catch (error) {
    console.error(`${error}; trying again`);
    await sleep(1000);
  }
}
throw await nc.closed();
