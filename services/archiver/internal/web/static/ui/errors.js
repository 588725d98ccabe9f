// The banner that says why a view could not be loaded, and what the user can do about it. Another says that a
// view may be out of date.

/** @import {Content} from '../lib/dom.js' */
/** @import {ClusterStatus} from '../lib/types.js' */
import { ApiError, httpStatus, isSignedOut } from '../lib/api.js';
import { h, joinContent } from '../lib/dom.js';
import { formatDateTime } from '../lib/format.js';
import { withParams } from '../lib/links.js';
import { capitalize } from '../lib/words.js';
import { icon } from './badges.js';

/** How the archiver's messages start for a missing task or node. Other things can be missing too, such as a route. */
const noSuchTaskMessage = 'no task has the id';
const noSuchNodeMessage = 'no node has the name';

/** @typedef {{title: string, detail: Content}} ErrorText */

/**
 * @param {unknown} error
 * @param {URL} url the URL of the view that failed
 * @returns {Element}
 */
export function errorBanner(error, url) {
  return banner(describeError(error, url));
}

/**
 * @param {ClusterStatus[]} silentClusters
 * @returns {Content} nothing if there are none
 */
export function silenceBanner(silentClusters) {
  if (silentClusters.length === 0) return null;

  const sentences = silentClusters.map(({ cluster, heardAt }) => {
    return `Nothing has been heard from cluster ${cluster} since ${formatDateTime(heardAt)}. `;
  });
  return banner({ title: 'This may be out of date.', detail: sentences });
}

/**
 * @param {ErrorText} text
 * @returns {Element}
 */
function banner({ title, detail }) {
  return h('div.trouble', icon('warning'), h('p', h('strong', title), ' ', detail));
}

/**
 * @param {unknown} error
 * @param {URL} url
 * @returns {ErrorText}
 */
function describeError(error, url) {
  if (!(error instanceof ApiError)) return { title: 'This view could not be drawn.', detail: String(error) };
  if (isSignedOut(error)) return describeSignedOut(url);

  // The archiver's errors always have a message. One that has none came from a proxy or from the network.
  return error.message ? describeArchiverError(error, url) : describeNoAnswer(error);
}

/**
 * @param {URL} url
 * @returns {ErrorText}
 */
function describeSignedOut(url) {
  // The target makes the browser load the page anew, which the proxy answers with its sign-in.
  const link = h('a', { href: url.pathname + url.search, target: '_self' }, 'Sign in again');
  return { title: 'You are no longer signed in.', detail: link };
}

/**
 * @param {ApiError} error
 * @returns {ErrorText}
 */
function describeNoAnswer({ status }) {
  const otherAnswer = status !== httpStatus.noAnswer && `Something else answered, with status ${status}. `;
  return { title: 'The archiver is not answering.', detail: [otherAnswer, 'This page keeps trying.'] };
}

/**
 * @param {'task' | 'node'} kind
 * @returns {ErrorText}
 */
function describeMissing(kind) {
  return {
    title: `There is no such ${kind}.`,
    detail: [
      'It may be past its retention, or outside what you may read. ',
      h('a', { href: `/${kind}s` }, `See all ${kind}s`),
    ],
  };
}

/**
 * @param {ApiError} error
 * @param {URL} url
 * @returns {ErrorText}
 */
function describeArchiverError({ status, message, parameter, example, choices }, url) {
  const sentence = `${capitalize(message)}. `;

  switch (status) {
    case httpStatus.serviceUnavailable:
      return {
        title: 'The database is not answering.',
        detail: 'The archiver cannot reach Postgres. This page will go on by itself when it is back.',
      };
    case httpStatus.notFound:
      if (message.startsWith(noSuchTaskMessage)) return describeMissing('task');
      if (message.startsWith(noSuchNodeMessage)) return describeMissing('node');
      return { title: 'Not found.', detail: sentence };
    case httpStatus.tooManyRequests:
      return { title: 'The archiver is busy.', detail: 'This page keeps trying.' };
    case httpStatus.forbidden:
      return { title: 'You may not read this.', detail: sentence };
  }

  if (parameter && choices) {
    const links = choices.map((choice) => h('a', { href: withParams(url, { [parameter]: choice }) }, choice));
    return { title: `Choose a ${parameter}.`, detail: ['The name is used in ', joinContent(links, ', ')] };
  }
  if (parameter) {
    const removeLink = h('a', { href: withParams(url, { [parameter]: '' }) }, 'Remove it');
    return { title: 'A filter is not valid.', detail: [sentence, example && `Example: ${example}. `, removeLink] };
  }
  return { title: `The archiver answered with status ${status}.`, detail: sentence };
}
