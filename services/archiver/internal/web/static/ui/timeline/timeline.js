// A task's timeline, put together from the other files of this directory. From top to bottom it has the time axis, the
// task's interruptions, the trouble on its nodes, its Kubernetes warnings, and a lane for each pod and its
// replacements. A large task gets one lane with all its pods as hairlines, and below it one page of pod lanes that the
// user can search.
//
// The URL's `zoom` parameter narrows the axis to the first failure, and `pod` names the pod whose details are open.

/** @import {Content} from '../../lib/dom.js' */
/** @import {Pod, StreamEvent, TaskDetail} from '../../lib/types.js' */
/** @import {Phase} from './phases.js' */
/** @import {PodRow} from './pod-rows.js' */
import { h, joinContent } from '../../lib/dom.js';
import { formatCount, formatTime } from '../../lib/format.js';
import { readParam, withParams } from '../../lib/links.js';
import { parseTime } from '../../lib/time.js';
import { rankName } from '../../lib/words.js';
import { icon } from '../badges.js';
import { card, emptyState, tab } from '../components.js';
import { podDetails } from '../pod.js';
import { allPodsLane } from './all-pods-lane.js';
import { Axis, periodAroundFailure, wholeTaskPeriod } from './axis.js';
import { axisLane, interruptionsLane, nodeLanes, placeAt, warningLanes } from './lanes.js';
import { podIntervals } from './phases.js';
import { podLane } from './pod-lane.js';
import { podRows } from './pod-rows.js';
import { podSearchControls, searchPods } from './pod-search.js';

/** A task with more rows of pods than this is large: they do not all get a lane. */
const maxPodLanes = 48;

/**
 * What the parts of one timeline are drawn from.
 * @typedef {object} Timeline
 * @property {TaskDetail} task
 * @property {StreamEvent[]} logEvents
 * @property {URL} url
 * @property {Axis} axis
 * @property {number | undefined} failedAt the time of the first failure in the task's latest run
 * @property {Pod | undefined} blamedPod the first to fail, or the culprit that logs show
 */

/**
 * @param {TaskDetail} task
 * @param {StreamEvent[]} logEvents the task's log.captured events, the oldest first
 * @param {URL} url
 * @returns {Element}
 */
export function timelineCard(task, logEvents, url) {
  const message = nothingToDraw(task);
  if (message) return card({ title: 'Timeline' }, message);

  // The task's first failure may be one that it has recovered from. Its explanation then does not start from it.
  const { first, part } = task.story?.pod ?? {};
  const isAnInterruption = task.interruptionCount && !first && !part;
  const firstFailure = isAnInterruption ? undefined : task.firstFailure;
  const failedAt = parseTime(firstFailure?.at);
  const blamesNoPod = part === 'victim' || part === 'example';
  const blamedPod = blamesNoPod ? undefined : task.pods.find((pod) => pod.uid === firstFailure?.uid);
  const canZoom = failedAt !== undefined;
  const isZoomed = canZoom && readParam(url, 'zoom') !== '';
  const axis = new Axis(isZoomed ? periodAroundFailure(task, failedAt) : wholeTaskPeriod(task));

  return card({ title: 'Timeline', aside: [legend(task.pods), canZoom && zoomTabs(url, isZoomed)] },
    allLanes({ task, logEvents, url, axis, failedAt, blamedPod }),
    omittedPodsNote(task),
  );
}

/**
 * Says why a task has no timeline.
 * @param {TaskDetail} task
 * @returns {Element | null} null if it has one
 */
function nothingToDraw(task) {
  if (task.pods.length > 0) return null;

  if (task.podsOmitted) {
    return emptyState(
      `Its ${formatCount(task.podsOmitted, 'pod')} have passed their retention.`,
      'A task’s cause and last lines are kept for longer than its pods.',
    );
  }
  if (task.timeline.length === 0) return emptyState('No pod of this task has been seen.');
  return null;
}

/**
 * @param {Timeline} timeline
 * @returns {Element}
 */
function allLanes(timeline) {
  const { task, url, axis, blamedPod } = timeline;
  const gridLines = axis.ticks().map(({ time }) => placeAt(axis, time, 'span.rule'));
  const flag = firstFailureFlag(timeline);

  return h(flag ? 'div.timeline.flagged' : 'div.timeline',
    h('div.rules', gridLines, flag),
    axisLane(axis),
    h('div.context',
      interruptionsLane(axis, task.interruptions, url),
      nodeLanes(axis, task.nodeTrouble, blamedPod?.node),
      warningLanes(axis, task.timeline),
    ),
    podLanes(timeline),
  );
}

