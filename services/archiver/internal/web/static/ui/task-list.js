// A short list of tasks, and the parts of a task's row that several views show.

/** @import {Task, TaskBase} from '../lib/types.js' */
import { h, joinContent } from '../lib/dom.js';
import { formatCount, formatRoughDuration } from '../lib/format.js';
import { taskUrl } from '../lib/links.js';
import { now, parseTime } from '../lib/time.js';
import { hasEnded } from '../lib/words.js';
import { badge } from './badges.js';
import { timeAgo } from './components.js';

/**
 * Draws a few tasks, each with its cause.
 * @param {Task[]} tasks
 * @returns {Element}
 */
export function taskList(tasks) {
  return h('ul.rows', tasks.map(taskRow));
}

/**
 * Draws a task's row. It ends with how long ago the task ended, or else with how long it has existed.
 * @param {Task} task
 * @returns {Element}
 */
function taskRow(task) {
  const interruptions = task.interruptionCount && formatCount(task.interruptionCount, 'interruption');
  const facts = h('span.muted', joinContent([task.namespace, task.user, interruptions], ' · '));
  const cause = task.cause && h('p', task.cause.summary);
  const time = hasEnded(task.state) ? timeAgo(task.finishedAt ?? task.createdAt) : taskDuration(task);

  return h('li', { 'data-key': task.id },
    badge(task.state),
    h('div', taskLink(task), ' ', facts, cause),
    h('span.muted', time),
  );
}

/**
 * @param {Task} task
 * @returns {Element}
 */
export function taskLink(task) {
  return h('a.name', { href: taskUrl(task.id) }, task.name);
}

/**
 * Formats the time from a task's creation to its end, or to now if it has not ended.
 * @param {TaskBase} task
 * @returns {string} '' if either time is not known
 */
export function taskDuration(task) {
  const start = parseTime(task.createdAt);
  const end = hasEnded(task.state) ? parseTime(task.finishedAt ?? task.deletedAt) : now();
  if (start === undefined || end === undefined) return '';
  return formatRoughDuration(end - start);
}
