// Bills GPU-hours for each pod that ends. It is the Go example in ../billing again, in Node.js, and uses nothing of
// Taskwire's but its subjects and its JSON.
//
//   node billing.js ledger.jsonl
//
// It reads the environment variables NATS_URL, TASKWIRE_SERVER and TASKWIRE_TOKEN.
//
// A durable consumer skips expired messages without saying so, and their pods would never be billed. So this program
// keeps its own position in the stream, in a file beside the ledger, and checks that the stream still has everything
// after it. If it does not, or on the first run, the program bills every pod in the archive and goes on from there.
// Seeing a pod twice does no harm: ledger.js never charges for the same time again.

import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { AckPolicy, DeliverPolicy, jetstreamManager } from "@nats-io/jetstream";
import { connect, nanos } from "@nats-io/transport-node";

import { archiverStreamId, fetchPods } from "./archiver.js";
import { Ledger } from "./ledger.js";

/** @import { Consumer, StreamInfo } from "@nats-io/jetstream" */
/** @import { NatsConnection, NodeConnectionOptions } from "@nats-io/transport-node" */
/** @import { Pod, Scope } from "./ledger.js" */

/**
 * How far a stream has been read.
 * @typedef {object} Position
 * @property {string} created when the stream was created, which tells it from a later stream of the same name
 * @property {number} sequence the last sequence that has been handled
 */

const STREAM = "TASKWIRE";
const POD_SUBJECTS = "taskwire.*.*.pod.*";
const BATCH_SIZE = 256;
const BATCH_WAIT_MS = 1000;
const RETRY_DELAY_MS = 1000;

/** The server deletes a consumer that has not been used for this long. Each retry leaves one behind. */
const CONSUMER_IDLE_MS = 30_000;

const ledgerPath = process.argv[2] ?? "ledger.jsonl";
const positionPath = `${ledgerPath}.place`;
const ledger = new Ledger(ledgerPath);
const connection = await connectToNats();
const manager = await jetstreamManager(connection);

while (!connection.isClosed()) {
  try {
    const stream = await manager.streams.info(STREAM);
    await billFromStream(stream, await startingPosition(stream));
  } catch (error) {
    console.error(`${error}; trying again`);
    await sleep(RETRY_DELAY_MS);
  }
}
throw await connection.closed();

/**
 * Connects to NATS_URL. This NATS client ignores a user and a password in a URL, so they are passed as options.
 * @returns {Promise<NatsConnection>}
 */
function connectToNats() {
  const url = new URL(process.env.NATS_URL ?? "nats://127.0.0.1:4222");

  /** @type {NodeConnectionOptions} */
  const options = { servers: url.host, maxReconnectAttempts: -1 }; // -1 is no limit.
  if (url.username) {
    options.user = decodeURIComponent(url.username);
    options.pass = decodeURIComponent(url.password);
  }
  if (url.protocol === "tls:") options.tls = {};
  return connect(options);
}

/**
 * Returns the saved position if the stream can be read on from it. Otherwise it catches up from the archive.
 * @param {StreamInfo} stream
 * @returns {Promise<Position>}
 */
async function startingPosition(stream) {
  const saved = loadPosition();
  if (saved && canResume(stream, saved)) return saved;
  return billFromArchive(stream);
}

/**
 * Reports whether the stream still has every message that came after a position.
 * @param {StreamInfo} stream
 * @param {Position} position
 * @returns {boolean}
 */
function canResume({ created, state, config }, position) {
  const wasRecreated = created !== position.created;
  const hasExpired = state.first_seq > position.sequence + 1;
  // A stream that ends before the position has lost messages, as after a restore. A mirror may only be lagging.
  const wasRewound = !config.mirror && state.last_seq < position.sequence;
  return !wasRecreated && !hasExpired && !wasRewound;
}

/**
 * Bills every pod in the archive.
 * @param {StreamInfo} stream
 * @returns {Promise<Position>} the position of the list's first page; whatever changed after it is on the stream
 */
