// The one way in which an edit is saved. Until the daemon has it, it is kept here and in the browser's storage, shown
// as not saved, and sent again, across a restart of the daemon or a reload of the page.

import { freshId } from '../lib/ids';
import { statusOf } from './client';
import { partOf, send, subjectOf, type Edit, type Part } from './edits';
import { sessionApi } from './session';

const KEY_PREFIX = `lanewise.unsaved.v1 ${document.baseURI} `;
const TYPING_PAUSE_MS = 300;
const MAX_PAUSE_MS = 30_000;
/** These may pass: no answer, signed out, too many requests, a stopping daemon, a full disk. */
const PASSING_STATUSES = [0, 401, 429, 503, 507];

/** What storage keeps. */
interface Kept {
  session: number;
  /** Zero for a guest. */
  person: number;
  edit: Edit;
}

export interface Entry extends Kept {
  key: string;
  isSending: boolean;
  /** Why the last try failed. */
  failure?: string;
  /** Trying again would not help. */
  isRefused: boolean;
  tries: number;
}

class Unsaved {
  /** The oldest first. */
  entries = $state<Entry[]>([]);
  /** Counts the edits that the daemon has taken. */
  nSaved = $state(0);
  #person = 0;
  readonly #timers = new Map<string, ReturnType<typeof setTimeout>>();
  readonly #waiters = new Map<string, { resolve: (reply?: unknown) => void; reject: (error: unknown) => void }>();
  readonly #sendings = new Map<string, Promise<void>>();
  readonly #refreshers = new Map<number, (part: Part) => Promise<unknown>>();

  /** Takes up what earlier pages of this person, or of a guest, left unsaved. */
  resume(person: number): void {
    this.#person = person;
    this.entries = this.entries.filter((entry) => [0, person].includes(entry.person));
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(KEY_PREFIX) && !this.#find(key));
    for (const key of keys.sort()) {
      const kept: Kept = JSON.parse(localStorage[key]);
      if ([0, person].includes(kept.person))
        this.entries.push({ ...kept, key, isSending: false, isRefused: false, tries: 0 });
    }
    this.retry();
  }

  /** An edit is shown until `refresh` has fetched it. Call this while a component is being set up. */
  refreshWith(session: number, refresh: (part: Part) => Promise<unknown>): void {
    $effect(() => {
      this.#refreshers.set(session, refresh);
      return () => this.#refreshers.get(session) === refresh && this.#refreshers.delete(session);
    });
  }

  /** A session's edits that are still on their way. */
  editsOf<Kind extends Edit['kind']>(session: number, kind: Kind): Extract<Edit, { kind: Kind }>[] {
    // A refused note stays in its box, to be mended.
    const shown = this.entries.filter((entry) => entry.session === session && (!entry.isRefused || kind === 'note'));
    return shown.map(({ edit }) => edit).filter((edit): edit is Extract<Edit, { kind: Kind }> => edit.kind === kind);
  }

  save(session: number, edit: Edit): void {
    const last = this.entries.findLast(
      (entry) => entry.session === session && subjectOf(entry.edit) === subjectOf(edit),
    );
    if (edit.kind === 'note' && last?.edit.kind === 'note' && !last.isSending) {
      last.edit.edited = edit.edited;
      last.isRefused = false;
      this.#keep(last);
      return this.#sendLater(last, TYPING_PAUSE_MS);
    }
    const entry = this.#add(session, edit);
    if (edit.kind === 'note') this.#sendLater(entry, TYPING_PAUSE_MS);
    else this.#sendWhatIsDue();
  }

  /** For a form, which keeps what was typed and shows a refusal itself. There is no reply if the edit must wait. */
  submit<Reply>(session: number, edit: Edit): Promise<Reply | undefined> {
    const { key } = this.#add(session, edit);
    const outcome = new Promise((resolve, reject) => this.#waiters.set(key, { resolve, reject }));
    this.retry();
    return outcome as Promise<Reply | undefined>;
  }

  /** Sends now whatever is waiting to be tried again. */
  retry(): void {
    this.#timers.forEach(clearTimeout);
    this.#timers.clear();
    this.#sendWhatIsDue();
  }

  /** Waits for the requests that are under way, however they end. */
  async sent(): Promise<void> {
    while (this.#sendings.size) await Promise.all(this.#sendings.values());
  }

  discard(key: string): void {
    this.entries = this.entries.filter((entry) => entry.key !== key);
    localStorage.removeItem(key);
    this.#sendWhatIsDue();
  }

  #find(key: string): Entry | undefined {
    return this.entries.find((entry) => entry.key === key);
  }

  #add(session: number, edit: Edit): Entry {
    const key = KEY_PREFIX + freshId();
    const entry = $state({ key, session, person: this.#person, edit, isSending: false, isRefused: false, tries: 0 });
    this.entries.push(entry);
    this.#keep(entry);
    return entry;
  }

  #keep({ key, session, person, edit }: Entry): void {
    localStorage.setItem(key, JSON.stringify({ session, person, edit } satisfies Kept));
  }

  #sendLater({ key }: Entry, pauseMs: number): void {
    const wake = (): void => {
      this.#timers.delete(key);
      this.#sendWhatIsDue();
    };
    clearTimeout(this.#timers.get(key));
    this.#timers.set(key, setTimeout(wake, pauseMs));
  }

  #sendWhatIsDue(): void {
    const busy: string[] = [];
    for (const entry of this.entries.filter(({ isRefused }) => !isRefused)) {
      const subject = `${entry.session} ${subjectOf(entry.edit)}`;
      if (!busy.includes(subject) && !entry.isSending && !this.#timers.has(entry.key)) {
        this.#sendings.set(entry.key, this.#send(entry));
      }
      busy.push(subject);
    }
  }

  async #send(entry: Entry): Promise<void> {
    const { key, session, edit } = entry;
    entry.isSending = true;
    try {
      const reply = await send(sessionApi(session), edit);
      localStorage.removeItem(key);
      // If this fails, the socket's return fetches everything anyway.
      await this.#refreshers
        .get(session)?.(partOf(edit))
        .catch(() => undefined);
      this.#waiters.get(key)?.resolve(reply);
      this.nSaved += 1;
      this.discard(key);
    } catch (error) {
      this.#fail(entry, error as Error);
    }
    this.#waiters.delete(key);
    this.#sendings.delete(key);
  }

  #fail(entry: Entry, error: Error): void {
    const waiter = this.#waiters.get(entry.key);
    entry.isSending = false;
    entry.failure = error.message;
    entry.isRefused = !PASSING_STATUSES.includes(statusOf(error) ?? 0);
    if (entry.isRefused && waiter) {
      waiter.reject(error);
      return this.discard(entry.key);
    }
    if (entry.isRefused) return this.#sendWhatIsDue();
    // The forms behind this edit would wait as long as it does.
    for (const { key, edit } of this.entries) if (subjectOf(edit) === subjectOf(entry.edit)) this.#release(key);
    this.#sendLater(entry, Math.min(500 * 2 ** entry.tries, MAX_PAUSE_MS));
    entry.tries += 1;
  }

  #release(key: string): void {
    this.#waiters.get(key)?.resolve();
    this.#waiters.delete(key);
  }
}

export const unsaved = new Unsaved();

addEventListener('beforeunload', (event) => {
  unsaved.retry();
  if (unsaved.entries.some(({ isRefused }) => !isRefused)) event.preventDefault();
});
