import { attempt } from '../lib/notices.svelte';

/** Files that are still being read into a form. A run waits for them, or it would go with what they replace. */
export class Uploads {
  readonly #readings = new Set<Promise<unknown>>();

  /** A failure is shown as a notice. */
  async follow(reading: Promise<unknown>): Promise<void> {
    this.#readings.add(reading);
    await attempt(() => reading);
    this.#readings.delete(reading);
  }

  /** Runs nothing if one of them is refused meanwhile. */
  async before<T>(run: () => Promise<T>): Promise<T | undefined> {
    const outcomes = await Promise.allSettled(this.#readings);
    return outcomes.every(({ status }) => status === 'fulfilled') ? run() : undefined;
  }
}
