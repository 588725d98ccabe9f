// Asks the archiver's API, with the reader's token if there is one.

import { setClock } from './format.js';

const tokenKey = 'taskwire.token';
const timeout = 20_000;

/** An answer that is not 200. Status 0 means that there was none. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{error?: string, parameter?: string, example?: string}} body
   */
  constructor(status, body) {
    super(body.error ?? '');
    this.status = status;
    this.parameter = body.parameter;
    this.example = body.example;
  }
}

export function token() {
  return sessionStorage.getItem(tokenKey) ?? localStorage.getItem(tokenKey);
}

/**
 * Keeps a token for this tab, or for this browser. An empty one forgets it.
 * @param {string} secret
 * @param {boolean} [lasting]
 */
export function setToken(secret, lasting) {
  sessionStorage.removeItem(tokenKey);
  localStorage.removeItem(tokenKey);
  if (secret) (lasting ? localStorage : sessionStorage).setItem(tokenKey, secret);
}

/**
 * @template T
 * @param {string} route what follows /api/v1/
 * @param {Record<string, string | number | undefined>} [parameters] empty ones are left out
 * @returns {Promise<T>}
 */
export async function get(route, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value) query.set(name, String(value));
  }
  const secret = token();
  const response = await fetch(`/api/v1/${route}?${query}`, {
    headers: secret ? { Authorization: `Bearer ${secret}` } : {},
    cache: 'no-store',
    signal: AbortSignal.timeout(timeout),
  }).catch(() => {
    throw new ApiError(0, {});
  });
  const body = await response.json().catch(() => null); // A proxy may answer in its own way.
  if (!response.ok || !body) throw new ApiError(response.status, body ?? {});
  setClock(Date.parse(response.headers.get('Date') ?? ''));
  return body;
}
