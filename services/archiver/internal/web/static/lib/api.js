// The client for the archiver's HTTP API.

/** @import {Params} from './links.js' */
import { addBasePath } from './base-path.js';
import { encodeQuery } from './links.js';
import { second, setServerTime } from './time.js';
import { savedToken } from './token.js';

const requestTimeout = 20 * second;

/** The statuses that the page treats specially. `noAnswer` is for a network error or a timeout. */
export const httpStatus = {
  noAnswer: 0,
  found: 302,
  unauthorized: 401,
  forbidden: 403,
  notFound: 404,
  tooManyRequests: 429,
  serviceUnavailable: 503,
};

/** A failed request. Its message is the archiver's, and is empty if the archiver did not answer. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{status?: number, error?: string, parameter?: string, example?: string, choices?: string[]}} body
   */
  constructor(status, body) {
    const isFromArchiver = body.status === status; // A proxy's error can be JSON too.
    super(isFromArchiver ? body.error : '');
    this.status = status;
    /** The query parameter that was refused, if any. */
    this.parameter = body.parameter;
    /** A valid value for that parameter. */
    this.example = body.example;
    /** The values to choose from, if that parameter is missing. */
    this.choices = body.choices;
  }
}

/**
 * Reports whether a request failed for want of a valid token.
 * @param {unknown} error
 * @returns {boolean}
 */
export function isUnauthorized(error) {
  return isRefusal(error, httpStatus.unauthorized);
}

/**
 * Reports whether a request failed because the user may read nothing.
 * @param {unknown} error
 * @returns {boolean}
 */
export function isForbidden(error) {
  return isRefusal(error, httpStatus.forbidden);
}

/**
 * Reports whether a request failed because the archiver has no such record.
 * @param {unknown} error
 * @returns {boolean}
 */
export function isNotFound(error) {
  return isRefusal(error, httpStatus.notFound);
}

/**
 * Reports whether the archiver itself, and not a proxy, answered with a status.
 * @param {unknown} error
 * @param {number} status
 * @returns {boolean}
 */
function isRefusal(error, status) {
  return error instanceof ApiError && error.status === status && error.message !== '';
}

/**
 * Reports whether a proxy wants the user to sign in again. Some proxies redirect the request, and others refuse it.
 * @param {ApiError} error
 * @returns {boolean}
 */
export function isSignedOut({ status, message }) {
  return message === '' && [httpStatus.found, httpStatus.unauthorized, httpStatus.forbidden].includes(status);
}

/**
 * Fetches a JSON answer from the API, or throws an ApiError.
 * @template T
 * @param {string} route what follows /api/v1/
 * @param {Params} [params] empty ones are left out
 * @returns {Promise<T>}
 */
export async function get(route, params = {}) {
  const response = await send(`/api/v1/${route}?${encodeQuery(params)}`, 'application/json');
  const body = await response.json().catch(() => null); // A proxy's error page may not be JSON.
  if (!response.ok || !body) throw new ApiError(response.status, body ?? {});

  setServerTime(Date.parse(response.headers.get('Date') ?? ''));
  return body;
}

/**
 * Fetches an answer from the API as a file, or throws an ApiError.
 * @param {string} routeAndQuery what follows /api/v1/
 * @returns {Promise<Blob>}
 */
export async function getFile(routeAndQuery) {
  const response = await send(`/api/v1/${routeAndQuery}`, '*/*');
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => ({})));

  return response.blob().catch(() => Promise.reject(new ApiError(httpStatus.noAnswer, {})));
}

/**
 * Sends a GET request, with the user's token if there is one.
 * @param {string} url
 * @param {string} accept the media type to ask for. Given JSON, a proxy knows not to start a sign-in.
 * @returns {Promise<Response>}
 */
async function send(url, accept) {
  const token = savedToken();
  const request = fetch(addBasePath(url), {
    headers: { Accept: accept, ...(token && { Authorization: `Bearer ${token}` }) },
    cache: 'no-store',
    redirect: 'manual', // A redirect is a proxy's, to a sign-in that only a whole page can go through.
    signal: AbortSignal.timeout(requestTimeout),
  });
  const response = await request.catch(() => Promise.reject(new ApiError(httpStatus.noAnswer, {})));
  if (response.type === 'opaqueredirect') throw new ApiError(httpStatus.found, {});
  return response;
}
