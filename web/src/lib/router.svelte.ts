// The address bar as state. Paths are relative to the page's <base>, since a proxy may add a prefix.

type Query = Record<string, string | number | null | undefined>;

const root = new URL(document.baseURI).pathname;

class Router {
  #href = $state(location.href);
  /** Counts presses of Back and Forward. */
  traversals = $state(0);
  readonly path = $derived(new URL(this.#href).pathname.slice(root.length));

  constructor() {
    addEventListener('popstate', () => {
      this.#href = location.href;
      this.traversals += 1;
    });
  }

  get(key: string): string | undefined {
    return new URL(this.#href).searchParams.get(key) ?? undefined;
  }

  go(address: string | URL, entry: 'push' | 'replace' = 'push'): void {
    const { href } = new URL(address, document.baseURI);
    if (href === location.href) return;
    history[`${entry}State`](null, '', href);
    this.#href = href;
  }

  /** An empty value takes its key out of the query. */
  set(query: Query, entry: 'push' | 'replace' = 'replace'): void {
    const url = new URL(location.href);
    for (const [key, value] of Object.entries(query)) {
      if (value) url.searchParams.set(key, String(value));
      else url.searchParams.delete(key);
    }
    this.go(url, entry);
  }

  /** Follows a plain click on a link to one of our pages without loading the page again. */
  follow(event: MouseEvent): void {
    const link = (event.target as Element).closest('a');
    const isPlain = !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    if (!isPlain || !link?.href.startsWith(document.baseURI) || link.download) return;
    event.preventDefault();
    this.go(link.href);
  }
}

export const router = new Router();
