// Badges and icons for states. Each state has a shape and a word as well as a colour, so that nobody has to tell
// states apart by colour alone.

import { h } from '../lib/dom.js';
import { stateName } from '../lib/words.js';

const circlePath = 'M8 2.2a5.8 5.8 0 1 0 0 11.6A5.8 5.8 0 0 0 8 2.2';

/** The SVG path of each icon, on a grid of 16 by 16. */
const iconPaths = {
  cross: 'M4 4l8 8M12 4l-8 8',
  tick: 'M3 8.5l3.5 3.5L13 4.5',
  play: 'M5 3.5v9l7.5-4.5z',
  clock: `${circlePath}M8 5v3.2l2 1.3`,
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  stop: 'M4 4h8v8H4z',
  warning: 'M8 2.5l6.2 11H1.8zM8 7v2.5M8 11.5v.1',
  info: `${circlePath}M8 7.8v3M8 5.2v.1`,
};

/** @typedef {keyof typeof iconPaths} Shape */

/**
 * A class in base.css that sets a colour.
 * @typedef {'bad' | 'good' | 'busy' | 'warn' | 'quiet'} Tone
 */

/** @typedef {{tone: Tone, shape: Shape}} StateStyle */

/** @type {(StateStyle & {states: string[]})[]} */
const stateStyles = [
  { tone: 'bad', shape: 'cross', states: ['failed', 'notready'] },
  { tone: 'bad', shape: 'warning', states: ['critical', 'silent'] },
  { tone: 'good', shape: 'tick', states: ['succeeded', 'ready', 'fresh'] },
  { tone: 'busy', shape: 'play', states: ['running'] },
  { tone: 'warn', shape: 'clock', states: ['pending', 'unschedulable', 'scheduled'] },
  { tone: 'warn', shape: 'pause', states: ['suspended', 'cordoned'] },
  { tone: 'warn', shape: 'warning', states: ['warning', 'stuck'] },
  { tone: 'quiet', shape: 'tick', states: ['resolved'] },
  { tone: 'quiet', shape: 'stop', states: ['stopped', 'terminating', 'deleted'] },
];

/**
 * The style of any other state, such as "unknown" or "info".
 * @type {StateStyle}
 */
const defaultStyle = { tone: 'quiet', shape: 'info' };

/**
 * @param {string} state the state of a task, a pod or a node; a severity; or "fresh" or "silent" for a cluster
 * @returns {StateStyle}
 */
export function stateStyle(state) {
  return stateStyles.find((style) => style.states.includes(state)) ?? defaultStyle;
}

/**
 * Draws an icon. Screen readers skip it, so the text beside it must say the same.
 * @param {Shape} shape
 * @returns {Element}
 */
export function icon(shape) {
  return h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: iconPaths[shape] }));
}

/**
 * Draws a state's icon and name, in its colour.
 * @param {string} state
 * @param {string} [label] shown in place of the state's name
 * @returns {Element}
 */
export function badge(state, label = stateName(state)) {
  const { tone, shape } = stateStyle(state);
  return h(`span.badge.${tone}`, icon(shape), label);
}
