<!-- Many things as a canvas of cells, any of which the pointer or the arrow keys can pick. -->
<script lang="ts">
  import { arrowOf, painted, type Painter } from '../lib/canvas';
  import { clamp } from '../lib/shape';
  import { paintCells, type Box, type Look } from './looks';

  interface Props {
    label: string;
    count: number;
    nColumns: number;
    maxHeight: number;
    maxCell?: number;
    current?: number;
    lookOf: (index: number) => Look;
    describe: (index: number) => string;
    onpick: (index: number) => void;
    /** The cell under the pointer or the keyboard's mark. */
    pointed?: number;
  }
  let {
    label,
    count,
    nColumns,
    maxHeight,
    maxCell = 16,
    current,
    lookOf,
    describe,
    onpick,
    pointed = $bindable(),
  }: Props = $props();

  let room = $state(0);
  const nRows = $derived(Math.ceil(count / nColumns));
  const fit = (length: number): number => (length >= 2 ? Math.floor(Math.min(length, maxCell)) : length);
  const width = $derived(fit(room / nColumns));
  const height = $derived(fit(Math.min(Math.max(width, 10), maxHeight / nRows)));
  const gap = $derived(Math.min(width, height) >= 12 ? 2 : Number(Math.min(width, height) >= 4));
  const boxOf = (index: number): Box => [
    (index % nColumns) * width,
    Math.floor(index / nColumns) * height,
    Math.ceil(width) - gap,
    Math.ceil(height) - gap,
  ];

  const paint: Painter = (context, palette) => paintCells(context, palette, count, lookOf, boxOf);

  function point({ offsetX, offsetY }: MouseEvent): void {
    const index = Math.floor(offsetY / height) * nColumns + clamp(Math.floor(offsetX / width), 0, nColumns - 1);
    pointed = index >= 0 && index < count ? index : undefined;
  }

  function onkeydown(event: KeyboardEvent): void {
    const from = pointed ?? current ?? 0;
    const arrow = arrowOf(event);
    if (arrow) pointed = clamp(from + arrow[0] + arrow[1] * nColumns, 0, count - 1);
    else if (event.key === 'Enter') onpick(from);
    else return;
    event.preventDefault();
  }
</script>

{#snippet ring(index: number | undefined, kind: string)}
  {#if index !== undefined && index >= 0 && index < count}
    {const [x, y, across, down] = $derived(boxOf(index))}
    <span class={kind} style:left="{x}px" style:top="{y}px" style:width="{across}px" style:height="{down}px"></span>
  {/if}
{/snippet}

<div bind:clientWidth={room}>
  <canvas
    role="slider"
    tabindex="0"
    aria-label={label}
    aria-valuemin={0}
    aria-valuemax={count - 1}
    aria-valuenow={pointed ?? current ?? 0}
    aria-valuetext={describe(pointed ?? current ?? 0)}
    title={pointed === undefined ? undefined : describe(pointed)}
    onmousemove={point}
    onmouseleave={() => (pointed = undefined)}
    onblur={() => (pointed = undefined)}
    onclick={(event) => {
      point(event);
      if (pointed !== undefined) onpick(pointed);
    }}
    {onkeydown}
    {@attach painted(nColumns * width, nRows * height, paint)}
  ></canvas>
  {@render ring(current, 'current')}
  {@render ring(pointed, 'pointed')}
</div>

<style>
  div {
    position: relative;
    min-width: 0;
    contain: inline-size;
  }
  canvas {
    display: block;
    cursor: pointer;
    outline-offset: 3px;
  }
  span {
    position: absolute;
    outline: 1px solid var(--text);
    pointer-events: none;
  }
  .current {
    outline-width: 2px;
  }
</style>
