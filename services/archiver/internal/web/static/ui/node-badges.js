// The badges that say how a node stands, in the list of nodes and on its own page.

/** @import {Cause} from '../lib/types.js' */
import { causeName } from '../lib/words.js';
import { badge } from './badges.js';

const suspectRule = 'suspect-node';

/**
 * Returns a node's state and its marks. A node that is ready but has trouble is not called ready: it shows the trouble.
 * @param {{state: string, cause?: Cause, alertRules?: string[]}} node
 * @returns {Element[]}
 */
export function nodeBadges({ state, cause, alertRules = [] }) {
  const isReady = state === 'ready';
  const badges = [];
  if (!isReady) badges.push(badge(state));
  if (isReady && cause) badges.push(badge('warning', causeName(cause.code)));
  if (alertRules.includes(suspectRule)) badges.push(badge('warning', 'Suspect'));
  if (badges.length > 0) return badges;

  return [alertRules.length > 0 ? badge('warning', 'Open alert') : badge(state)];
}
