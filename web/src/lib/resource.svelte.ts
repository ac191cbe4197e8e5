// An answer that follows the state that its question reads. It is never the answer to an earlier question.
// While the daemon is away, it asks again by itself.

import { statusOf } from '../api/client';
import { Newest } from './newest';

const RETRY_MS = 1500;

export interface Resource<T> {
  readonly value: T | undefined;
  readonly error: Error | undefined;
  /** Asks the same question again, keeping the answer until the new one comes. */
  refresh(): Promise<void>;
}

interface Outcome<T> {
  value?: T;
  error?: Error;
}

/** `ask` gives undefined when there is nothing to ask. Call this while a component is being set up. */
export function resource<T>(ask: () => Promise<T> | undefined): Resource<T> {
  let outcome = $state.raw<Outcome<T>>({});
  const newest = new Newest();

  function refresh(): Promise<void> {
    const asked = Promise.resolve(ask()).then(
      (value): Outcome<T> => ({ value }),
      // What is on the screen stays there while the daemon is away.
      (error: Error) => ({ error, value: statusOf(error) === 0 ? outcome.value : undefined }),
    );
    return newest.follow(asked, (answer) => (outcome = answer));
  }

  $effect.pre(() => {
    outcome = {};
    void refresh();
  });

  $effect(() => {
    if (statusOf(outcome.error) !== 0) return undefined;
    const timer = setTimeout(refresh, RETRY_MS);
    return () => clearTimeout(timer);
  });

  return {
    get value() {
      return outcome.value;
    },
    get error() {
      return outcome.error;
    },
    refresh,
  };
}
