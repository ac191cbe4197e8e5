// The WebSocket. It opens again by itself, and then reports a resync, since it may have missed anything.

import { answer, api, API_ROOT, statusOf } from './client';
import { doubtIdentity } from './identity.svelte';
import type { DaemonEvent, Job, Peer } from './types';
import { unsaved } from './unsaved.svelte';

const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 3000;
/** A socket that has not answered one ping by the next is dead, though the browser may not say so for hours. */
const PING_MS = 5000;

export class Connection {
  isLost = $state(false);
  /** The daemon is there, and no longer lets this page in. */
  isRefused = $state(false);
  /** The newest first. */
  jobs = $state.raw<Job[]>([]);
  peers = $state.raw<Peer[]>([]);
  #socket?: WebSocket;
  #cursor: unknown = null;
  #pauseMs = FIRST_PAUSE_MS;
  #timer?: ReturnType<typeof setTimeout>;

  /** Call this while a component is being set up. It closes with the component. */
  constructor(
    private readonly session: number | undefined,
    private readonly onEvent: (event: DaemonEvent) => void = () => {},
  ) {
    $effect(() => {
      this.#open();
      return () => this.#close();
    });
  }

  /** Tells the others in the session where we are. */
  share(cursor: unknown): void {
    this.#cursor = cursor;
    this.#send({ cursor });
  }

  #send(message: object): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #open(): void {
    const query = this.session ? `?session=${this.session}` : '';
    this.#socket = new WebSocket(`${API_ROOT.replace(/^http/, 'ws')}/events${query}`);
    this.#socket.onmessage = ({ data }) => this.#hear(JSON.parse(data));
    this.#socket.onclose = () => this.#lose();
    this.#listen();
  }

  #close(): void {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onclose: null, onmessage: null }).close();
  }

  /** Pings after a silence, and gives up after a second one. */
  #listen(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#send({ ping: true });
      this.#timer = setTimeout(() => this.#lose(), PING_MS);
    }, PING_MS);
  }

  #hear(event: DaemonEvent): void {
    this.#listen();
    if (event.type === 'pong') return;
    const wasLost = this.isLost;
    this.isLost = this.isRefused = false;
    this.#pauseMs = FIRST_PAUSE_MS;
    this.#note(event);
    if (wasLost) unsaved.retry();
    this.onEvent(wasLost ? { type: 'resync' } : event);
  }

  #lose(): void {
    this.#close();
    this.isLost = true;
    this.jobs = [];
    this.peers = [];
    this.#timer = setTimeout(() => this.#open(), this.#pauseMs);
    this.#pauseMs = Math.min(2 * this.#pauseMs, MAX_PAUSE_MS);
    void this.#askWhy();
  }

  /** A browser does not tell why a socket was refused, but a plain request does. */
  async #askWhy(): Promise<void> {
    const { session } = this;
    const query = { limit: 1 };
    const probe = session
      ? answer(api.GET('/sessions/{session}/watches', { params: { path: { session }, query } }))
      : answer(api.GET('/sessions', { params: { query } }));
    const status = await probe.then(() => 200, statusOf);
    if (!this.isLost || !status) return;
    this.isRefused = [401, 403, 404].includes(status);
    if (this.isRefused) doubtIdentity();
  }

  #note(event: DaemonEvent): void {
    const without = (connection: number): Peer[] => this.peers.filter((peer) => peer.connection !== connection);
    if (event.type === 'hello') {
      this.peers = event.peers;
      this.share(this.#cursor);
    } else if (event.type === 'peer') {
      this.peers = [...without(event.peer.connection), event.peer].sort((a, b) => a.connection - b.connection);
    } else if (event.type === 'left') {
      this.peers = without(event.connection);
    } else if (event.type === 'job') {
      const isLive = event.job.state === 'queued' || event.job.state === 'running';
      const others = this.jobs.filter((job) => job.id !== event.job.id);
      this.jobs = isLive ? [...others, event.job].sort((a, b) => b.id - a.id) : others;
    }
  }
}
