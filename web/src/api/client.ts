// The typed REST client. Whatever goes wrong comes out as an ApiError with a sentence for the kernel's author.

import createClient from 'openapi-fetch';
import { baseName } from '../lib/words';
import { doubtIdentity } from './identity.svelte';
import type { paths } from './schema';
import type { Diagnostic, Problem } from './types';

export const API_ROOT = new URL('api/v1', document.baseURI).href;
export const api = createClient<paths>({ baseUrl: API_ROOT });

export class ApiError extends Error {
  constructor(
    message: string,
    /** Zero where no answer came. */
    readonly status: number,
    readonly diagnostics: Diagnostic[] = [],
  ) {
    super(message);
  }
}

/** What the compiler said, if that is why a request failed: of one file, or of all. */
export function diagnosticsOf(error: Error | undefined, file?: string): Diagnostic[] {
  const all = error instanceof ApiError ? error.diagnostics : [];
  return all.filter((diagnostic) => file === undefined || baseName(diagnostic.file) === baseName(file));
}

type Reply<T> = Promise<{ data?: T; error?: Problem; response: Response }>;

/** How a proxy says that the daemon behind it is away. */
const GATEWAY_STATUSES = [502, 503, 504];

export function statusOf(error: unknown): number | undefined {
  return error instanceof ApiError ? error.status : undefined;
}

/** No request of ours says `wait=false`, so none is answered with a job. */
export async function answer<T>(reply: Reply<T>): Promise<Exclude<T, { stage: string }>> {
  const away = new ApiError('The daemon does not answer. Is it still running?', 0);
  const { data, error, response } = await reply.catch(() => Promise.reject(away));
  if (response.ok) return data as Exclude<T, { stage: string }>;
  if (GATEWAY_STATUSES.includes(response.status) && !error?.detail) throw away;
  if (response.status === 401) {
    if (!response.url.endsWith('/me')) doubtIdentity();
    throw new ApiError('You are not signed in.', response.status);
  }
  throw new ApiError(
    error?.detail ?? `The daemon answered with status ${response.status}.`,
    response.status,
    // The warnings that come with an error are mostly its echoes.
    error?.diagnostics?.filter(({ severity }) => severity !== 'warning'),
  );
}
