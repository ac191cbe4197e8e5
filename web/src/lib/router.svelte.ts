// The address bar as state. Paths are relative to the page's <base>, since a proxy may add a prefix.

type Query = Record<string, string | number | null | undefined>;

const SETTLE_MS = 100;
const root = new URL(document.baseURI).pathname;

class Router {
  /** The address bar may be a moment behind this. */
  href = $state(location.href);
  #timer?: ReturnType<typeof setTimeout>;
  /** Counts presses of Back and Forward. */
  traversals = $state(0);
  readonly #url = $derived(new URL(this.href));
  readonly path = $derived(this.#url.pathname.slice(root.length));

  constructor() {
    addEventListener('popstate', () => {
      clearTimeout(this.#timer);
      this.href = location.href;
      this.traversals += 1;
    });
  }

  get(key: string): string | undefined {
    return this.#url.searchParams.get(key) ?? undefined;
  }

  /** The fragment holds what may be too long for a proxy, which is never sent it. Anyone may have typed it. */
  getFromFragment(key: string): unknown {
    try {
      return JSON.parse(new URLSearchParams(this.#url.hash.slice(1)).get(key) ?? 'null');
    } catch {
      return null;
    }
  }

  setInFragment(key: string, value: object): void {
    const others = [...new URLSearchParams(this.#url.hash.slice(1))].filter(([name]) => name !== key);
    const own = Object.keys(value).length ? [[key, JSON.stringify(value)]] : [];
    const fragment = String(new URLSearchParams([...others, ...own]));
    this.go(new URL(fragment && `#${fragment}`, this.href), 'replace');
  }

  /** This address, for someone who would need the token of a session's link to open it. */
  hrefWith(token: string | null | undefined): string {
    const url = new URL(this.href);
    if (token) url.searchParams.set('token', token);
    return url.href;
  }

  go(address: string | URL, entry: 'push' | 'replace' = 'push'): void {
    const { href } = new URL(address, document.baseURI);
    if (href === this.href) return;
    clearTimeout(this.#timer);
    if (entry === 'push') {
      history.replaceState(null, '', this.href);
      history.pushState(null, '', href);
    } else {
      // Browsers ration writes to the history, and a held key would use them up.
      this.#timer = setTimeout(() => history.replaceState(null, '', href), SETTLE_MS);
    }
    this.href = href;
  }

  /** An empty value takes its key out of the query. */
  set(query: Query, entry: 'push' | 'replace' = 'replace'): void {
    const url = new URL(this.href);
    for (const [key, value] of Object.entries(query)) {
      if (value) url.searchParams.set(key, String(value));
      else url.searchParams.delete(key);
    }
    this.go(url, entry);
  }

  /** The outcome of some work, unless another page was opened meanwhile, which it must not then take anyone from. */
  async stayingFor<T>(work: Promise<T>): Promise<T | undefined> {
    const path = this.path;
    const outcome = await work;
    return path === this.path ? outcome : undefined;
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
