<!-- A buffer or a tensor as a picture. No colour of the scale is near the red that marks NaN and differences. -->
<script lang="ts">
  import CellMap from '../../ui/CellMap.svelte';
  import type { Look } from '../../ui/looks';
  import Legend from '../../ui/Legend.svelte';
  import { brief } from '../lanes/summary';
  import type { Mark, ShownPicture } from './picture';

  interface Props {
    name: string;
    picture: ShownPicture;
    /** Of the elements that differ from what was expected. */
    runs?: number[][];
    wrong?: Map<number, string>;
    picked?: number;
    nameOf: (index: number) => string;
    onpick: (index: number) => void;
  }
  const { name, picture, runs = [], wrong, picked, nameOf, onpick }: Props = $props();

  const ALARM: Look = { colour: 'error', shape: 'cross' };
  const MARKS: Partial<Record<Mark, [string, Look]>> = {
    'not-finite': ['NaN or inf', ALARM],
    unordered: ['unordered', { colour: 'warning', shape: 'dot' }],
    masked: ['masked', { colour: 'border-strong', shape: 'dot' }],
    'no-value': ['no value', { colour: 'border-strong', shape: 'hollow' }],
  };
  const shade = (share: number): string => `oklch(${0.36 + 0.56 * share} ${0.13 + 0.02 * share} ${280 - 170 * share})`;

  let height = $state(0);
  let pointed = $state<number>();
  const { tiles, row_length, tile_height, tile_width, n_columns } = $derived(picture);
  const isTiled = $derived(tile_height * tile_width > 1);
  const low = $derived(tiles.reduce((least, { range }) => Math.min(least, range?.[0] ?? Infinity), Infinity));
  const high = $derived(tiles.reduce((most, { range }) => Math.max(most, range?.[2] ?? -Infinity), -Infinity));
  const tileOf = (index: number): number =>
    Math.floor(index / row_length / tile_height) * n_columns + Math.floor((index % row_length) / tile_width);

  /** The first element that differs in each tile. */
  const wrongTiles = $derived.by(() => {
    const found: (number | undefined)[] = [];
    for (const [start = 0, end = 0] of runs)
      for (let index = start; index < end; index++) found[tileOf(index)] ??= index;
    return found;
  });
  const legend = $derived([
    ...Object.entries(MARKS).flatMap(([mark, entry]) => (tiles.some((tile) => tile.mark === mark) ? [entry] : [])),
    ...(runs.length ? [['differs', ALARM] satisfies [string, Look]] : []),
  ]);

  function lookOf(at: number): Look {
    const { mark = 'no-value', range } = tiles[at] ?? {};
    if (wrongTiles[at] !== undefined) return ALARM;
    return MARKS[mark]?.[1] ?? { colour: shade(((range?.[1] ?? low) - low) / (high - low || 1)) };
  }

  function describe(at: number): string {
    const { index = 0, text, range } = tiles[at] ?? {};
    const differing = wrongTiles[at];
    const expected = differing !== undefined && wrong?.has(differing) ? `should be ${wrong.get(differing)}` : 'differs';
    return [
      `${nameOf(index)} = ${text}`,
      differing !== undefined && `${nameOf(differing)} ${expected}`,
      isTiled && range && `the cell has ${brief(range[0] ?? 0)} to ${brief(range[2] ?? 0)}`,
    ]
      .filter(Boolean)
      .join('; ');
  }
</script>

<div class="picture">
  <div class="grow" bind:clientHeight={height}>
    <CellMap
      label="Heat map of {name}"
      count={tiles.length}
      nColumns={n_columns}
      maxHeight={height}
      maxCell={24}
      current={picked === undefined ? undefined : tileOf(picked)}
      {lookOf}
      {describe}
      bind:pointed
      onpick={(at) => onpick(wrongTiles[at] ?? tiles[at]?.index ?? 0)}
    />
  </div>
  <div class="key stack">
    {#if low <= high}
      <div>
        <div
          class="scale"
          style:background="linear-gradient(to right, {[0, 0.25, 0.5, 0.75, 1].map(shade).join()})"
        ></div>
        <div class="row muted"><span class="grow">{brief(low)}</span>{brief(high)}</div>
      </div>
    {/if}
    <Legend entries={legend} />
    {#if isTiled}
      <span class="muted">A cell is the mean of {tile_height} × {tile_width} elements, and is marked if any is.</span>
    {/if}
    {#if pointed !== undefined}<span class="mono">{describe(pointed)}</span>{/if}
  </div>
</div>

<style>
  .picture {
    display: flex;
    flex: 1;
    gap: 16px;
    min-height: 0;
    padding: 10px 12px;
    overflow: hidden;
  }
  .key {
    flex: none;
    width: 130px;
    font-size: 11px;
    overflow-wrap: anywhere;
  }
  .scale {
    height: 8px;
    border-radius: 2px;
  }
</style>