/**
 * Draws a labelled vertical line through all lanes at the time of the first failure.
 * @param {Timeline} timeline
 * @returns {Element | null}
 */
function firstFailureFlag({ task, axis, failedAt, blamedPod }) {
  if (failedAt === undefined) return null;

  const rank = blamedPod && rankName(blamedPod);
  const title = task.interruptionCount ? 'Latest failure' : 'First failure';
  // A pod that has a part is not known to be the one that failed at this time.
  const pod = !task.story?.pod?.part && (rank || task.firstFailure?.pod);
  const label = h('span', `${title}: `, joinContent([pod, formatTime(failedAt)], ', '));
  const isInRightHalf = axis.fractionAt(failedAt) > 0.5; // The label then goes to the left of the line.
  return placeAt(axis, failedAt, isInRightHalf ? 'span.flag.late' : 'span.flag', label);
}

/**
 * @param {Timeline} timeline
 * @returns {Content}
 */
function podLanes(timeline) {
  const { task, url, axis, blamedPod } = timeline;
  const rows = podRows(task, blamedPod);
  if (rows.length <= maxPodLanes) return rows.map((row) => podLaneWithDetails(timeline, row));

  const page = searchPods(rows, blamedPod, url);
  return [
    allPodsLane(axis, rows),
    podSearchControls(page, url),
    page.rows.map((row) => podLaneWithDetails(timeline, row)),
  ];
}

/**
 * Draws a row's lane, followed by the details of one of its pods if the URL names it.
 * @param {Timeline} timeline
 * @param {PodRow} row
 * @returns {Content}
 */
function podLaneWithDetails({ task, logEvents, url, axis, blamedPod }, row) {
  const openPod = row.pods.find((pod) => pod.uid === readParam(url, 'pod'));
  const href = withParams(url, { pod: openPod ? '' : row.pod.uid });
  return [
    podLane(axis, row, task, { href, isOpen: Boolean(openPod), isBlamed: row.pod === blamedPod }),
    openPod && podDetails(openPod, task.cluster, logEvents, otherPodLinks(row, openPod, url)),
  ];
}

/**
 * Draws links to the pods before and after one in its row.
 * @param {PodRow} row
 * @param {Pod} pod
 * @param {URL} url
 * @returns {Content}
 */
function otherPodLinks({ pods }, pod, url) {
  const index = pods.indexOf(pod);
  const [earlier, later] = [pods[index - 1], pods[index + 1]];
  return joinContent([
    earlier && h('a.earlier', { href: withParams(url, { pod: earlier.uid }) }, '← Earlier pod'),
    later && h('a.later', { href: withParams(url, { pod: later.uid }) }, 'Later pod →'),
  ], ' · ');
}

/**
 * @param {URL} url
 * @param {boolean} isZoomed
 * @returns {Element[]}
 */
function zoomTabs(url, isZoomed) {
  return [
    tab({ label: 'Whole task', href: withParams(url, { zoom: '' }), isCurrent: !isZoomed }),
    tab({ label: 'Around the failure', href: withParams(url, { zoom: 'failure' }), isCurrent: isZoomed }),
  ];
}

/**
 * Explains the bars and icons. "In trouble" is listed only if some pod has such a bar.
 * @param {Pod[]} pods
 * @returns {Element}
 */
function legend(pods) {
  const hasTroubledBar = pods.flatMap(podIntervals).some(({ phase }) => phase === 'troubled');
  return h('span.keys',
    phaseLegend('waiting', 'Waiting'),
    phaseLegend('starting', 'Starting'),
    phaseLegend('running', 'Running'),
    hasTroubledBar && phaseLegend('troubled', 'In trouble'),
    h('span', h('span.bad', icon('cross')), 'Failed'),
    h('span', h('span.good', icon('tick')), 'Succeeded'),
  );
}

/**
 * @param {Phase} phase
 * @param {string} label
 * @returns {Element}
 */
function phaseLegend(phase, label) {
  return h('span', h('span.sample', h(`span.bar.${phase}`)), label);
}

/**
 * @param {TaskDetail} task
 * @returns {Content}
 */
function omittedPodsNote(task) {
  if (!task.podsOmitted) return null;

  const pods = formatCount(task.podsOmitted, 'pod');
  const order = task.interruptionCount
    ? 'Those of earlier runs are the first to be left out.'
    : 'Those with a cause are the last to be left out.';
  return h('p.muted.omitted', `Not drawn: ${pods} more. ${order}`);
}
