// The types of the answer of /api/v1/nodes/NAME/history. Like types.js, this file holds no code.

/** @import {Accelerator, Alert, Cause} from './types.js' */

/**
 * @typedef {object} NodeHistory
 * @property {string} cluster
 * @property {string} name
 * @property {string} state
 * @property {Cause} [cause]
 * @property {Machine} [node] the latest machine of this name
 * @property {NodeHealth} health
 * @property {Alert[]} alerts
 * @property {string} since
 * @property {string} until
 * @property {(ApiPeriod & {state: string, summary?: string})[]} states
 * @property {(ApiPeriod & {type: string, summary?: string})[]} conditions
 * @property {{summary: string, lostGpuHours: number}} [suspect] its entry in the repair list
 * @property {NodeIncident[]} incidents the latest first
 * @property {boolean} [incidentsTruncated]
 * @property {NodeTask[]} tasks
 * @property {boolean} [tasksTruncated]
 * @property {boolean} [partial] whether the token may see only some namespaces
 */

/**
 * A period that has no `until` while it is going on.
 * @typedef {{from: string, until?: string}} ApiPeriod
 */

/**
 * @typedef {object} Machine
 * @property {string} [zone]
 * @property {string} [group]
 * @property {string} [address]
 * @property {string[]} [taints]
 * @property {Accelerator[]} [accelerators]
 * @property {string} [createdAt]
 * @property {string} [deletedAt]
 */

/**
 * @typedef {object} NodeHealth
 * @property {'well' | 'unwell' | 'unknown'} status
 * @property {string} summary
 * @property {{at: string, how: string}} [repair]
 */

/**
 * @typedef {object} NodeIncident
 * @property {string} kind
 * @property {string} at
 * @property {string} [endedAt]
 * @property {string} summary
 * @property {{id: string, namespace: string, name: string}[]} [tasks] those that it hurt
 * @property {number} lostGpuHours
 */

/**
 * A task that had pods on a node.
 * @typedef {ApiPeriod & {
 *   id: string,
 *   namespace?: string,
 *   kind: string,
 *   name: string,
 *   user?: string,
 *   state: string,
 *   pods: number,
 * }} NodeTask
 */

export {};