async function billFromArchive(stream) {
  let page = await fetchPods();
  const { position } = page;
  for (;;) {
    for (const pod of page.items) ledger.bill({ cluster: pod.cluster, namespace: pod.namespace }, pod);
    if (!page.next) break;
    page = await fetchPods(page.next);
  }

  // A team's mirror has the stream's sequences, but was created at a time of its own, so its id cannot be compared.
  if (!stream.config.mirror && position.stream !== archiverStreamId(stream.created)) {
    throw new Error("the archiver has not read this stream yet");
  }
  return { created: stream.created, sequence: position.sequence };
}

/**
 * Bills the pods in the events after a position, and saves the position after each batch. It ends only by throwing.
 * @param {StreamInfo} stream
 * @param {Position} position
 * @returns {Promise<never>}
 */
async function billFromStream(stream, position) {
  const consumer = await createConsumer(position.sequence + 1);
  let received = 0;

  for (;;) {
    let reached = position.sequence;
    for await (const message of await consumer.fetch({ max_messages: BATCH_SIZE, expires: BATCH_WAIT_MS })) {
      received++;
      checkNoneLost(message.info.deliverySequence, received);
      billEvent(message.string());
      reached = message.seq;
    }

    const { num_pending, delivered } = await consumer.info();
    checkNoneLost(delivered.consumer_seq, received);
    // With no pod event left to deliver, everything that the stream had before this batch is behind us, including the
    // messages on other subjects. Without this step, their expiry would look like missed events.
    if (num_pending === 0) reached = Math.max(reached, stream.state.last_seq);

    // Messages may have expired during the batch. It is complete only if the stream still reaches back to its start.
    stream = await manager.streams.info(STREAM);
    if (!canResume(stream, position)) throw new Error("events may have been missed");

    position = { ...position, sequence: reached };
    savePosition(position);
  }
}

/**
 * Creates a temporary consumer of pod events. It needs no acknowledgements, because the position is kept here.
 * @param {number} startSequence
 * @returns {Promise<Consumer>}
 */
async function createConsumer(startSequence) {
  const { name } = await manager.consumers.add(STREAM, {
    filter_subject: POD_SUBJECTS,
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: startSequence,
    ack_policy: AckPolicy.None,
    inactive_threshold: nanos(CONSUMER_IDLE_MS),
  });
  return manager.jetstream().consumers.get(STREAM, name);
}

/**
 * Throws if a message was lost on its way here. Without acknowledgements, the server does not send it again.
 * @param {number} delivered how many messages the server says that it has sent
 * @param {number} received how many have arrived
 * @returns {void}
 */
function checkNoneLost(delivered, received) {
  if (delivered !== received) throw new Error("a delivery went missing");
}

/**
 * Bills the pod in one message. A message that is not a pod's event is skipped, since reading it again would not help.
 * @param {string} body
 * @returns {void}
 */
function billEvent(body) {
  const data = parsePodEvent(body);
  if (!data) {
    console.error("skipped a message that is not a pod's event");
    return;
  }
  ledger.bill({ cluster: data.cluster, namespace: data.namespace }, data.pod);
}

/**
 * @param {string} body
 * @returns {(Scope & {pod: Pod}) | undefined} the event's data, or undefined if the body is not a pod's event
 */
function parsePodEvent(body) {
  try {
    const { data } = JSON.parse(body);
    return data?.pod?.uid ? data : undefined;
  } catch {
    return undefined;
  }
}

/** @returns {Position | undefined} undefined on the first run */
function loadPosition() {
  if (!fs.existsSync(positionPath)) return undefined;
  return JSON.parse(fs.readFileSync(positionPath, "utf8"));
}

/**
 * Writes a new file and renames it, so that a crash leaves either the old position or the new one.
 * @param {Position} position
 * @returns {void}
 */
function savePosition(position) {
  const temporaryPath = `${positionPath}.new`;
  fs.writeFileSync(temporaryPath, JSON.stringify(position), { flush: true });
  fs.renameSync(temporaryPath, positionPath);
}
