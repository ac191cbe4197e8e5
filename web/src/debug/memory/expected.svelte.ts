// What buffers are being compared with. The browser keeps it with the session, and a fork starts with its parent's.

import type { SessionInfo } from '../../api/types';
import { attempt } from '../../lib/notices.svelte';

export interface Tolerance {
  absolute: number;
  relative: number;
}

export interface Expectation extends Tolerance {
  file?: File;
}

/** By the buffer's name. */
type ByBuffer = Record<string, Expectation>;

interface Kept {
  /** When the session was made. Another data folder at this address gives out the same ids again. */
  created: SessionInfo['created'];
  buffers: ByBuffer;
}

const STORE = 'expected';
const USUAL: Expectation = { absolute: 0, relative: 1e-5 };

function settled<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

let database: Promise<IDBDatabase> | undefined;

async function store(mode: IDBTransactionMode): Promise<IDBObjectStore> {
  if (!database) {
    const opening = indexedDB.open('lanewise');
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    database = settled(opening);
  }
  return (await database).transaction(STORE, mode).objectStore(STORE);
}

const kept = async (session: number): Promise<Kept | undefined> => settled((await store('readonly')).get(session));

export class Expectations {
  #buffers = $state.raw<ByBuffer>({});

  constructor(private readonly info: SessionInfo) {
    void attempt(async () => {
      const stored = await kept(info.id);
      const start = stored?.created === info.created ? stored : info.parent ? await kept(info.parent) : undefined;
      this.#buffers = { ...start?.buffers, ...this.#buffers };
    });
  }

  of(buffer: string): Expectation {
    return (Object.hasOwn(this.#buffers, buffer) && this.#buffers[buffer]) || USUAL;
  }

  change(buffer: string, change: Partial<Expectation>): void {
    const buffers = (this.#buffers = { ...this.#buffers, [buffer]: { ...this.of(buffer), ...change } });
    const { id, created } = this.info;
    void attempt(async () => settled((await store('readwrite')).put({ created, buffers } satisfies Kept, id)));
  }
}
