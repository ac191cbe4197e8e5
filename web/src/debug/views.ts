// What is shown at a stop. A large table comes in two parts: first a glimpse, which has only the rows on the screen and
// so is quick, and then the whole. Every cell of either belongs to the view's own stop.

import type { EvaluateRequest, Stop, Table } from '../api/types';
import { Remembered } from '../lib/remembered';
import { router } from '../lib/router.svelte';
import { range } from '../lib/shape';
import { lanesOf, summaryOf, type Lanes, type Question } from './lanes/columns';
import { sharingWith, spread } from './lanes/tables';
import { notationNamed } from './lanes/values';
import { recordingOf } from './moments';
import type { OpenSession } from './session.svelte';
import { accessesIn } from './source/reading';

/** A cell shows the first few numbers of an array. Expanding it asks for more. */
const CELL_SCALARS = 8;
const MAX_EXPRESSIONS = 256;
/** A table of up to this many cells comes about as fast as a glimpse of it. */
const QUICK_CELLS = 3000;

interface Place {
  stop: Stop;
  frame: number;
  /** The frame's place, which is the stop's own in the innermost frame. */
  file: string;
  line: number;
  question: Question;
}

export interface View extends Place, Lanes {
  table: Table;
  isGlimpse: boolean;
  /** The table that changed cells are marked against. */
  previous?: Table;
}

function requestFor({ stop, frame, question }: Place): EvaluateRequest {
  const { filter = [], watches, accesses, expanded, notation } = question;
  // The parts that were expanded longest ago are the ones to give way.
  const expressions = [filter, watches, accesses, ...Object.values(expanded).reverse()].flat();
  return {
    moment: stop.moment,
    frame,
    variables: true,
    expressions: expressions.slice(0, MAX_EXPRESSIONS),
    max_scalars: CELL_SCALARS,
    notation,
  };
}

/** A change means something only between two stops of one thread in one function. */
function previousFor(place: Place, from: View | undefined): Table | undefined {
  const functionOf = ({ stop, frame }: Place): string =>
    `${stop.block} ${stop.thread} ${stop.stack.length - frame} ${stop.stack[frame]?.function}`;
  if (!from || functionOf(from) !== functionOf(place)) return undefined;
  return from.stop.moment === place.stop.moment ? from.previous : from.table;
}

/** Places with the same one have the same cells, whichever thread is focused. A caller's frame is that thread's own. */
function arrivalOf({ stop, frame, question }: Place): string {
  return `${recordingOf(stop)} ${stop.file}:${stop.line} ${stop.hit} ${frame && `${frame} ${stop.thread}`} ${question.notation}`;
}

export class Views {
  /** The threads that the lane table is drawing. */
  drawnThreads: number[] = [];
  readonly #tables: Remembered<EvaluateRequest, Table>;
  readonly #glimpses: Remembered<EvaluateRequest, Table>;

  constructor(private readonly session: OpenSession) {
    this.#tables = new Remembered((request) => this.#evaluate(request));
    this.#glimpses = new Remembered((request) => this.#evaluate(request));
  }

  /** The first view of a stop, which may be a glimpse. */
  async at(stop: Stop, frame: number, from: View | undefined): Promise<View> {
    const place = await this.#placeOf(stop, frame);
    const request = requestFor(place);
    const previous = previousFor(place, from);
    if (!from || !this.beginsWithGlimpse(from) || this.#tables.peek(request))
      return this.#viewOf(place, sharingWith(from?.table, await this.#tables.ask(request)), previous, false);

    const threads = this.#threadsAround(stop.thread);
    const glimpse = await this.#glimpses.ask({ ...request, threads });
    const known = from.isGlimpse || arrivalOf(from) !== arrivalOf(place) ? [] : from.table.columns;
    const table = sharingWith(from.table, spread(glimpse, threads, known));
    return this.#viewOf(place, table, previous, !table.columns.every((column) => known.includes(column)));
  }

  async whole(view: View): Promise<View> {
    if (!view.isGlimpse) return view;
    const table = sharingWith(view.table, await this.#tables.ask(requestFor(view)));
    return this.#viewOf(view, table, view.previous, false);
  }

  /** Does ahead of need what a move to this stop would: fetches its table, compares it and sums it up. */
  async prepare(stop: Stop, from: View): Promise<void> {
    const place = await this.#placeOf(stop, 0);
    // The columns in hand will do.
    if (this.#isLarge(from) && arrivalOf(place) === arrivalOf(from)) return;
    const table = await this.#tables.ask(requestFor(place));
    Object.assign(table, sharingWith(from.table, table));
    for (const column of table.columns) summaryOf(column, this.session.bases);
  }

  /** Fetches ahead of need only the rows that a move to this stop would show first. */
  async prepareGlimpse(stop: Stop): Promise<void> {
    const request = requestFor(await this.#placeOf(stop, 0));
    await this.#glimpses.ask({ ...request, threads: this.#threadsAround(stop.thread) });
  }

  /** Which rows a sort or a filter puts on the screen depends on all of them. */
  beginsWithGlimpse(from: View): boolean {
    return this.#isLarge(from) && !router.get('filter') && !router.get('sort');
  }

  /** A format may round, so summaries and changes go by the natural texts, which tell any two values apart. */
  async #evaluate({ notation, ...request }: EvaluateRequest): Promise<Table> {
    const { evaluate } = this.session.api;
    const [table, other] = await Promise.all([evaluate(request), notation && evaluate({ ...request, notation })]);
    if (!other) return table;
    return {
      ...table,
      columns: table.columns.map((column, at) => ({ ...column, formatted: other.columns[at]?.texts })),
    };
  }

  #isLarge({ table }: View): boolean {
    return table.columns.length * this.session.nThreads > QUICK_CELLS;
  }

  async #placeOf(stop: Stop, frame: number): Promise<Place> {
    const { session } = this;
    const file = stop.stack[frame]?.file ?? stop.file;
    const line = stop.stack[frame]?.line ?? stop.line;
    const accesses = accessesIn((await session.load(file))[line - 1] ?? '');
    const question = {
      watches: session.watched,
      accesses,
      expanded: session.expanded,
      filter: router.get('filter'),
      notation: notationNamed(router.get('format')),
    };
    return { stop, frame, file, line, question };
  }

  /** The table scrolls to a thread that it is not drawing. */
  #threadsAround(thread: number): number[] {
    const drawn = this.drawnThreads;
    if (drawn.includes(thread)) return drawn;
    const near = range(Math.max(0, thread - drawn.length), Math.min(this.session.nThreads, thread + drawn.length + 1));
    return [...new Set([...drawn, ...near])];
  }

  #viewOf(place: Place, table: Table, previous: Table | undefined, isGlimpse: boolean): View {
    return { ...place, table, previous, isGlimpse, ...lanesOf(table, previous, place.question, this.session.bases) };
  }
}
