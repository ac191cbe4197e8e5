// The WebSocket. It opens again by itself, and then reports a resync, since it may have missed anything.

import { API_ROOT } from './client';
import type { DaemonEvent, Job, Peer } from './types';

const MAX_PAUSE_MS = 3000;

export class Connection {
  isLost = $state(false);
  /** The newest first. */
  jobs = $state.raw<Job[]>([]);
  peers = $state.raw<Peer[]>([]);
  #socket?: WebSocket;
  #cursor: unknown = null;
  #timer?: ReturnType<typeof setTimeout>;

  /** Call this while a component is being set up. It closes with the component. */
  constructor(session: number | undefined, onEvent: (event: DaemonEvent) => void = () => {}) {
    $effect(() => {
      this.#open(`${API_ROOT.replace(/^http/, 'ws')}/events${session ? `?session=${session}` : ''}`, onEvent, 100);
      return () => {
        clearTimeout(this.#timer);
        if (this.#socket) Object.assign(this.#socket, { onclose: null, onmessage: null }).close();
      };
    });
  }

  /** Tells the others in the session where we are. */
  share(cursor: unknown): void {
    this.#cursor = cursor;
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ cursor }));
  }

  #open(url: string, onEvent: (event: DaemonEvent) => void, pauseMs: number): void {
    const socket = (this.#socket = new WebSocket(url));
    socket.onmessage = ({ data }) => {
      const event: DaemonEvent = JSON.parse(data);
      const wasLost = this.isLost;
      this.isLost = false;
      pauseMs = 100;
      this.#note(event);
      onEvent(wasLost ? { type: 'resync' } : event);
    };
    socket.onclose = () => {
      [this.isLost, this.jobs, this.peers] = [true, [], []];
      this.#timer = setTimeout(() => this.#open(url, onEvent, Math.min(2 * pauseMs, MAX_PAUSE_MS)), pauseMs);
    };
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
