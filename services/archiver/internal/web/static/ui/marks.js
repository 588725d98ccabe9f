// States, each with a shape and a word as well as a colour.

import { h } from '../lib/dom.js';
import { capital } from '../lib/words.js';

const ring = 'M8 2.2a5.8 5.8 0 1 0 0 11.6A5.8 5.8 0 0 0 8 2.2';

const shapes = {
  cross: 'M4 4l8 8M12 4l-8 8',
  tick: 'M3 8.5l3.5 3.5L13 4.5',
  play: 'M5 3.5v9l7.5-4.5z',
  clock: `${ring}M8 5v3.2l2 1.3`,
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  stop: 'M4 4h8v8H4z',
  warning: 'M8 2.5l6.2 11H1.8zM8 7v2.5M8 11.5v.1',
  info: `${ring}M8 7.8v3M8 5.2v.1`,
};

/** @typedef {keyof typeof shapes} Shape */
/** @typedef {'bad' | 'good' | 'busy' | 'warn' | 'quiet'} Tone */

/** @type {[Tone, Shape, string[]][]} */
const looks = [
  ['bad', 'cross', ['failed', 'notready']],
  ['bad', 'warning', ['critical', 'silent']],
  ['good', 'tick', ['succeeded', 'ready', 'fresh']],
  ['busy', 'play', ['running']],
  ['warn', 'clock', ['pending', 'unschedulable', 'scheduled']],
  ['warn', 'pause', ['suspended', 'cordoned']],
  ['warn', 'warning', ['warning', 'stuck']],
  ['quiet', 'stop', ['stopped', 'terminating', 'deleted']],
];

/** @param {string} state of a task, a pod, a node or a feed, or a severity */
export function lookOf(state) {
  const [tone, shape] = looks.find(([, , states]) => states.includes(state)) ?? ['quiet', 'info'];
  return { tone, shape };
}

/** @param {Shape} shape */
export function icon(shape) {
  return h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: shapes[shape] }));
}

/**
 * @param {string} state
 * @param {string} [words] in place of the state's name
 */
export function badge(state, words = state === 'notready' ? 'Not ready' : capital(state)) {
  const { tone, shape } = lookOf(state);
  return h(`span.badge.${tone}`, icon(shape), words);
}
