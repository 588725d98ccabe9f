// One pod's row of the timeline: a bar for each phase of its life, a mark for each restart, and an icon at its end.
// The pods of other runs that share the row have only their bars and marks.

/** @import {Content} from '../../lib/dom.js' */
/** @import {Pod, TaskDetail} from '../../lib/types.js' */
/** @import {Axis} from './axis.js' */
/** @import {Interval} from './phases.js' */
/** @import {PodRow} from './pod-rows.js' */
import { podIsExample } from '../../lib/blame.js';
import { cssPercent, h, joinContent } from '../../lib/dom.js';
import { formatCount, formatDuration, formatTime } from '../../lib/format.js';
import { capitalize, causeName, isCrashLooping, rankName } from '../../lib/words.js';
import { icon, stateStyle } from '../badges.js';
import { laneCells, placeAt, shortNodeName } from './lanes.js';
import { podEnd, podIntervals } from './phases.js';

/** A pod's name is shortened if it has more characters than this. */
const maxNameLength = 16;

/**
 * Draws a pod's lane. The whole lane is a link that opens or closes the pod's details.
 * @param {Axis} axis
 * @param {PodRow} row
 * @param {TaskDetail} task
 * @param {{href: string, isOpen: boolean, isBlamed: boolean}} options
 * @returns {Element}
 */
export function podLane(axis, { pod, pods }, task, { href, isOpen, isBlamed }) {
  const intervals = podIntervals(pod);

  const attributes = {
    'data-key': pods[0].uid,
    href,
    'aria-expanded': String(isOpen),
    title: `${pod.name}: ${describeIntervals(intervals) || pod.state}`,
  };
  const crashLoopNote = isCrashLooping(pod) && [h('strong.alarm', 'Crash loop'), ' · '];
  const nodeLabel = pod.node && h('span.host.muted.wide', { title: pod.node }, h('bdi', shortNodeName(pod.node)));
  const cells = laneCells({
    label: [h('span.who', rankName(pod) || shortName(pod, task)), nodeLabel],
    track: [
      phaseBars(axis, pods.flatMap(podIntervals)),
      restartMarks(axis, pods, task),
      interruptionMarks(axis, pods, task),
      endIcon(axis, pod),
    ],
    note: [crashLoopNote, podNote(pod, pods.length, task), isBlamed && blameNote(task)],
  });
  return h(isBlamed ? 'a.lane.first' : 'a.lane', attributes, cells);
}

/**
 * Says why a lane is highlighted. For the first to fail, the flag has said so to those who can see it.
 * @param {TaskDetail} task
 * @returns {Content}
 */
function blameNote(task) {
  return task.story?.pod?.part === 'culprit' ? ' · culprit' : h('span.unseen', ', the first to fail');
}

/**
 * Says in a few words how a pod stands: that it is a victim, or else its exit code, its cause or its state.
 * @param {Pick<Pod, 'state' | 'cause' | 'exitCode'>} pod
 * @returns {string}
 */
export function podOutcome(pod) {
  if (!pod.cause) return capitalize(pod.state);
  if (pod.cause.victim) return 'Victim';
  if (pod.cause.code === 'exit_code' && pod.exitCode !== undefined) return `Exit code ${pod.exitCode}`;
  return causeName(pod.cause.code);
}

/**
 * Returns a note such as "Out of memory · 2 restarts · attempt 1".
 * @param {Pod} pod
 * @param {number} podCount how many pods share its row
 * @param {TaskDetail} task
 * @returns {Content}
 */
function podNote(pod, podCount, task) {
  const pods = podCount > 1 ? formatCount(podCount, 'pod') : '';
  const restarts = pod.restarts ? formatCount(pod.restarts, 'restart') : '';
  const attempt = task.attempt > 1 ? `attempt ${pod.attempt}` : '';
  return joinContent([podOutcome(pod), pods, restarts, attempt], ' · ');
}

/**
 * Shortens a long name by dropping the task's name, which all its pods share, and keeping the end, which tells them
 * apart: "tokenize-books-x7k2p" becomes "…-x7k2p".
 * @param {Pod} pod
 * @param {TaskDetail} task
 * @returns {string}
 */
function shortName({ name }, task) {
  const canShorten = name.length > maxNameLength && name.startsWith(`${task.name}-`);
  return canShorten ? `…${name.slice(task.name.length)}` : name;
}

/**
 * Returns a text such as "waiting 5 s, running 3 h, in trouble 10 min".
 * @param {Interval[]} intervals
 * @returns {string}
 */
function describeIntervals(intervals) {
  const phrases = intervals.map(({ phase, from, until }) => {
    const name = phase === 'troubled' ? 'in trouble' : phase;
    return `${name} ${formatDuration(until - from)}`;
  });
  return phrases.join(', ');
}

/**
 * Draws a bar for each interval that overlaps the axis.
 * @param {Axis} axis
 * @param {Interval[]} intervals
 * @returns {Content}
 */
function phaseBars(axis, intervals) {
  return intervals.map(({ phase, from, until }) => {
    const start = axis.fractionAt(from);
    const end = axis.fractionAt(until);
    const isVisible = end > 0 && start < 1;
    return isVisible && h(`span.bar.${phase}`, { style: { left: cssPercent(start), right: cssPercent(1 - end) } });
  });
}

/**
 * @param {Axis} axis
 * @param {Pod[]} pods
 * @param {TaskDetail} task
 * @returns {Content}
 */
function restartMarks(axis, pods, task) {
  return task.timeline
    .filter(({ type, data }) => type === 'taskwire.pod.restarted' && pods.some(({ uid }) => uid === data.pod?.uid))
    .map(({ time }) => placeAt(axis, Date.parse(time), 'span.restart', { title: `Restarted at ${formatTime(time)}` }));
}

/**
 * Marks the interruptions that began with one of the pods. Its victims get no mark, so a rank that keeps failing
 * stands out.
 * @param {Axis} axis
 * @param {Pod[]} pods
 * @param {TaskDetail} task
 * @returns {Content}
 */
function interruptionMarks(axis, pods, task) {
  const uids = new Set(pods.map(({ uid }) => uid));
  return task.interruptions
    .filter(({ podUid, cause }) => podUid && uids.has(podUid) && !podIsExample(cause))
    .map(({ number, cause, at }) => {
      const title = `Interruption #${number}: ${cause.summary}`;
      return placeAt(axis, Date.parse(cause.at ?? at), 'span.restart', { title });
    });
}

/**
 * @param {Axis} axis
 * @param {Pod} pod
 * @returns {Content}
 */
function endIcon(axis, pod) {
  const end = podEnd(pod);
  if (end === undefined) return null;

  const { tone, shape } = stateStyle(pod.state);
  return placeAt(axis, end, `span.mark.end.${tone}`, icon(shape));
}
