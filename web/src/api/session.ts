// The routes under one session.

import { answer, api } from './client';
import type { components, paths } from './schema';

type Schemas = components['schemas'];
type BufferQuery = paths['/sessions/{session}/buffers/{name}']['get']['parameters']['query'];
type Tolerance = paths['/sessions/{session}/buffers/{name}/differences']['post']['parameters']['query'];

export type SessionApi = ReturnType<typeof sessionApi>;

/** Sends a file as it is. */
export function raw(file: Blob): { body: never; bodySerializer: () => Blob; headers: Record<string, string> } {
  return { body: file as never, bodySerializer: () => file, headers: { 'Content-Type': 'application/octet-stream' } };
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- The OpenAPI document gives each reply's type.
export function sessionApi(session: number) {
  const params = { path: { session } };
  const one = (id: number): { path: { session: number; id: number } } => ({ path: { session, id } });
  // A session has at most this many marks of a kind.
  const all = { ...params, query: { limit: 1000 } };
  return {
    id: session,
    info: () => answer(api.GET('/sessions/{session}', { params })),
    source: (file: string) => answer(api.GET('/sessions/{session}/source', { params: { ...params, query: { file } } })),
    program: () => answer(api.GET('/sessions/{session}/program', { params })),
    lineHits: async () => (await answer(api.GET('/sessions/{session}/lines', { params }))).files,
    change: (body: Schemas['SessionChange']) => answer(api.PATCH('/sessions/{session}', { params, body })),
    remove: () => answer(api.DELETE('/sessions/{session}', { params })),
    fork: (body: Schemas['NewSession']) => answer(api.POST('/sessions/{session}/fork', { params, body })),

    focus: (body: Schemas['FocusRequest']) => answer(api.POST('/sessions/{session}/focus', { params, body })),
    locate: (body: Schemas['LocateRequest']) => answer(api.POST('/sessions/{session}/locate', { params, body })),
    step: (body: Schemas['StepRequest']) => answer(api.POST('/sessions/{session}/step', { params, body })),
    evaluate: (body: Schemas['EvaluateRequest']) => answer(api.POST('/sessions/{session}/evaluate', { params, body })),
    hits: (body: Schemas['HitsRequest']) => answer(api.POST('/sessions/{session}/hits', { params, body })),
    origin: (body: Schemas['OriginRequest']) => answer(api.POST('/sessions/{session}/origin', { params, body })),
    writer: (body: Schemas['WriterRequest']) => answer(api.POST('/sessions/{session}/writer', { params, body })),
    follow: async (body: Schemas['Follow']) =>
      (await answer(api.POST('/sessions/{session}/follow', { params, body }))).chain,
    matrices: (body: Schemas['MatricesRequest']) => answer(api.POST('/sessions/{session}/matrices', { params, body })),
    watchpoint: (body: Schemas['WatchRequest']) => answer(api.POST('/sessions/{session}/watch', { params, body })),
    timeline: (body: Schemas['TimelineRequest']) => answer(api.POST('/sessions/{session}/timeline', { params, body })),
    compareThreads: (body: Schemas['CompareThreadsRequest']) =>
      answer(api.POST('/sessions/{session}/compare-threads', { params, body })),
    compareRuns: (other: number) => answer(api.POST('/sessions/{session}/compare-runs', { params, body: { other } })),
    results: () => answer(api.GET('/sessions/{session}/results', { params })),
    printedLines: (search: string, start: number, count: number) =>
      answer(api.GET('/sessions/{session}/output/lines', { params: { ...params, query: { search, start, count } } })),
    buffer: (name: string, query: BufferQuery) =>
      answer(api.GET('/sessions/{session}/buffers/{name}', { params: { path: { session, name }, query } })),
    picture: (body: Schemas['PictureRequest']) => answer(api.POST('/sessions/{session}/picture', { params, body })),
    differences: (name: string, npy: Blob, query: Tolerance) =>
      answer(
        api.POST('/sessions/{session}/buffers/{name}/differences', {
          params: { path: { session, name }, query },
          ...raw(npy),
        }),
      ),

    breakpoints: async () => (await answer(api.GET('/sessions/{session}/breakpoints', { params: all }))).breakpoints,
    addBreakpoint: (body: Schemas['BreakpointRequest']) =>
      answer(api.POST('/sessions/{session}/breakpoints', { params, body })),
    changeBreakpoint: (id: number, body: Schemas['BreakpointChange']) =>
      answer(api.PATCH('/sessions/{session}/breakpoints/{id}', { params: one(id), body })),
    removeBreakpoint: (id: number) => answer(api.DELETE('/sessions/{session}/breakpoints/{id}', { params: one(id) })),
    watches: async () => (await answer(api.GET('/sessions/{session}/watches', { params: all }))).watches,
    addWatch: (expression: string) => answer(api.POST('/sessions/{session}/watches', { params, body: { expression } })),
    removeWatch: (id: number) => answer(api.DELETE('/sessions/{session}/watches/{id}', { params: one(id) })),
    snapshots: async () => (await answer(api.GET('/sessions/{session}/snapshot-outlines', { params: all }))).snapshots,
    addSnapshot: (body: Schemas['NewSnapshot']) => answer(api.POST('/sessions/{session}/snapshots', { params, body })),
    editNote: (id: number, body: Schemas['NoteEdit']) =>
      answer(api.POST('/sessions/{session}/snapshots/{id}/note', { params: one(id), body })),
    removeSnapshot: (id: number) => answer(api.DELETE('/sessions/{session}/snapshots/{id}', { params: one(id) })),
    links: async () => (await answer(api.GET('/sessions/{session}/links', { params }))).links,
    addLink: () => answer(api.POST('/sessions/{session}/links', { params })),
    removeLink: (id: number) => answer(api.DELETE('/sessions/{session}/links/{id}', { params: one(id) })),
  };
}
