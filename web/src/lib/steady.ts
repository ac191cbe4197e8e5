// Svelte redraws whatever reads a new object. These keep the old object for as long as the new one equals it.

export function isSameList(first: readonly unknown[], second: readonly unknown[]): boolean {
  return first === second || (first.length === second.length && first.every((item, at) => item === second[at]));
}

/** For small plain data. */
export function steady<T>(): (value: T) => T {
  let last: { key: string; value: T } | undefined;
  return (value) => {
    const key = JSON.stringify(value);
    if (!last || key !== last.key) last = { key, value };
    return last.value;
  };
}
