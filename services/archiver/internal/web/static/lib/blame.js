// Says whether a cause blames the pod that it names.

/** @import {Cause} from './types.js' */

/**
 * Reports whether the pod in a task's or an interruption's cause is only an example: of the victims, or of ranks that
 * all have the same error. It is the rule of Cause.PodIsExample in pkg/events.
 * @param {Cause} cause
 * @returns {boolean}
 */
export function podIsExample({ victim, signature, rank, node }) {
  return Boolean(victim || (signature && rank === undefined && !node));
}
